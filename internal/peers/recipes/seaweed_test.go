package recipes

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/tensorio/tensorio/internal/test/check"
)

const (
	loopback   = "127.0.0.1"
	bucketName = "models"
	accessKey  = "test"
	secretKey  = "test-secret"
)

// A store is the address of an S3 server with one bucket.
type store string

// startSeaweedFS starts the program that TENSORIO_WEED names, on loopback, until the test ends.
func startSeaweedFS(t *testing.T) store {
	weed := os.Getenv("TENSORIO_WEED")
	if weed == "" {
		t.Fatal("TENSORIO_WEED is not set: name SeaweedFS's weed, or run make crosscheck")
	}
	dir := t.TempDir()
	args := []string{
		"server", "-filer", "-s3", "-dir=" + dir, "-ip=" + loopback, "-ip.bind=" + loopback, "-s3.ip.bind=" + loopback,
		"-master.telemetry=false", "-master.peers=none", "-s3.port.iceberg=0",
		"-master.volumeSizeLimitMB=256", "-volume.max=16", "-volume.minFreeSpace=0",
		"-filer.localSocket=" + filepath.Join(dir, "filer"), "-s3.localSocket=" + filepath.Join(dir, "s3"),
	}
	ports := freePorts(8)
	for i, service := range []string{"s3", "master", "volume", "filer"} {
		args = append(args, fmt.Sprintf("-%s.port=%d", service, ports[2*i]), fmt.Sprintf("-%s.port.grpc=%d", service, ports[2*i+1]))
		t.Cleanup(func() { os.Remove(fmt.Sprintf("/tmp/seaweedfs-%s-grpc-%d.sock", service, ports[2*i+1])) }) // no flag moves it
	}
	log := check.Must(os.Create(filepath.Join(dir, "log")))
	defer log.Close()

	server := exec.CommandContext(t.Context(), weed, args...) // killed just before the cleanups
	server.Dir, server.Stdout, server.Stderr = dir, log, log
	server.Env = []string{"HOME=" + dir, "TMPDIR=" + dir, "AWS_ACCESS_KEY_ID=" + accessKey, "AWS_SECRET_ACCESS_KEY=" + secretKey}
	check.OK(t, server.Start())
	t.Cleanup(func() {
		_ = server.Wait()
		if text, _ := os.ReadFile(log.Name()); t.Failed() {
			t.Logf("SeaweedFS's log ends:\n%s", text[max(len(text)-3000, 0):])
		}
	})

	s := store(fmt.Sprint(loopback, ":", ports[0]))
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	for client := s.client(t, new(meter), 1); ; time.Sleep(200 * time.Millisecond) {
		// The bucket can be made some time before it can be written to.
		made := client.MakeBucket(ctx, bucketName, minio.MakeBucketOptions{})
		_, err := client.PutObject(ctx, bucketName, "ready", bytes.NewReader(make([]byte, 1<<20)), 1<<20, minio.PutObjectOptions{})
		if err == nil {
			return s
		}
		if ctx.Err() != nil {
			t.Fatalf("SeaweedFS did not start: %v", errors.Join(made, err))
		}
	}
}

func freePorts(n int) (ports []int) {
	for range n {
		l := check.Must(net.Listen("tcp", loopback+":0"))
		defer l.Close()
		ports = append(ports, l.Addr().(*net.TCPAddr).Port)
	}
	return ports
}

// client returns a new client, whose traffic goes through m.
func (s store) client(t *testing.T, m *meter, tries int) *minio.Client {
	t.Cleanup(m.transport.CloseIdleConnections)
	return check.Must(minio.New(string(s), &minio.Options{
		Creds: credentials.NewStaticV4(accessKey, secretKey, ""), Region: "us-east-1", Transport: m, MaxRetries: tries,
	}))
}

func (s store) bucket(t *testing.T, m *meter) Bucket {
	return Bucket{t.Context(), s.client(t, m, 1), bucketName}
}

// upload copies the files of dir to the bucket, and returns their size.
func (s store) upload(t *testing.T, dir string) (size int64) {
	client := s.client(t, new(meter), 10) // a new server drops a connection now and then
	for _, file := range check.Must(os.ReadDir(dir)) {
		info, err := client.FPutObject(t.Context(), bucketName, "v1/"+file.Name(), filepath.Join(dir, file.Name()), minio.PutObjectOptions{})
		check.OK(t, err)
		size += info.Size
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
