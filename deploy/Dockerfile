# From the root of the checkout: docker build -f deploy/Dockerfile --build-arg VERSION=1.2.3 -t etlctl:1.2.3 .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION=devel
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH \
        go build -trimpath -ldflags "-s -w -X main.release=$VERSION" -o /image/usr/bin/etlctl ./cmd/etlctl \
    && install -D -m 644 /etc/ssl/certs/ca-certificates.crt /image/etc/ssl/certs/ca-certificates.crt \
    && install -d -m 1777 /image/tmp \
    && install -d /volume/etlctl

FROM scratch
COPY --from=build /image/ /
COPY --from=build --chown=65532:65532 /volume/ /var/lib/
USER 65532:65532
ENV PATH=/usr/bin ETLCTL_STATE=/var/lib/etlctl/state
WORKDIR /var/lib/etlctl
VOLUME /var/lib/etlctl
ENTRYPOINT ["/usr/bin/etlctl"]
CMD ["sync", "--every", "10s"]
