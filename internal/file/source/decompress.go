package source

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"io/fs"

	"github.com/tensorio/tensorio/internal/compress"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/limit"
	"github.com/tensorio/tensorio/internal/core/saturate"
)

// Compression returns the method whose signature s has, or nil. It reads as little of a stream as it can.
func (s *Source) Compression() (*compress.Method, error) {
	if !s.Streaming() {
		head, err := s.Head()
		return compress.Detect(head), err
	}
	for n := 1; ; n++ {
		head, err := s.stream.peek(n)
		if err != nil || len(head) < n || !compress.Undecided(head) {
			return compress.Detect(head), err
		}
	}
}

// Decompress decodes what s holds, and then reads to the end for the checksum.
func (s *Source) Decompress(method *compress.Method, open compress.NewReader, decode Decode) (any, error) {
	s.decompressed = true
	s.member.NoteRead(s.scope) // so that the load verifies its checksum, since not every compressor has one
	if s.inner {
		return nil, fault.Unsupported("the file is compressed twice; decompress it once first")
	}
	d := s.newDecompressor(method, open)
	defer d.release()
	// The contents have limits of their own, and add to the same budget.
	inner := s.related(s.name)
	inner.at, inner.version, inner.isolated = s.at, s.version, s.isolated
	inner.inner = true
	inner.scope = s.scope.Fresh()
	inner.scope.CountIn(&s.scope.Budget)
	inner.stream = &stream{r: d, scope: inner.scope}
	s.load.mu.Lock()
	s.load.innerScopes = append(s.load.innerScopes, inner.scope)
	s.load.mu.Unlock()
	d.inner = &inner.Scope().Limits
	if !s.Streaming() {
		d.measurable = true
		inner.Scope().InflatedFrom(s.file.Size(), &d.limits)
	}
	tree, err := decode(inner)
	if err != nil {
		return nil, inner.Explain(err, nil)
	}
	_, err = io.Copy(io.Discard, d)
	return tree, err
}

// counter counts the compressed bytes. It keeps a read error, so that this is not blamed on the data.
type counter struct {
	r       io.Reader
	n       int64
	err     error
	reading bool // stays true if r panics
}

func (c *counter) Read(b []byte) (int, error) {
	c.reading = true
	n, err := c.r.Read(b)
	c.reading = false
	c.n += int64(n)
	if err != nil && err != io.EOF { //nolint:errorlint // a wrapped EOF is a failure
		c.err = fault.EOF(err, "a compressed stream")
	}
	return n, err
}

// decompressor expands a source within the limits.
type decompressor struct {
	source *Source
	method *compress.Method
	open   compress.NewReader
	r      io.Reader // nil until the first read
	err    error

	stored counter
	made   int64
	window int64 // the bytes reserved for the decompressor's window
	limits limit.Limits
	inner  *limit.Limits

	measurable bool // the input can be read again, and has not been measured
}

func (s *Source) newDecompressor(method *compress.Method, open compress.NewReader) *decompressor {
	return &decompressor{
		source: s, method: method, open: open,
		stored: counter{r: s.Reader()}, limits: s.Scope().Limits, inner: new(limit.Limits),
	}
}

func (d *decompressor) reserveWindow(bytes int64) error {
	more := max(bytes-d.window, 0)
	if err := limit.CheckAddressable(bytes); err != nil {
		return err
	}
	d.window += more
	return d.source.Scope().Reserve(more)
}

func (d *decompressor) release() {
	d.source.Scope().Release(d.window)
	d.r = nil // the inner scope keeps d alive, and would keep the window with it
	d.err = cmp.Or(d.err, fs.ErrClosed)
}

// measure checks a file that starts like a decompression bomb, and is long enough
// to be one. Since no size is declared, it expands all of it and keeps nothing.
func (d *decompressor) measure() error {
	const begun = 16 << 20
	if !d.measurable || d.made < begun || d.ratio() < d.limits.ExpansionRatio/10*9 {
		return nil
	}
	d.measurable = false
	size := d.source.file.Size()
	if d.limits.CheckExpansion(saturate.Mul(size, d.method.MaxExpansion), size) == nil {
		return nil
	}
	trial := d.source.newDecompressor(d.method, d.open)
	defer trial.release()
	_, err := io.Copy(io.Discard, trial)
	return err
}

func (d *decompressor) ratio() int64 { return max(1, d.made/max(1, d.stored.n)) }

func (d *decompressor) Read(b []byte) (int, error) {
	if d.err != nil {
		return 0, d.err
	}
	n, err := d.expand(b)
	d.made += int64(n)
	d.err = cmp.Or(d.limits.CheckExpansion(d.made, d.stored.n), d.measure(), d.source.Scope().Canceled())
	if d.err != nil {
		return 0, d.err
	}
	// The inner format gets only the part of the ratio that the compressor has left.
	d.inner.ExpansionRatio = max(1, d.limits.ExpansionRatio/d.ratio())
	d.err = d.classify(err)
	return n, d.err
}

// expand calls the compressor's library, and turns its panic on damaged data into an error.
func (d *decompressor) expand(b []byte) (n int, err error) {
	defer func() {
		if d.stored.reading { // the caller's own reader panicked, so the panic goes on
			return
		}
		if cause := recover(); cause != nil {
			err = fault.Damaged("the %s decoder failed: %v", d.method.Name, cause)
		}
	}()
	if d.r == nil {
		in := compress.Input{Reader: bufio.NewReader(&d.stored), Memory: d.limits.Memory, ReserveWindow: d.reserveWindow}
		d.r, err = d.open(d.method, in)
		if err != nil {
			return 0, fault.EOF(err, "a compressed stream")
		}
	}
	return d.r.Read(b)
}

// classify gives a library's error its kind.
func (d *decompressor) classify(err error) error {
	_, ours := errors.AsType[*fault.Error](err)
	switch {
	case err == nil:
		return nil
	case d.stored.err != nil:
		return d.stored.err
	case ours || err == io.EOF: //nolint:errorlint // a wrapped EOF is a failure
		return err
	case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		return fault.EOF(err, "a compressed stream")
	}
	return fault.Damaged("the %s data is damaged: %w", d.method.Name, err)
}
