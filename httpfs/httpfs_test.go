package httpfs_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"time"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/httpfs"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
)

// far is an offset past what Open keeps.
const far = 100_000

var contents = func() []byte {
	b := make([]byte, 300_000)
	check.Must(rand.NewChaCha8([32]byte{}).Read(b))
	return b
}()

func serve(w http.ResponseWriter, r *http.Request, data []byte) {
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(data))
}

func serveContents(w http.ResponseWriter, r *http.Request) { serve(w, r, contents) }

// server is on loopback, and counts what it gets.
type server struct {
	*httptest.Server
	requests, connections atomic.Int64
}

func newServer(t *testing.T, handle http.HandlerFunc) *server {
	s := new(server)
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.requests.Add(1)
		handle(w, r)
	}))
	s.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			s.connections.Add(1)
		}
	}
	s.Start()
	t.Cleanup(s.Close)
	return s
}

// inTurn gives each handler one request, and the last all the rest.
func inTurn(handlers ...http.HandlerFunc) http.HandlerFunc {
	var turn atomic.Int64
	return func(w http.ResponseWriter, r *http.Request) {
		handlers[min(int(turn.Add(1)), len(handlers))-1](w, r)
	}
}

// with sets headers, given as names and values, before next.
func with(next http.HandlerFunc, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		for i := 0; i < len(headers); i += 2 {
			w.Header().Set(headers[i], headers[i+1])
		}
		next(w, r)
	}
}

func status(code int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }
}

func redirect(to string) http.HandlerFunc { return with(status(http.StatusFound), "Location", to) }

func whole(data []byte) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(data) }
}

func newFS(url string, client *http.Client) fs.FS {
	fsys := check.Must(httpfs.New(url, client))
	httpfs.Hurry(fsys, time.Minute)
	return fsys
}

func open(t *testing.T, fsys fs.FS) io.ReaderAt {
	t.Helper()
	f, err := fsys.Open("w")
	check.OK(t, err)
	t.Cleanup(func() { f.Close() })
	return f.(io.ReaderAt)
}

// readFar reads with one request, if all goes well.
func readFar(f io.ReaderAt) error {
	b := make([]byte, 1000)
	if _, err := f.ReadAt(b, far); err != nil {
		return err
	}
	if !bytes.Equal(b, contents[far:][:len(b)]) {
		return errors.New("the bytes are wrong")
	}
	return nil
}

func TestReadsAtEverySize(t *testing.T) {
	for _, size := range []int{0, 1, 64 << 10, 64<<10 + 1, len(contents)} {
		data := contents[:size]
		s := newServer(t, func(w http.ResponseWriter, r *http.Request) { serve(w, r, data) })
		f := check.Must(newFS(s.URL, nil).Open("a/w"))
		info := check.Must(f.Stat())
		check.Equal(t, []any{info.Name(), info.Size(), info.Mode().IsRegular(), s.requests.Load()}, []any{"w", int64(size), true, int64(1)})
		check.OK(t, iotest.TestReader(struct{ io.Reader }{f}, data))

		b := make([]byte, size+1)
		n, err := f.(io.ReaderAt).ReadAt(b, int64(size/8))
		check.Equal(t, err, io.EOF)
		check.Equal(t, b[:n], data[size/8:])
		check.OK(t, f.Close())
		_, err = f.(io.ReaderAt).ReadAt(b, 0)
		check.Fails(t, err, fs.ErrClosed)
	}
}

func TestListingTakesThreeRequests(t *testing.T) {
	weights := map[string]any{}
	for i := range 5000 { // a header of some 400 KB
		weights[fmt.Sprintf("model.layers.%d.weight", i)] = []float32{float32(i)}
	}
	var file bytes.Buffer
	check.OK(t, registry.Write(&file, weights, codec.Format("safetensors")))
	store := newServer(t, func(w http.ResponseWriter, r *http.Request) { serve(w, r, file.Bytes()) })
	hub := newServer(t, redirect(store.URL+"/blob"))
	f := check.Must(registry.Open("model.safetensors", codec.FS(newFS(hub.URL, nil))))
	defer f.Close()
	check.Equal(t, []int64{hub.requests.Load(), store.requests.Load()}, []int64{1, 2})
	check.Equal(t, check.Must(tensor.Values[float32](check.Must(f.Tensor("model.layers.77.weight")))), []float32{77})
}

func TestParallelReadsShareConnections(t *testing.T) {
	const readers, rounds = 16, 10
	s := newServer(t, serveContents)
	f := open(t, newFS(s.URL, nil))
	for range rounds {
		var group sync.WaitGroup
		for range readers {
			group.Go(func() {
				if err := readFar(f); err != nil {
					t.Error(err)
				}
			})
		}
		group.Wait()
	}
	if n := s.connections.Load(); n > 3*readers {
		t.Errorf("%d reads took %d connections", readers*rounds, n)
	}
}

func TestURLOfAName(t *testing.T) {
	asked := make(chan string, 1)
	s := newServer(t, func(w http.ResponseWriter, r *http.Request) {
		asked <- r.RequestURI + " " + r.Header.Get("Accept-Encoding")
		serveContents(w, r)
	})
	for base, want := range map[string]string{
		"":                           "/d/a%20%2B%3F%25%23.pt identity",
		"/refs%2Fpr%2F1/?z=a%2Fb&a=": "/refs%2Fpr%2F1/d/a%20%2B%3F%25%23.pt?z=a%2Fb&a= identity",
	} {
		check.Must(fs.Stat(newFS(s.URL+base, nil), "d/a +?%#.pt"))
		check.Equal(t, <-asked, want)
	}
	for _, name := range []string{"../w", "/w", ""} {
		_, err := newFS(s.URL, nil).Open(name)
		check.Fails(t, err, fs.ErrInvalid)
	}
}

func TestFolders(t *testing.T) {
	s := newServer(t, http.FileServer(http.Dir("../testdata")).ServeHTTP)
	fsys := newFS(s.URL, nil)
	check.Equal(t, check.Must(fs.Stat(fsys, ".")).Mode().Type(), fs.ModeDir)
	check.Equal(t, s.requests.Load(), 0)
	check.Equal(t, check.Must(fs.Stat(fsys, "npy")).Mode().Type(), fs.ModeDir)
	_, err := fs.ReadDir(fsys, ".")
	check.Fails(t, err, errors.ErrUnsupported, "cannot be listed")
}

func TestAChangeIsAnError(t *testing.T) {
	const monday, tuesday = "Mon, 01 Jan 2024 00:00:00 GMT", "Tue, 02 Jan 2024 00:00:00 GMT"
	cut := func(size int) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) { serve(w, r, contents[:size]) }
	}
	tagged := with(serveContents, "ETag", `"a"`, "Last-Modified", monday)
	for why, versions := range map[string][]http.HandlerFunc{
		`is "b"`:     {tagged, with(serveContents, "ETag", `"b"`, "Last-Modified", monday)},
		`is "c"`:     {tagged, with(whole(contents), "ETag", `"c"`)},
		`is ""`:      {tagged, serveContents},
		tuesday:      {with(serveContents, "Last-Modified", monday), with(serveContents, "Last-Modified", tuesday)},
		"has 200000": {serveContents, cut(200_000)},
		"no longer":  {serveContents, cut(10)},
	} {
		s := newServer(t, inTurn(versions...))
		check.Fails(t, readFar(open(t, newFS(s.URL, nil))), codec.ErrChanged, why)
		check.Equal(t, s.requests.Load(), 2)
	}
	mirror := newServer(t, inTurn(tagged, with(serveContents, "ETag", `W/"a"`, "Last-Modified", tuesday)))
	check.OK(t, readFar(open(t, newFS(mirror.URL, nil))))
}

func TestSmallFilesNeedNoRanges(t *testing.T) {
	for want, handler := range map[string]http.HandlerFunc{
		"{}": whole([]byte("{}")),
		"":   with(status(http.StatusRequestedRangeNotSatisfiable), "Content-Range", "bytes */0"),
	} {
		check.Equal(t, string(check.Must(fs.ReadFile(newFS(newServer(t, handler).URL, nil), "config.json"))), want)
	}
}
