package codec

import (
	"context"
	"encoding/binary"
	"io"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/file/sink"
	"github.com/tensorio/tensorio/internal/tree/prepare"
	"github.com/tensorio/tensorio/tensor"
)

// Sink is the output that an [Encoder] writes to. It is buffered, and heeds the
// context. After a write fails, so does every later one and the save.
type Sink opaqueSink

type opaqueSink = sink.Sink

func (s *Sink) inner() *sink.Sink { return (*sink.Sink)(s) }

// Name returns the file's path, or "" for an output that has none.
func (s *Sink) Name() string { return s.inner().Name() }

// Context returns the context of the save.
func (s *Sink) Context() context.Context { return s.inner().Scope().Context }

// Limits returns the limits of the save, with every default filled in.
func (s *Sink) Limits() Limits { return Limits(s.inner().Scope().Limits) }

// Budget returns what checks the save against its limits.
func (s *Sink) Budget() Budget { return Budget{s.inner().Scope()} }

// Options returns the options of the save.
func (s *Sink) Options() Options { return optionsOf(s.inner().Scope()) }

// Offset returns the number of bytes written so far.
func (s *Sink) Offset() int64 { return s.inner().Offset() }

// Write implements io.Writer.
func (s *Sink) Write(b []byte) (int, error) { return s.inner().Write(b) }

// Preallocate says that at least n more bytes will be written, which can make that faster.
func (s *Sink) Preallocate(n int64) { s.inner().Preallocate(n) }

// WriteTensor streams t's elements in row-major order to w, which is s or leads
// to it, as a compressor may. It counts them as progress. For column-major
// order, write a view with the axes reversed. The usual call is:
//
//	dst.WriteTensor(dst, t, binary.LittleEndian)
func (s *Sink) WriteTensor(w io.Writer, t *tensor.Tensor, order binary.ByteOrder) error {
	return s.inner().Stream(w, (*array.Array)(t).Resolve(), byteOrderOf(order))
}

// ReadAhead lists the tensors that the next calls of [Sink.WriteTensor] will write, in
// that order. It is optional. Small neighbours then share reads, and a save from a
// remote file keeps [Requests] in flight across tensors.
func (s *Sink) ReadAhead(tensors []*tensor.Tensor, order binary.ByteOrder) {
	arrays := make([]*array.Array, len(tensors))
	for i, t := range tensors {
		arrays[i] = (*array.Array)(t).Resolve()
	}
	s.inner().ReadAhead(arrays, byteOrderOf(order))
}

func byteOrderOf(order binary.ByteOrder) dtype.Order {
	return dtype.Order{Big: order.Uint16([]byte{0, 1}) == 1}
}

// Spool copies t to a temporary file and returns the copy, which lasts until
// the save ends. It is for an [EntryWriter] whose header comes before the data.
func (s *Sink) Spool(t *tensor.Tensor) (*tensor.Tensor, error) {
	if err := CheckDense(t, "a spool"); err != nil {
		return nil, err
	}
	a, err := s.inner().Spool((*array.Array)(t).Resolve())
	if err != nil {
		return nil, err
	}
	return (*tensor.Tensor)(a), nil
}

// Sibling has write fill another file, whose name is relative to s's folder. If
// the save succeeds, siblings are renamed into place just before s's own file.
// If one overwrites a file, s's old file is removed first, so that a reader or
// a kill in that moment finds no file, and never a mixture of two saves.
// An error fails the save, even if Encode goes on.
//
// For a format with the trait WritesFolders, the name is relative to s itself,
// and several goroutines may call Sibling at once.
func (s *Sink) Sibling(name string, write func(sibling *Sink) error) error {
	return s.inner().Sibling(name, func(sibling *sink.Sink) error { return write((*Sink)(sibling)) })
}

// Rename has the save make another file in s's folder, and not the one that it
// was asked for. It must come before any write, and is for a format that numbers its parts.
func (s *Sink) Rename(name string) error { return s.inner().Rename(name) }

// CheckOptions fails if the save has an option that the encoder has not asked for, or
// has [Compress]. A format that never compresses calls it before it writes, so that
// such a save fails at once and not at its end.
func (s *Sink) CheckOptions() error { return s.inner().CheckOptions() }

// Leaf is a value of a tree, under its dotted path.
type Leaf struct {
	Path  string
	Value any
}

// Flatten returns the leaves of a tree, for a format with no nesting. An empty
// dict or list has none. It refuses a cycle, two leaves with one path, and sharing
// that is past the limits.
func (s *Sink) Flatten(tree any) ([]Leaf, error) {
	found, err := prepare.Flatten(tree, s.inner().Scope())
	if err != nil {
		return nil, err
	}
	leaves := make([]Leaf, len(found))
	for i, leaf := range found {
		leaves[i] = Leaf(leaf)
	}
	return leaves, nil
}

// CheckDense returns an error unless t is plain elements that can be read. For
// a sparse, quantized or block tensor it says what the named format lacks, and what to do.
func CheckDense(t *tensor.Tensor, format string) error {
	_, err := prepare.Dense(t, format)
	return err
}
