package source

import (
	"bytes"
	"errors"
	"io"

	"github.com/klauspost/compress/gzip"

	"github.com/tensorio/tensorio/internal/config"
	"github.com/tensorio/tensorio/internal/fault"
	"github.com/tensorio/tensorio/internal/storage"
)

// IsGzip reports whether head starts a gzip file.
func IsGzip(head []byte) bool { return bytes.HasPrefix(head, []byte{0x1f, 0x8b, 0x08}) }

// Gunzip decodes what s holds, and then reads to the end for the checksum.
func (s *Source) Gunzip(decode func(inner *Source) (any, error)) (any, error) {
	if s.gunzipped = true; s.inner {
		return nil, fault.Unsupported("the file is gzipped twice; run gunzip on it first")
	}
	g := &gunzipper{stored: counter{r: s.Reader()}, limits: s.Config().Limits}
	if err := g.gzip.Reset(&g.stored); err != nil {
		return nil, gzipError(err)
	}
	inner := s.Inner(g)
	g.inner = &inner.Config().Limits
	tree, err := decode(inner)
	if err != nil {
		return nil, inner.Explain(err)
	}
	_, err = io.Copy(io.Discard, g)
	return tree, err
}

type counter struct {
	r io.Reader
	n int64
}

func (c *counter) Read(b []byte) (int, error) {
	n, err := c.r.Read(b)
	c.n += int64(n)
	return n, err
}

// gunzipper inflates within the limits.
type gunzipper struct {
	gzip   gzip.Reader
	stored counter
	made   int64
	limits config.Limits
	inner  *config.Limits
}

func (g *gunzipper) Read(b []byte) (int, error) {
	n, err := g.gzip.Read(b)
	g.made += int64(n)
	if err := g.limits.CheckExpansion(g.made, g.stored.n); err != nil {
		return 0, err
	}
	// What gzip has used of the ratio is not there for the inner format to use again.
	g.inner.ExpansionRatio = max(1, g.limits.ExpansionRatio/max(1, g.made/g.stored.n))
	if err == nil || err == io.EOF { //nolint:errorlint // a wrapped EOF is a failure
		return n, err
	}
	return n, gzipError(err)
}

func gzipError(err error) error {
	if errors.Is(err, gzip.ErrChecksum) || errors.Is(err, gzip.ErrHeader) {
		return fault.Damaged("%w", err)
	}
	return storage.InflateError(err)
}
