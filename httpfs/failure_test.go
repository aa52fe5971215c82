package httpfs_test

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tensorio/tensorio/httpfs"
	"github.com/tensorio/tensorio/internal/test/check"
)

func hangUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func hang(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

// halfThen sends half of a right reply.
func halfThen(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		right := httptest.NewRecorder()
		serveContents(right, r)
		with(status(right.Code), "Content-Range", right.Header().Get("Content-Range"), "Content-Length", fmt.Sprint(right.Body.Len()))(w, r)
		_, _ = w.Write(right.Body.Bytes()[:right.Body.Len()/2])
		w.(http.Flusher).Flush()
		next(w, r)
	}
}

func TestOpenSaysWhatIsWrong(t *testing.T) {
	for _, c := range []struct {
		handler  http.HandlerFunc
		kind     error
		text     string
		requests int64
	}{
		{status(404), fs.ErrNotExist, "404", 1},
		{status(401), fs.ErrPermission, "wants a token", 1},
		{status(403), fs.ErrPermission, "wants a token", 1},
		{status(400), nil, "400 Bad Request", 1},
		{status(503), nil, "503 Service Unavailable (tried 5 times)", 5},
		{with(status(429), "Retry-After", "3600"), nil, "a wait of 1h", 1},
		{whole(contents), errors.ErrUnsupported, "does not serve byte ranges", 1},
		{with(status(416), "Content-Range", "bytes */7"), errors.ErrUnsupported, "byte ranges", 1},
		{with(status(206), "Content-Range", "bytes 0-9/*"), errors.ErrUnsupported, "how large", 1},
		{with(whole([]byte("x")), "Content-Encoding", "gzip"), errors.ErrUnsupported, "gzip", 1},
		{halfThen(hangUp), nil, "closed early", 5},
		{hangUp, nil, "closed early", 5},
		{redirect("/again?key=hunter2"), nil, "10 redirects", 11},
		{redirect("file:///w?key=hunter2"), nil, "not an http", 1},
		{redirect("/%zz?key=hunter2"), nil, "not an http", 1},
	} {
		s := newServer(t, c.handler)
		_, err := newFS(strings.Replace(s.URL, "//", "//me:hunter2@", 1)+"/hunter2?key=hunter2", nil).Open("w")
		check.Fails(t, err, c.kind, c.text)
		check.Equal(t, s.requests.Load(), c.requests)
		if strings.Contains(err.Error(), "hunter2") || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("the error shows a secret, or passes for the end of the file: %v", err)
		}
	}
	for _, base := range []string{"", "models/hunter2", "ftp://hunter2", "http://me:hunter2 /", "http:///hunter2"} {
		if _, err := httpfs.New(base, nil); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("New(%q) gives the error %v", base, err)
		}
	}
}

func TestReadsOutlastFailures(t *testing.T) {
	asIf := func(byteRange string) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			r.Header.Set("Range", byteRange)
			serveContents(w, r)
		}
	}
	for name, failure := range map[string]http.HandlerFunc{
		"429":           status(429),
		"502":           status(502),
		"no reply":      hangUp,
		"half a reply":  halfThen(hangUp),
		"another range": asIf("bytes=5-1004"),
		"a short range": asIf(fmt.Sprintf("bytes=%d-%d", far, far+9)),
		"a wrong size":  with(whole(make([]byte, 1001)), "Content-Range", fmt.Sprintf("bytes %d-%d/%d", far, far+999, len(contents))),
		"the whole":     whole(contents),
	} {
		t.Run(name, func(t *testing.T) {
			s := newServer(t, inTurn(serveContents, failure, serveContents))
			check.OK(t, readFar(open(t, newFS(s.URL, nil))))
			check.Equal(t, s.requests.Load(), 3)
		})
	}
}

func TestAStallIsABrokenReply(t *testing.T) {
	for _, stalled := range []http.HandlerFunc{hang, halfThen(hang)} {
		s := newServer(t, stalled)
		fsys := newFS(s.URL, nil)
		httpfs.Hurry(fsys, 10*time.Millisecond)
		_, err := fsys.Open("w")
		check.Fails(t, err, os.ErrDeadlineExceeded, "tried 5 times")
		_, err = newFS(s.URL, &http.Client{Timeout: 10 * time.Millisecond}).Open("w")
		check.Fails(t, err, os.ErrDeadlineExceeded)
	}
}

func TestCloseEndsARead(t *testing.T) {
	opened := make(chan io.Closer, 1)
	s := newServer(t, inTurn(serveContents, func(w http.ResponseWriter, r *http.Request) {
		(<-opened).Close()
		hang(w, r)
	}))
	f := open(t, newFS(s.URL, nil))
	opened <- f.(io.Closer)
	check.Fails(t, readFar(f), fs.ErrClosed)
}

// inProcess is a transport that calls a handler, so that a test can run on a fake clock.
type inProcess http.HandlerFunc

func (handle inProcess) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	handle(w, r)
	return w.Result(), nil
}

func TestRetryAfterIsHeeded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		handler := inTurn(
			with(status(429), "Retry-After", "7"),
			with(status(503), "Date", "Mon, 01 Jan 2024 00:00:00 GMT", "Retry-After", "Mon, 01 Jan 2024 00:00:30 GMT"),
			serveContents)
		start := time.Now()
		open(t, newFS("http://127.0.0.1", &http.Client{Transport: inProcess(handler)}))
		check.Equal(t, time.Since(start), 37*time.Second)
	})
}
