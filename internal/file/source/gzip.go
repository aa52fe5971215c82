package source

import (
	"bytes"
	"cmp"
	"errors"
	"io"

	"github.com/klauspost/compress/gzip"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/limit"
	"github.com/tensorio/tensorio/internal/core/saturate"
	"github.com/tensorio/tensorio/internal/engine/storage"
)

// IsGzip reports whether head starts a gzip file.
func IsGzip(head []byte) bool { return bytes.HasPrefix(head, []byte{0x1f, 0x8b, 0x08}) }

// Gunzip decodes what s holds, and then reads to the end for the checksum.
func (s *Source) Gunzip(decode Decode) (any, error) {
	s.gunzipped = true
	if s.inner {
		return nil, fault.Unsupported("the file is gzipped twice; run gunzip on it first")
	}
	g, err := s.newGunzipper()
	if err != nil {
		return nil, err
	}
	inner := s.Inner(g)
	g.inner = &inner.Scope().Limits
	if !s.Streaming() {
		g.unmeasured = s
		inner.Scope().InflatedFrom(s.file.Size(), &g.limits)
	}
	tree, err := decode(inner)
	if err != nil {
		return nil, inner.Explain(err, nil)
	}
	_, err = io.Copy(io.Discard, g)
	return tree, err
}

func (s *Source) newGunzipper() (*gunzipper, error) {
	g := &gunzipper{stored: counter{r: s.Reader()}, limits: s.Scope().Limits, inner: new(limit.Limits)}
	if err := g.gzip.Reset(&g.stored); err != nil {
		return nil, gzipError(err)
	}
	return g, nil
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
	limits limit.Limits
	inner  *limit.Limits

	unmeasured *Source // the input, if it can be read again and has not been measured
}

// measure checks a file that starts like a decompression bomb, and is long enough
// to be one. Since gzip declares no size, it inflates all of it and keeps nothing.
func (g *gunzipper) measure() error {
	const begun = 16 << 20
	s := g.unmeasured
	if s == nil || g.made < begun || g.made/g.stored.n < g.limits.ExpansionRatio/10*9 {
		return nil
	}
	g.unmeasured = nil
	if g.limits.CheckExpansion(saturate.Mul(s.file.Size(), storage.MaxInflation), s.file.Size()) == nil {
		return nil
	}
	trial, err := s.newGunzipper()
	if err == nil {
		_, err = io.Copy(io.Discard, trial)
	}
	return err
}

func (g *gunzipper) Read(b []byte) (int, error) {
	n, err := g.gzip.Read(b)
	g.made += int64(n)
	if err := cmp.Or(g.limits.CheckExpansion(g.made, g.stored.n), g.measure()); err != nil {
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
