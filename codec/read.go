package codec

import (
	"bytes"
	"io"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/file/source"
)

// Load reads the file at path. The tree is the caller's own, and nothing stays open.
func Load(d Decoder, path string, opts ...Option) (any, error) {
	return load(d, opts, func(s *source.Source) error { return s.UsePath(path) })
}

// LoadBytes is [Load] for a file's contents. The tree does not refer to data.
func LoadBytes(d Decoder, data []byte, opts ...Option) (any, error) {
	return load(d, opts, func(s *source.Source) error { return s.UseReaderAt(bytes.NewReader(data), int64(len(data))) })
}

// Read is [Load] for a stream. A format that needs random access has all of r
// read into memory first. If r is at its end, the error matches io.EOF.
func Read(d Decoder, r io.Reader, opts ...Option) (any, error) {
	return load(d, opts, func(s *source.Source) error { return s.UseStream(r) })
}

// Open reads the index of the file at path, and leaves its tensors for later.
func Open(d Decoder, path string, opts ...Option) (*File, error) {
	return open(d, source.New(scope.New(opts), false), func(s *source.Source) error { return s.UsePath(path) })
}

// OpenReaderAt is [Open] for the size bytes of r, which must allow concurrent
// reads. Closing the file does not close r.
func OpenReaderAt(d Decoder, r io.ReaderAt, size int64, opts ...Option) (*File, error) {
	return open(d, source.New(scope.New(opts), false), func(s *source.Source) error { return s.UseReaderAt(r, size) })
}

func open(d Decoder, s *source.Source, attach func(*source.Source) error) (*File, error) {
	f := &File{source: s}
	err := s.Scope().Canceled()
	if attachErr := attach(s); err == nil {
		err = attachErr
	}
	if err == nil {
		f.root, err = d.Decode((*Source)(s))
	}
	if err != nil {
		err = s.Explain(err)
		_ = s.Close() // err says more
		return nil, fault.InFile(err, s.Name())
	}
	return f, nil
}

func load(d Decoder, opts []Option, attach func(*source.Source) error) (any, error) {
	s := source.New(scope.New(opts), true)
	f, err := open(d, s, attach)
	if err != nil {
		return nil, err
	}
	err = s.Finish()
	if closeErr := s.Close(); err == nil {
		err = closeErr
	}
	if err != nil {
		return nil, fault.InFile(err, s.Name())
	}
	return f.root, nil
}
