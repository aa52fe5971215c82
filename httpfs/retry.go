package httpfs

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/tensorio/tensorio/internal/core/lazy"
)

const maxTries = 5

// timing holds the delays between retries, and the timeout.
type timing struct {
	firstWait time.Duration // before a second try; it doubles for each further one
	maxWait   time.Duration // the longest that a server may ask for
	stall     time.Duration // with no byte from the server, after which a reply counts as broken
	report    func(wait time.Duration, cause error)
}

// The window of a hub's rate limit is five minutes.
var defaultTiming = timing{firstWait: 200 * time.Millisecond, maxWait: 10 * time.Minute, stall: time.Minute}

// transient is an error that a retry may cure.
type transient struct {
	error
	after time.Duration // what the server asks us to wait
}

func (t transient) Unwrap() error { return t.error }

// broken returns the error for a reply that did not come whole.
func broken(err error) error {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	lookup, _ := errors.AsType[*net.DNSError](err)
	switch {
	case untrusted || lookup != nil && lookup.IsNotFound || errors.Is(err, context.Canceled):
		return err
	case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF): // callers would take these for the end of the file
		err = errors.New("the connection closed early")
	}
	return transient{error: fmt.Errorf("no whole reply from the server: %w", err)}
}

// retry calls try until it succeeds, fails for good, or has had maxTries.
func (t timing) retry(ctx context.Context, try func() error) error {
	for tries := 1; ; tries++ {
		err := try()
		failure, mayPass := errors.AsType[transient](err)
		deadline, hasDeadline := ctx.Deadline()
		switch {
		case !mayPass:
			return err
		case tries == maxTries:
			return fmt.Errorf("%w (tried %d times)", failure.error, tries)
		case failure.after > t.maxWait:
			return fmt.Errorf("%w, and asks for a wait of %v", failure.error, failure.after)
		case hasDeadline && failure.after > max(time.Until(deadline), 0):
			return fmt.Errorf("%w, and asks for a wait of %v: %w", failure.error, failure.after, context.DeadlineExceeded)
		case failure.after > 0 && t.report != nil:
			t.report(failure.after, failure.error)
		}
		wait := t.firstWait << (tries - 1)
		wait -= rand.N(wait / 2) // so that parallel reads do not all return at once
		select {
		case <-time.After(max(wait, failure.after)):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// usedUp matches a quota in RateLimit that has no requests left, and the seconds until it has.
var usedUp = lazy.Regexp(`;\s*r=0\s*;\s*t=(\d+)`)

// retryAfter reads Retry-After, which is seconds or a date, or else RateLimit. It returns 0 if neither asks for a wait.
func retryAfter(header http.Header) time.Duration {
	value := header.Get("Retry-After")
	if quota := usedUp().FindStringSubmatch(strings.Join(header.Values("RateLimit"), ",")); value == "" && quota != nil {
		value = quota[1]
	}
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return time.Duration(seconds) * time.Second
	}
	until, err := http.ParseTime(value)
	if err != nil {
		return 0
	}
	if now, err := http.ParseTime(header.Get("Date")); err == nil { // the server's clock may differ from ours
		return until.Sub(now)
	}
	return time.Until(until)
}
