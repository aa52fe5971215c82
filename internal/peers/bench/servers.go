//go:build linux

package main

import (
	"context"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"syscall"

	"github.com/tensorio/tensorio/internal/peers/seaweed"
)

// serve starts the servers that a condition needs, on loopback, with the named files.
// It points -server at them, until stop is called.
func serve(ctx context.Context, c condition, names []string) (stop func(), err error) {
	switch c {
	case overHTTP:
		return serveDelayed(http.FileServer(http.Dir(*folder))), nil
	case overS3:
		return serveS3(ctx, names)
	default:
		return func() {}, nil
	}
}

func serveS3(ctx context.Context, names []string) (stop func(), err error) {
	dir, err := os.MkdirTemp("", "tensorio-s3")
	if err != nil {
		return nil, err
	}
	s3, err := seaweed.Start(ctx, dir)
	if err != nil {
		os.RemoveAll(dir)
		return nil, err
	}
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: s3.Address})
	proxy.Transport = newTransport()
	stopProxy := serveDelayed(proxy)
	stop = func() {
		stopProxy()
		s3.Stop()
		os.RemoveAll(dir)
	}
	for _, name := range names {
		if _, err := s3.Upload(ctx, name, filepath.Join(*folder, name)); err != nil {
			stop()
			return nil, err
		}
	}
	syscall.Sync() // or the uploads would be written to disk during the first rows
	return stop, nil
}

// serveDelayed puts the delay and the rate of a distant store in front of a handler.
func serveDelayed(next http.Handler) (stop func()) {
	s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		request := newRequest()
		request.wait(0)
		next.ServeHTTP(pacedWriter{w, request}, r)
	}))
	*server = s.Listener.Addr().String()
	return s.Close
}

type pacedWriter struct {
	http.ResponseWriter
	request *pace
}

func (w pacedWriter) Write(b []byte) (int, error) {
	w.request.wait(len(b))
	return w.ResponseWriter.Write(b)
}
