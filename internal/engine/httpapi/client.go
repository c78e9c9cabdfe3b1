package httpapi

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"etlctl/internal/fault"
	"etlctl/internal/pace"
	"etlctl/internal/source"
)

const (
	// longestPause is the longest Retry-After that a run waits out, and mostPauses how many in a row.
	longestPause = 15 * time.Minute
	mostPauses   = 20
	mostHops     = 10
)

// client asks one host, and no other. Its errors have neither a query nor any of a reply.
type client struct {
	source.API
	source.Pages
	home    *url.URL
	http    *http.Client
	limiter *rate.Limiter
	retries int
	log     *slog.Logger
}

type reply struct {
	// url is the one that answered, after redirects.
	url    *url.URL
	status int
	header http.Header
	body   []byte
}

func newClient(home *url.URL, api source.API, retries int, log *slog.Logger) *client {
	c := &client{API: api, home: home, retries: retries, log: log, limiter: rate.NewLimiter(rate.Inf, 1)}
	if api.RequestsPerSecond > 0 {
		c.limiter.SetLimit(rate.Limit(api.RequestsPerSecond))
	}
	c.http = &http.Client{Timeout: api.RequestTimeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	return c
}

// shown is a URL without the parts that may be secret.
func shown(u *url.URL) string { return u.Scheme + "://" + u.Host + u.EscapedPath() }

// follow resolves a link, which must stay on the source's host and port.
func (c *client) follow(from *url.URL, link string) (*url.URL, error) {
	to, err := from.Parse(link)
	if err != nil {
		return nil, fault.Fail("check --next", "%s gave a link that is not a URL", shown(from))
	}
	// A server behind a proxy often does not know that it is reached over TLS.
	if to.User = nil; to.Scheme == "http" && c.home.Scheme == "https" && to.Port() == "" {
		to.Scheme = "https"
	}
	if origin(to) != origin(c.home) {
		return nil, fault.Fail("credentials go to one host only; if that is where the API is, give it as --source",
			"%s leads to another host, %q", shown(from), to.Scheme+"://"+to.Host)
	}
	return to, nil
}

func origin(u *url.URL) string {
	usual := map[string]string{"http": ":80", "https": ":443"}[u.Scheme]
	return u.Scheme + "://" + strings.TrimSuffix(strings.ToLower(u.Host), usual)
}

// get returns a reply that is neither a redirect, nor a request to slow down, nor the server's own failure.
func (c *client) get(ctx context.Context, u *url.URL, retries int) (r reply, err error) {
	err = pace.Retry(ctx, retries, func(err error, wait time.Duration) { c.log.Warn("trying again in "+wait.String(), "error", err) }, func() error {
		r, err = c.patiently(ctx, u)
		return err
	})
	if fault.ClassOf(err) == fault.Transient {
		err = fault.New(fault.Failed, err, "run again when the API is well; see also --retries and --request-timeout")
	}
	return r, err
}

func (c *client) patiently(ctx context.Context, u *url.URL) (r reply, err error) {
	for pauses, hops := 0, 0; ; {
		if r, err = c.once(ctx, u); err != nil {
			return r, err
		}
		pause, asked := retryAfter(r.header)
		switch location := r.header.Get("Location"); {
		case r.status/100 == 3 && location != "" && hops < mostHops:
			hops++
			u, err = c.follow(u, location)
		case r.status == http.StatusTooManyRequests || asked && (r.status == http.StatusServiceUnavailable || r.status == http.StatusForbidden):
			if !asked {
				pause = min(time.Second<<pauses, time.Minute)
			}
			if pauses++; pause > longestPause || pauses > mostPauses {
				return r, fault.Fail("run again later, or lower --max-requests-per-second", "%w, and asks to wait %s", r.refusal(), pause.Round(time.Second))
			}
			c.log.Info("waiting " + pause.Round(time.Millisecond).String() + ", as the API asks")
			err = pace.Sleep(ctx, pause)
		case r.status >= 500 || r.status == http.StatusRequestTimeout:
			return r, fault.New(fault.Transient, r.refusal(), "")
		default:
			return r, nil
		}
		if err != nil {
			return r, err
		}
	}
}

// retryAfter takes a date by the server's own clock.
func retryAfter(h http.Header) (time.Duration, bool) {
	if seconds, err := strconv.ParseFloat(h.Get("Retry-After"), 64); err == nil {
		return time.Duration(min(seconds, 1e9) * float64(time.Second)), true
	}
	until, err := http.ParseTime(h.Get("Retry-After"))
	now, dateErr := http.ParseTime(h.Get("Date"))
	if dateErr != nil {
		now = time.Now()
	}
	return until.Sub(now), err == nil
}

func (c *client) once(ctx context.Context, u *url.URL) (r reply, err error) {
	if err := pace.Sleep(ctx, c.limiter.Reserve().Delay()); err != nil {
		return r, err
	}
	request := (&http.Request{Method: http.MethodGet, URL: u, Header: http.Header{"Accept": {"application/json"}, "User-Agent": {"etlctl"}}}).WithContext(ctx)
	if user := c.home.User; user != nil {
		password, _ := user.Password()
		request.SetBasicAuth(user.Username(), password)
	}
	for _, line := range c.Headers {
		name, value, _ := strings.Cut(line, ": ")
		request.Header.Set(name, value)
	}
	response, err := c.http.Do(request)
	if err == nil {
		defer response.Body.Close()
		r = reply{url: u, status: response.StatusCode, header: response.Header}
		r.body, err = io.ReadAll(io.LimitReader(response.Body, c.MaxReplyBytes+1))
	}
	if whole, ok := errors.AsType[*url.Error](err); ok {
		err = whole.Err // the rest has the query
	}
	switch {
	case ctx.Err() != nil:
		return r, ctx.Err()
	case err != nil && strings.Contains(err.Error(), "tls: "):
		return r, fault.Fail("check the URL; for a private authority, set SSL_CERT_FILE", "GET %s: %w", shown(u), err)
	case err != nil:
		// What follows a quote is what the server sent.
		cause, _, _ := strings.Cut(err.Error(), ` "`)
		return r, fault.New(fault.Transient, fmt.Errorf("GET %s: %s", shown(u), cause), "")
	case int64(len(r.body)) > c.MaxReplyBytes:
		return r, fault.Fail("lower --page-size, or raise --max-reply-bytes", "GET %s: the reply is larger than %d bytes", shown(u), c.MaxReplyBytes)
	}
	return r, nil
}

func (r reply) refusal() error {
	return fmt.Errorf("GET %s: the API answered %d %s", shown(r.url), r.status, http.StatusText(r.status))
}

// failure is nil for a reply of 200 or 204.
func (r reply) failure() error {
	switch r.status {
	case http.StatusOK, http.StatusNoContent, http.StatusPartialContent:
		return nil
	case http.StatusUnauthorized, http.StatusForbidden:
		return fault.New(fault.Failed, r.refusal(), "check the credentials in --header")
	}
	return fault.New(fault.Failed, r.refusal(), "check the URL and the paging settings; if it answers so after its last page, give --has-more or --total")
}
