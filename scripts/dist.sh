#!/bin/sh
# Builds the release files into dist/: an archive for each platform, a .deb for each Linux one, and SHA256SUMS.
# It needs Go, git, GNU tar and dpkg-deb. The same commit and Go version give the same bytes.
set -eu
cd "$(dirname "$0")/.."
umask 022

: "${PLATFORMS:=linux/amd64 linux/arm64 darwin/amd64 darwin/arm64}"
: "${SOURCE_DATE_EPOCH:=$(git log -1 --format=%ct)}"
: "${MAINTAINER:=etlctl maintainers}"
: "${VERSION:=$(git describe --tags --match 'v[0-9]*' --dirty 2>/dev/null ||
	echo "0.0.0-$(git rev-list --count HEAD)-g$(git describe --always --dirty --exclude '*')")}"
VERSION=${VERSION#v}
case $VERSION in
[!0-9]* | *[!0-9A-Za-z.+~-]*)
	echo "dist: VERSION must look like 1.2.3, not $VERSION" >&2
	exit 2
	;;
esac
export SOURCE_DATE_EPOCH CGO_ENABLED=0

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 130' INT TERM
shared=$work/shared out=$work/dist
mkdir -p "$shared/man" "$shared/completions" "$out"
link="-s -w -X main.release=$VERSION"

go run -trimpath -tags man -ldflags "$link" ./cmd/etlctl "$shared/man"
go build -trimpath -ldflags "$link" -o "$work/etlctl" ./cmd/etlctl
for shell in bash zsh fish; do
	"$work/etlctl" completion $shell >"$shared/completions/etlctl.$shell"
done
# Only what git tracks, so that a settings file or a secret lying about is never shipped.
git ls-files -z -- ':(glob)*.md' ':(glob)LICENSE*' docs deploy | xargs -0 cp --parents -t "$shared"
cp scripts/smoke.sh "$shared"

# deb FOLDER ARCH packs an archive's files where Debian keeps them.
deb() {
	tree=$work/deb-$2
	share=$tree/usr/share
	install -D "$1/etlctl" "$tree/usr/bin/etlctl"
	install -D -m 644 -t "$share/man/man1" "$1"/man/*
	gzip -9n "$share"/man/man1/*
	install -D -m 644 "$1/completions/etlctl.bash" "$share/bash-completion/completions/etlctl"
	install -D -m 644 "$1/completions/etlctl.zsh" "$share/zsh/vendor-completions/_etlctl"
	install -D -m 644 "$1/completions/etlctl.fish" "$share/fish/vendor_completions.d/etlctl.fish"
	install -D -m 644 -t "$tree/usr/lib/systemd/system" deploy/etlctl.service
	install -D -m 644 deploy/etlctl.sysusers "$tree/usr/lib/sysusers.d/etlctl.conf"
	mkdir -p "$share/doc" "$tree/DEBIAN" "$tree/etc/etlctl"
	cp -R "$shared" "$share/doc/etlctl"
	rm -r "$share/doc/etlctl/man" "$share/doc/etlctl/completions"
	cat >"$tree/DEBIAN/control" <<-END
		Package: etlctl
		Version: $(echo "$VERSION" | sed 's/-\([0-9]\)/+\1/; s/-\(alpha\|beta\|rc\)/~\1/; s/-/./g')
		Architecture: $2
		Maintainer: $MAINTAINER
		Installed-Size: $(du -sk --apparent-size "$tree" | cut -f 1)
		Recommends: ca-certificates
		Section: database
		Priority: optional
		Description: keep tables in sync with a target database, and prove that they match
	END
	dpkg-deb --root-owner-group -Zgzip --build "$tree" "$out/etlctl_${VERSION}_$2.deb" >/dev/null
}

for platform in $PLATFORMS; do
	os=${platform%/*} arch=${platform#*/}
	name=etlctl_${VERSION}_${os}_$arch
	cp -R "$shared" "$work/$name"
	GOOS=$os GOARCH=$arch go build -trimpath -ldflags "$link" -o "$work/$name/etlctl" ./cmd/etlctl
	tar -C "$work" --sort=name --owner=0 --group=0 --numeric-owner --mtime="@$SOURCE_DATE_EPOCH" -czf "$out/$name.tar.gz" "$name"
	if [ "$os" = linux ]; then deb "$work/$name" "$arch"; fi
done

(cd "$out" && sha256sum etlctl_* >SHA256SUMS)
rm -rf dist
mv "$out" dist
ls -1 dist/*
