package httpfs_test

import (
	"archive/zip"
	"bytes"
	"context"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/httpfs"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/record"
	"github.com/tensorio/tensorio/registry"
)

// stallingServer serves a folder until it is told to stall.
type stallingServer struct {
	url     string
	stalls  atomic.Bool
	stalled chan struct{} // gets a value when a request begins to stall
}

func newStallingServer(t *testing.T, folder string, midBody bool) *stallingServer {
	s := &stallingServer{stalled: make(chan struct{}, 1000)}
	files := http.FileServer(http.Dir(folder))
	s.url = newServer(t, func(w http.ResponseWriter, r *http.Request) {
		if !s.stalls.Load() {
			files.ServeHTTP(w, r)
			return
		}
		if midBody {
			right := httptest.NewRecorder()
			files.ServeHTTP(right, r)
			for name, values := range right.Header() {
				w.Header()[name] = values
			}
			w.WriteHeader(right.Code)
			_, _ = w.Write(right.Body.Bytes()[:right.Body.Len()/2])
			w.(http.Flusher).Flush()
		}
		s.stalled <- struct{}{}
		select {
		case <-r.Context().Done():
		case <-t.Context().Done():
			s.stalls.Store(false)
		}
	}).URL
	return s
}

// interrupt starts call, runs stop once the server stalls, and returns the call's error.
func (s *stallingServer) interrupt(t *testing.T, call func() error, stop func()) error {
	t.Helper()
	s.stalls.Store(true)
	defer s.stalls.Store(false)
	ended := make(chan error, 1)
	go func() { ended <- call() }()
	select {
	case <-s.stalled:
	case err := <-ended:
		t.Fatalf("the call ended before the server stalled: %v", err)
	}
	go stop()
	select {
	case err := <-ended:
		return err
	case <-time.After(10 * time.Second):
		t.Fatal("the call goes on waiting for the server")
		return nil
	}
}

// plainFS has only the methods of package fs and ReadAt, so it takes no context.
type plainFS struct{ fs.FS }

func (p plainFS) Open(name string) (fs.File, error) {
	f, err := p.FS.Open(name)
	if r, ok := f.(io.ReaderAt); ok {
		return struct {
			fs.File
			io.ReaderAt
		}{f, r}, nil
	}
	return f, err
}

// eachStall runs a test for each kind of input, of stall and of file system.
func eachStall(t *testing.T, test func(t *testing.T, s *stallingServer, name string, from codec.Option)) {
	root := t.TempDir()
	folder := filepath.Join(root, "m")
	model := map[string][]float32{"a": make([]float32, 50_000), "b": make([]float32, 50_000)}
	check.OK(t, registry.Save(filepath.Join(folder, "one.pt"), model, codec.NoSync()))
	check.OK(t, registry.Save(filepath.Join(folder, "model.safetensors"), model, registry.ShardSize(1), codec.NoSync()))
	zipUp(t, filepath.Join(folder, "one.pt"), filepath.Join(folder, "archive.zip"))
	check.OK(t, os.CopyFS(filepath.Join(folder, "ranks"), os.DirFS("../testdata/folders/ranks")))

	for _, name := range []string{"one.pt", "model.safetensors.index.json", "archive.zip", "ranks"} {
		for stall, midBody := range map[string]bool{"headers": false, "body": true} {
			for kind, wrap := range map[string]func(fs.FS) fs.FS{
				"httpfs": func(fsys fs.FS) fs.FS { return fsys },
				"plain":  func(fsys fs.FS) fs.FS { return plainFS{fsys} },
			} {
				t.Run(name+"/"+stall+"/"+kind, func(t *testing.T) {
					t.Parallel()
					s := newStallingServer(t, root, midBody)
					fsys := check.Must(fs.Sub(check.Must(httpfs.New(s.url, nil)), "m"))
					test(t, s, name, codec.FS(wrap(fsys)))
				})
			}
		}
	}
}

func decodeAll(f *codec.File, opts ...codec.Option) error {
	return record.Decode(f, new(map[string][]float32), record.Keep(`^(a|b|model\.rows)$`), record.With(opts...))
}

func TestAContextEndsAStalledOpen(t *testing.T) {
	eachStall(t, func(t *testing.T, s *stallingServer, name string, from codec.Option) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		load := func() error {
			_, err := registry.Load(name, from, codec.Context(ctx))
			return err
		}
		check.Fails(t, s.interrupt(t, load, cancel), context.Canceled)
	})
}

func TestTheContextOfTheOpenEndsAStalledRead(t *testing.T) {
	eachStall(t, func(t *testing.T, s *stallingServer, name string, from codec.Option) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		f := check.Must(registry.Open(name, from, codec.Context(ctx)))
		check.Fails(t, s.interrupt(t, func() error { return decodeAll(f) }, cancel), context.Canceled)
		check.OK(t, f.Close())
	})
}

func TestTheContextOfALaterCallEndsAStalledRead(t *testing.T) {
	eachStall(t, func(t *testing.T, s *stallingServer, name string, from codec.Option) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		f := check.Must(registry.Open(name, from))
		check.Fails(t, s.interrupt(t, func() error { return decodeAll(f, codec.Context(ctx)) }, cancel), context.Canceled)
		check.OK(t, decodeAll(f))
		check.OK(t, f.Close())
	})
}

func TestAContextEndsASaveOfStalledTensors(t *testing.T) {
	eachStall(t, func(t *testing.T, s *stallingServer, name string, from codec.Option) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		f := check.Must(registry.Open(name, from))
		out := t.TempDir()
		save := func() error { return registry.Save(filepath.Join(out, "out.pt"), f.Root(), codec.Context(ctx)) }
		check.Fails(t, s.interrupt(t, save, cancel), context.Canceled)
		check.Equal(t, len(check.Must(os.ReadDir(out))), 0)
		check.OK(t, f.Close())
	})
}

func TestCloseEndsAStalledRead(t *testing.T) {
	eachStall(t, func(t *testing.T, s *stallingServer, name string, from codec.Option) {
		f := check.Must(registry.Open(name, from))
		closed := make(chan error, 1)
		err := s.interrupt(t, func() error { return decodeAll(f) }, func() { closed <- f.Close() })
		check.Fails(t, err, fs.ErrClosed)
		check.OK(t, <-closed)
	})
}

func TestADeadlineEndsAWaitForARetry(t *testing.T) {
	s := newServer(t, with(status(http.StatusServiceUnavailable), "Retry-After", "50"))
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err := registry.Open("w.pt", codec.FS(newFS(s.URL, nil)), codec.Context(ctx))
	check.Fails(t, err, context.DeadlineExceeded, "w.pt")
}

// zipUp stores one file in a new archive.
func zipUp(t *testing.T, file, archive string) {
	var b bytes.Buffer
	z := zip.NewWriter(&b)
	member := check.Must(z.CreateHeader(&zip.FileHeader{Name: filepath.Base(file)}))
	check.Must(member.Write(check.Must(os.ReadFile(file))))
	check.OK(t, z.Close())
	check.OK(t, os.WriteFile(archive, b.Bytes(), 0o666))
}
