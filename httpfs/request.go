package httpfs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"time"
)

const (
	maxRedirects = 10
	maxDrained   = 16 << 10 // of a body that is not wanted, to keep its connection
)

// request is one request for a range. It follows redirects itself, because
// http.Client would send each through the same transport, name the last URL
// with its query as the Referer, and put URLs in its errors.
type request struct {
	fsys      *fileSystem
	byteRange string
	fits      int64 // a whole file of up to this size is as good as the range
	read      func(*http.Response) error

	// resolves says that the first URL will redirect, as one on a hub may. Such a request has no
	// range, since the redirect may be signed for that range, and would then serve no other read.
	resolves bool
}

// follow sends r to u and on through redirects, and returns the URL that answered.
func (r request) follow(ctx context.Context, u *url.URL) (*url.URL, error) {
	var via []*http.Request
	for ; ; r.resolves = r.resolves && isOnHub(u) {
		u, _ = r.fsys.hub.pinned(u, nil)
		next, err := r.send(ctx, u)
		if errors.Is(err, errWholeFile) {
			r.resolves = false
			next, err = r.send(ctx, u)
		}
		if err != nil || next == nil {
			return u, err
		}
		via = append(via, r.to(ctx, u))
		switch {
		case len(via) > maxRedirects:
			return nil, fmt.Errorf("stopped after %d redirects", maxRedirects)
		case next.Host == u.Host && next.Path == u.Path+"/":
			return nil, errIsFolder
		}
		// The check gets a request of its own, so headers that it copies go nowhere.
		if check := r.fsys.client.CheckRedirect; check != nil {
			if err := check(r.to(ctx, next), via); err != nil {
				return nil, fmt.Errorf("the client refuses the redirect to %s: %w", next.Host, err)
			}
		}
		u = next
	}
}

func (r request) to(ctx context.Context, u *url.URL) *http.Request {
	header := http.Header{"Accept-Encoding": {"identity"}}
	if !r.resolves {
		header.Set("Range", r.byteRange)
	}
	req := &http.Request{Method: http.MethodGet, URL: u, Host: u.Host, Header: header}
	return req.Clone(ctx)
}

var errWholeFile = errors.New("the server sends the file, and no redirect")

// send makes one exchange with a server. It returns where that redirects to, or else reads the reply.
func (r request) send(ctx context.Context, u *url.URL) (next *url.URL, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	timeOut := func() { cancel(os.ErrDeadlineExceeded) }
	stall := time.AfterFunc(r.fsys.timing.stall, timeOut)
	defer stall.Stop()
	if limit := r.fsys.client.Timeout; limit > 0 {
		defer time.AfterFunc(limit, timeOut).Stop()
	}
	reply, err := r.fsys.roundTrip(r.to(ctx, u))
	if withURL, ok := errors.AsType[*url.Error](err); ok { // from a RoundTripper that wraps an http.Client
		err = withURL.Err
	}
	if err != nil {
		return nil, broken(withCause(ctx, err))
	}
	if reply.Body == nil { // as a RoundTripper of the caller's may leave it
		reply.Body = http.NoBody
	}
	reply.Body = &watchedBody{ReadCloser: reply.Body, ctx: ctx, stall: stall, patience: r.fsys.timing.stall}
	defer func() {
		_, _ = io.CopyN(io.Discard, reply.Body, maxDrained) // a failure costs only the connection
		reply.Body.Close()
	}()
	if pinned, commit := r.fsys.hub.pinned(u, reply); commitOf(reply) != "" && commit != "" && commitOf(reply) != commit && *pinned != *u {
		return pinned, nil // another request was answered first, and the branch has moved since
	}
	if r.resolves && reply.StatusCode == http.StatusOK && (reply.ContentLength < 0 || reply.ContentLength > r.fits) {
		return nil, errWholeFile
	}
	switch reply.StatusCode {
	case http.StatusMovedPermanently, http.StatusFound, http.StatusSeeOther, http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
		location := reply.Header.Get("Location")
		next, err := u.Parse(location)
		if location == "" || err != nil || !isWeb(next) {
			return nil, errors.New("the server redirects to something that is not an http or https URL")
		}
		return next, nil
	}
	if err := checkReply(reply, u.Host); err != nil {
		return nil, err
	}
	return nil, r.read(reply)
}

// withCause tells a timeout from the other reasons for which a request is canceled.
func withCause(ctx context.Context, err error) error {
	if cause := context.Cause(ctx); err != nil && cause != nil {
		return cause
	}
	return err
}

// watchedBody puts off the timeout for a stall while bytes arrive.
type watchedBody struct {
	io.ReadCloser
	ctx      context.Context
	stall    *time.Timer
	patience time.Duration
}

func (w *watchedBody) Read(b []byte) (int, error) {
	w.stall.Reset(w.patience)
	n, err := w.ReadCloser.Read(b)
	return n, withCause(w.ctx, err)
}
