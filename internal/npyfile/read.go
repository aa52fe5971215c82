package npyfile

import (
	"bytes"
	"errors"
	"io"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/engine/storage"
	"github.com/tensorio/tensorio/internal/file/source"
	"github.com/tensorio/tensorio/internal/python"
)

func isTruncated(err error) bool { return errors.Is(err, fault.ErrTruncated) }

// HeaderOf returns the header of the file in s, which starts with head.
func HeaderOf(s *storage.Storage, head []byte) (*Header, error) {
	h, err := ReadHeader(bytes.NewReader(head), s.Scope())
	if !isTruncated(err) {
		return h, err
	}
	r, err := s.NewReader()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return ReadHeader(r, s.Scope())
}

// HeaderOfFile reads the header of an input, with random access. It also returns a lazy storage of the whole input.
func HeaderOfFile(in *source.Source) (*Header, *storage.Storage, error) {
	head, err := in.Head()
	if err != nil {
		return nil, nil, err
	}
	f, err := in.File()
	if err != nil {
		return nil, nil, err
	}
	whole, err := f.Stretch(0, f.Size())
	if err != nil {
		return nil, nil, err
	}
	h, err := HeaderOf(whole, head)
	return h, whole, err
}

// openFile returns the first value of in.
func openFile(in *source.Source) (any, error) {
	h, whole, err := HeaderOfFile(in)
	if err != nil {
		return nil, err
	}
	return h.Open(in, whole)
}

// Open returns the value of the file in s, whose header is h. A tensor is left unread.
func (h *Header) Open(in *source.Source, s *storage.Storage) (any, error) {
	if h.Pickled() {
		l := python.NewLoader(in)
		tree, err := l.RunStorage(s, int(h.Start), nil)
		if err != nil {
			return nil, err
		}
		return l.Finalize(tree)
	}
	a, err := h.Array(s)
	if err != nil {
		return nil, err
	}
	return in.TrackTensor(a), nil
}

// Array returns the elements of the file in s, unread.
func (h *Header) Array(s *storage.Storage) (*array.Array, error) {
	if h.Pickled() {
		return nil, errPickled
	}
	data, err := s.Section(h.Start, h.Size)
	if err != nil {
		return nil, err
	}
	return array.New(data, h.Layout)
}

// IsAppendingIn reports whether h's file is marked, right now, as being appended to.
func (h *Header) IsAppendingIn(file io.ReaderAt) bool {
	var mark [1]byte
	_, err := file.ReadAt(mark[:], h.Start-int64(markFromEnd))
	return err == nil && mark[0] == '\t'
}

var errPickled = fault.Type("the array holds Python objects, not elements of one dtype")

// Read takes one file from the stream in, and not a byte more. Unlike
// DecodeArrays it makes a loader only for a pickle, which keeps small arrays cheap.
func Read(in *source.Source) (any, error) {
	sc, r := in.Scope(), in.Reader()
	h, err := ReadHeader(r, sc)
	if err != nil {
		return nil, err
	}
	if h.Pickled() {
		return DecodePickles(in)
	}
	data, err := source.ReadClaimed(r, h.Size, sc)
	if err != nil {
		return nil, err
	}
	a, err := array.New(storage.InMemory(data, sc), h.Layout)
	if err != nil {
		return nil, err
	}
	return in.TrackTensor(a), nil
}

// Next reads a header from the stream r, and returns the array that follows. That can be read only once, and whole.
func Next(in *source.Source, r io.Reader) (*array.Array, error) {
	h, err := ReadHeader(r, in.Scope())
	if err != nil {
		return nil, err
	}
	if h.Pickled() {
		return nil, errPickled
	}
	return array.New(storage.FromStream(r, h.Size, in.Scope()), h.Layout)
}
