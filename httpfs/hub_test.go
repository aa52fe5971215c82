package httpfs_test

import (
	"bytes"
	"context"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/httpfs"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/internal/test/hub"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
)

const mainBranch = "/org/model/resolve/main"

func readTogether(t *testing.T, f io.ReaderAt, n int) {
	var readers sync.WaitGroup
	for range n {
		readers.Go(func() {
			if err := readFar(f); err != nil {
				t.Error(err)
			}
		})
	}
	readers.Wait()
}

func TestTheHubIsAskedOnceForAFile(t *testing.T) {
	h := hub.New(t, fstest.MapFS{"w": {Data: contents}})
	folder := newFS(h.URL+mainBranch, nil)
	f := open(t, folder)
	readTogether(t, f, 16)
	readTogether(t, open(t, folder), 16)
	check.Equal(t, h.Asked.Load(), 1)
	check.Equal(t, h.Fetched.Load(), 34)

	h.Key.Add(1)
	readTogether(t, f, 16)
	check.Equal(t, h.Asked.Load(), 2)
}

func TestAnotherServerThatSignsRangesIsAskedTwice(t *testing.T) {
	store := newServer(t, func(w http.ResponseWriter, r *http.Request) {
		if signed := r.URL.RawQuery; signed != "" && signed != r.Header.Get("Range") {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		serveContents(w, r)
	})
	front := newServer(t, func(w http.ResponseWriter, r *http.Request) { redirect(store.URL+"/w?"+r.Header.Get("Range"))(w, r) })
	readTogether(t, open(t, newFS(front.URL, nil)), 16)
	check.Equal(t, front.requests.Load(), 2)
}

func TestFilesThatTheHubServesItself(t *testing.T) {
	h := hub.New(t, fstest.MapFS{"small.json": {Data: contents[:100]}, "empty.json": {}, "large.json": {Data: contents}})
	folder := newFS(h.URL+mainBranch, nil)
	check.Equal(t, check.Must(fs.ReadFile(folder, "small.json")), contents[:100])
	check.Equal(t, len(check.Must(fs.ReadFile(folder, "empty.json"))), 0)
	check.Equal(t, h.Asked.Load(), 2)
	check.Equal(t, bytes.Equal(check.Must(fs.ReadFile(folder, "large.json")), contents), true)
	check.Equal(t, h.Asked.Load(), 5) // with no range, then its start, then the rest
}

func shardsOf(t *testing.T, value float32) fs.FS {
	folder := t.TempDir()
	weights := map[string][]float32{"a": slices.Repeat([]float32{value}, 30_000), "b": slices.Repeat([]float32{value}, 30_000)}
	check.OK(t, registry.Save(filepath.Join(folder, "model.safetensors.index.json"), weights, registry.ShardSize(120_000), codec.NoSync()))
	return os.DirFS(folder)
}

func TestAFolderStaysAtOneCommit(t *testing.T) {
	h := hub.New(t, shardsOf(t, 1), shardsOf(t, 2))
	for _, branch := range []string{mainBranch, "/org/model/resolve/refs%2Fpr%2F1/"} {
		h.Main.Store(0)
		f := check.Must(registry.Open(".", codec.FS(newFS(h.URL+branch, nil))))
		check.Equal(t, check.Must(tensor.Values[float32](check.Must(f.Tensor("a"))))[29_999], 1)
		h.Main.Store(1)
		check.Equal(t, check.Must(tensor.Values[float32](check.Must(f.Tensor("b"))))[29_999], 1)
		check.OK(t, f.Close())
	}
}

func TestFirstRequestsThatSeeTwoCommitsAgree(t *testing.T) {
	arrived, answered := make(chan struct{}), make(chan struct{})
	s := newServer(t, func(w http.ResponseWriter, r *http.Request) {
		commit := "aaaaaaa"
		if r.URL.Path == mainBranch+"/slow" {
			close(arrived)
			<-answered
			commit = "bbbbbbb"
		}
		with(whole([]byte(commit)), "X-Repo-Commit", commit)(w, r)
	})
	folder := newFS(s.URL+mainBranch, nil)
	go func() {
		<-arrived
		_, _ = fs.ReadFile(folder, "quick")
		close(answered)
	}()
	check.Equal(t, string(check.Must(fs.ReadFile(folder, "slow"))), "aaaaaaa")
}

func TestARateLimitIsWaitedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limited := with(status(429), "RateLimit", `"api";r=9;t=5, "resolvers";r=0;t=300`)
		folder := newFS("http://127.0.0.1", &http.Client{Transport: inProcess(inTurn(limited, serveContents, limited))})
		var waits []time.Duration
		httpfs.OnWait(folder, func(wait time.Duration, cause error) {
			check.Contains(t, cause.Error(), "429")
			waits = append(waits, wait)
		})
		start := time.Now()
		open(t, folder)
		check.Equal(t, time.Since(start), 5*time.Minute)
		check.Equal(t, waits, []time.Duration{5 * time.Minute})

		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		_, err := registry.Open("w", codec.FS(folder), codec.Context(ctx))
		check.Fails(t, err, context.DeadlineExceeded)
		check.AtMost(t, time.Since(start), 6*time.Minute)
	})
}

func TestAURLIsSentAsItWasGiven(t *testing.T) {
	var got string
	s := newServer(t, func(w http.ResponseWriter, r *http.Request) { got = r.RequestURI })
	for uri, want := range map[string]string{"/a=b/k=1+2.npy?sig=a+b%3D": "k=1+2.npy", "/o/a%2Fk%3d%201,(2)": "k= 1,(2)"} {
		folder, name, err := httpfs.NewForFile(s.URL+uri, nil)
		check.OK(t, err)
		check.Equal(t, name, want)
		check.Must(fs.ReadFile(folder, name))
		check.Equal(t, got, uri)
	}
	folder, name, _ := httpfs.NewForFile(s.URL+"/day=1+2", nil)
	check.Must(fs.ReadFile(folder, name+"/a+b"))
	check.Equal(t, got, "/day=1+2/a%2Bb")
}

// slowConn sends 100 MiB a second, as a store may allow each connection.
type slowConn struct {
	net.Conn
	due time.Time
}

func (c *slowConn) Write(b []byte) (int, error) {
	if earliest := time.Now().Add(-5 * time.Millisecond); c.due.Before(earliest) {
		c.due = earliest
	}
	c.due = c.due.Add(time.Duration(len(b)) * time.Second / (100 << 20))
	time.Sleep(time.Until(c.due))
	return c.Conn.Write(b)
}

type slowListener struct{ net.Listener }

func (l slowListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return &slowConn{Conn: conn}, err
}

// slowStore returns a server of data that offers HTTP/2, and a transport from package httpfs that trusts it.
func slowStore(t testing.TB, handle http.HandlerFunc) (*httptest.Server, *http.Transport) {
	s := httptest.NewUnstartedServer(handle)
	s.Listener, s.EnableHTTP2 = slowListener{s.Listener}, true
	s.StartTLS()
	t.Cleanup(s.Close)
	ours := httpfs.Transport()
	ours.TLSClientConfig.RootCAs = s.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs
	return s, ours
}

func TestRequestsDoNotShareAConnection(t *testing.T) {
	s, ours := slowStore(t, func(w http.ResponseWriter, r *http.Request) {
		check.Equal(t, r.Proto, "HTTP/1.1")
		serveContents(w, r)
	})
	check.OK(t, readFar(open(t, newFS(s.URL, &http.Client{Transport: ours}))))
}

func BenchmarkBesideHTTP2(b *testing.B) {
	var file bytes.Buffer
	check.OK(b, registry.Write(&file, make([]byte, 256<<20), codec.Format("npy")))
	s, ours := slowStore(b, func(w http.ResponseWriter, r *http.Request) { serve(w, r, file.Bytes()) })
	load := func(client *http.Client) float64 {
		start := time.Now()
		check.Must(registry.Load("x.npy", codec.FS(check.Must(httpfs.New(s.URL, client)))))
		return time.Since(start).Seconds()
	}
	var shared, spread float64
	for b.Loop() {
		shared += load(s.Client())
		spread += load(&http.Client{Transport: ours})
	}
	b.ReportMetric(shared/spread, "x-http2")
}
