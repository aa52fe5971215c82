// Package seaweed runs SeaweedFS, which TENSORIO_WEED names, as an S3 server on loopback.
package seaweed

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

// Bucket is the name of a server's one bucket.
const Bucket = "models"

const (
	loopback  = "127.0.0.1"
	accessKey = "test"
	secretKey = "test-secret"
)

// Server is a running SeaweedFS.
type Server struct {
	Address string // of its S3 service, as host:port

	cmd     *exec.Cmd
	sockets []string
}

// Start starts a server that keeps its data in dir, and waits until its bucket can be written to.
func Start(ctx context.Context, dir string) (*Server, error) {
	weed := os.Getenv("TENSORIO_WEED")
	if weed == "" {
		return nil, errors.New("TENSORIO_WEED is not set: name SeaweedFS's weed, or run make crosscheck")
	}
	ports, err := freePorts(8)
	if err != nil {
		return nil, err
	}
	s := &Server{Address: fmt.Sprint(loopback, ":", ports[0])}
	args := []string{
		"server", "-filer", "-s3", "-dir=" + dir, "-ip=" + loopback, "-ip.bind=" + loopback, "-s3.ip.bind=" + loopback,
		"-master.telemetry=false", "-master.peers=none", "-s3.port.iceberg=0",
		"-master.volumeSizeLimitMB=256", "-volume.max=32", "-volume.minFreeSpace=0",
		"-filer.localSocket=" + filepath.Join(dir, "filer"), "-s3.localSocket=" + filepath.Join(dir, "s3"),
	}
	for i, service := range []string{"s3", "master", "volume", "filer"} {
		args = append(args, fmt.Sprintf("-%s.port=%d", service, ports[2*i]), fmt.Sprintf("-%s.port.grpc=%d", service, ports[2*i+1]))
		s.sockets = append(s.sockets, fmt.Sprintf("/tmp/seaweedfs-%s-grpc-%d.sock", service, ports[2*i+1])) // no flag moves it
	}
	log, err := os.Create(filepath.Join(dir, "log"))
	if err != nil {
		return nil, err
	}
	defer log.Close()

	s.cmd = exec.CommandContext(ctx, weed, args...)
	s.cmd.Dir = dir
	s.cmd.Stdout = log
	s.cmd.Stderr = log
	s.cmd.Env = []string{"HOME=" + dir, "TMPDIR=" + dir, "AWS_ACCESS_KEY_ID=" + accessKey, "AWS_SECRET_ACCESS_KEY=" + secretKey}
	if err := s.cmd.Start(); err != nil {
		return nil, err
	}
	if err := s.makeBucket(ctx); err != nil {
		s.Stop()
		return nil, fmt.Errorf("SeaweedFS did not start: %w\n%s", err, s.LogTail())
	}
	return s, nil
}

func freePorts(n int) (ports []int, err error) {
	for range n {
		l, err := net.Listen("tcp", loopback+":0")
		if err != nil {
			return nil, err
		}
		defer l.Close()
		ports = append(ports, l.Addr().(*net.TCPAddr).Port)
	}
	return ports, nil
}

func (s *Server) makeBucket(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	client, err := Client(s.Address, &http.Transport{DisableKeepAlives: true}, 1)
	if err != nil {
		return err
	}
	for ; ; time.Sleep(200 * time.Millisecond) {
		// The bucket can be made some time before it can be written to.
		made := client.MakeBucket(ctx, Bucket, minio.MakeBucketOptions{})
		_, err := client.PutObject(ctx, Bucket, "ready", bytes.NewReader(make([]byte, 1<<20)), 1<<20, minio.PutObjectOptions{})
		if err == nil {
			return nil
		}
		if ctx.Err() != nil {
			return errors.Join(made, err)
		}
	}
}

// Upload copies the file at path to the bucket, and returns its size.
func (s *Server) Upload(ctx context.Context, key, path string) (int64, error) {
	const tries = 10 // a new server drops a connection now and then
	client, err := Client(s.Address, &http.Transport{DisableKeepAlives: true}, tries)
	if err != nil {
		return 0, err
	}
	info, err := client.FPutObject(ctx, Bucket, key, path, minio.PutObjectOptions{})
	return info.Size, err
}

// Stop ends the server.
func (s *Server) Stop() {
	_ = s.cmd.Process.Kill() // the context may have ended it already
	_ = s.cmd.Wait()
	for _, socket := range s.sockets {
		os.Remove(socket)
	}
}

// LogTail returns the end of the server's log.
func (s *Server) LogTail() []byte {
	text, _ := os.ReadFile(filepath.Join(s.cmd.Dir, "log"))
	return text[max(len(text)-3000, 0):]
}

// Client returns a client for a server, or for a proxy in front of one.
func Client(address string, transport http.RoundTripper, tries int) (*minio.Client, error) {
	return minio.New(address, &minio.Options{
		Creds: credentials.NewStaticV4(accessKey, secretKey, ""), Region: "us-east-1", Transport: transport, MaxRetries: tries,
	})
}
