package npyfile

import (
	"bufio"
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

// Open returns the value of the file in s, whose header is h. A tensor is left unread.
func (h *Header) Open(in *source.Source, s *storage.Storage) (any, error) {
	if h.Pickled() {
		return h.unpickle(in, s)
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

// IsAppendingIn reports whether h's file has the mark of an append at this moment.
func (h *Header) IsAppendingIn(file io.ReaderAt) bool {
	var mark [1]byte
	_, err := file.ReadAt(mark[:], h.Start-int64(markFromEnd))
	return err == nil && mark[0] == '\t'
}

var errPickled = fault.Type("the array holds Python objects, not elements of one dtype")

func (h *Header) unpickle(in *source.Source, s *storage.Storage) (any, error) {
	if err := in.Scope().Limits.CheckExpansion(s.Size(), s.Stored()); err != nil {
		return nil, err
	}
	data, err := s.Section(h.Start, s.Size()-h.Start)
	if err != nil {
		return nil, err
	}
	r, err := data.NewReader()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	tree, err := python.Load(in, bufio.NewReader(r))
	if s.Checksummed() {
		// A wrong checksum says more than what the damage did to the pickle.
		if _, damage := io.Copy(io.Discard, r); damage != nil {
			return nil, damage
		}
	}
	return tree, err
}

// Read takes one file from the stream r, and not a byte more.
func Read(in *source.Source, r io.Reader) (any, error) {
	sc := in.Scope()
	h, err := ReadHeader(r, sc)
	if err != nil {
		return nil, err
	}
	if h.Pickled() {
		return python.Load(in, r)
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

// Next takes a header from the stream r, and returns the elements after it, for one read of them all.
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
