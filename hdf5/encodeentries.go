package hdf5

import (
	"bytes"
	"fmt"
	"io"
	"math/big"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/hdf5write"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// Writer writes a file one named value at a time. The tensors wait in a
// temporary file until Close: beside the path or, for a stream, in os.TempDir.
type Writer = codec.Writer

// Create starts a file that Close will put at path.
func Create(path string, opts ...codec.Option) (*Writer, error) {
	if err := checkFileName(path); err != nil {
		return nil, &codec.Error{File: path, Offset: -1, Err: err}
	}
	return codec.Create(Codec{}, path, opts...)
}

// NewWriter starts a file that Close will write to w.
func NewWriter(w io.Writer, opts ...codec.Option) *Writer {
	return codec.NewWriter(Codec{}, w, opts...)
}

// NewEntryWriter implements [codec.EntryEncoder].
func (Codec) NewEntryWriter(dst *codec.Sink) codec.EntryWriter {
	return &spooler{dst: dst, root: new(nested.Dict)}
}

// spooler keeps the entries until all are known, since the metadata is divided between them.
type spooler struct {
	dst  *codec.Sink
	root *nested.Dict
}

func (s *spooler) Add(entry *nested.Dict) error {
	// What cannot be saved fails now, and not at the end.
	if err := newEncoder(s.dst).fill(new(hdf5write.Object), entry, nil, 1); err != nil {
		return err
	}
	copies := map[any]any{}
	for key, v := range entry.All() {
		kept, err := s.keep(v, copies)
		if err != nil {
			return codec.AtKey(err, fmt.Sprint(key))
		}
		s.root.Set(key, kept)
	}
	return nil
}

// keep returns v without the caller's memory. The containers are the save's own, so it changes them in place.
func (s *spooler) keep(v any, copies map[any]any) (kept any, err error) {
	id := identity(v)
	if known, ok := copies[id]; ok {
		return known, nil
	}
	kept = v
	switch v := v.(type) {
	case []byte:
		return bytes.Clone(v), s.dst.Budget().Reserve(int64(len(v)))
	case *big.Int:
		return new(big.Int).Set(v), nil
	case *tensor.Tensor:
		kept, err = s.dst.Spool(v)
	case *nested.Dict:
		for key, child := range v.All() {
			if child, err = s.keep(child, copies); err != nil {
				break
			}
			v.Set(key, child)
		}
	default:
		items, _ := nested.Items(v)
		for i := 0; i < len(items) && err == nil; i++ {
			items[i], err = s.keep(items[i], copies)
		}
	}
	if id != nil {
		copies[id] = kept
	}
	return kept, err
}

func (s *spooler) Finish() error { return Codec{}.Encode(s.dst, s.root) }
