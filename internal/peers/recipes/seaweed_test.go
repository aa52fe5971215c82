package recipes

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/tensorio/tensorio/internal/peers/seaweed"
	"github.com/tensorio/tensorio/internal/test/check"
)

// A store is an S3 server with one bucket.
type store struct{ *seaweed.Server }

// startSeaweedFS starts a server that runs until the test ends.
func startSeaweedFS(t *testing.T) store {
	server, err := seaweed.Start(t.Context(), t.TempDir())
	check.OK(t, err)
	t.Cleanup(func() {
		server.Stop()
		if t.Failed() {
			t.Logf("SeaweedFS's log ends:\n%s", server.LogTail())
		}
	})
	return store{server}
}

// client returns a new client, whose traffic goes through m.
func (s store) client(t *testing.T, m *meter) *minio.Client {
	t.Cleanup(m.transport.CloseIdleConnections)
	return check.Must(seaweed.Client(s.Address, m, 1))
}

func (s store) bucket(t *testing.T, m *meter) Bucket {
	return Bucket{t.Context(), s.client(t, m), seaweed.Bucket}
}

// upload copies the files of dir to the bucket, and returns their size.
func (s store) upload(t *testing.T, dir string) (size int64) {
	for _, file := range check.Must(os.ReadDir(dir)) {
		n, err := s.Upload(t.Context(), "v1/"+file.Name(), filepath.Join(dir, file.Name()))
		check.OK(t, err)
		size += n
	}
	return size
}

// A meter counts requests, and the bytes that the server puts in its replies, read or not.
type meter struct {
	transport       http.Transport // with no proxy
	requests, bytes atomic.Int64
	spoil           func(*http.Response) // if not nil, changes each reply
}

func (m *meter) RoundTrip(request *http.Request) (*http.Response, error) {
	m.requests.Add(1)
	reply, err := m.transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if request.Method == http.MethodGet {
		if reply.ContentLength < 0 {
			reply.Body.Close()
			return nil, fmt.Errorf("the reply for %s has no length to count", request.URL.Path)
		}
		m.bytes.Add(reply.ContentLength)
	}
	if m.spoil != nil {
		m.spoil(reply)
	}
	return reply, nil
}

// shorten ends a reply's body after n bytes.
func shorten(reply *http.Response, n int64) {
	reply.Body = struct {
		io.Reader
		io.Closer
	}{io.LimitReader(reply.Body, n), reply.Body}
}
