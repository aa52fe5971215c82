package npz

import (
	"io"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/file/sink"
)

// Writer writes an archive one array at a time, to the same bytes as [Save].
// A tree that is added gets dotted names.
type Writer = codec.Writer

// Create starts an archive that Close will put at path.
func Create(path string, opts ...codec.Option) (*Writer, error) {
	return codec.Create(Codec{}, path, opts...)
}

// NewWriter starts an archive on w.
func NewWriter(w io.Writer, opts ...codec.Option) *Writer {
	return codec.NewWriter(Codec{}, w, opts...)
}

// NewEntryWriter implements [codec.EntryEncoder].
func (Codec) NewEntryWriter(dst *codec.Sink) codec.EntryWriter { return newEncoder((*sink.Sink)(dst)) }
