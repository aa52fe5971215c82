package safetensors

import (
	"cmp"
	"io"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/nested"
)

// Writer writes a file one tensor at a time, to the same bytes as [Save].
//
// The format lists every tensor before any data, so the data waits in a
// temporary file until Close: beside the path or, for a stream, in os.TempDir.
type Writer = codec.Writer

// Create starts a file that Close will put at path.
func Create(path string, opts ...codec.Option) (*Writer, error) {
	return codec.Create(Codec{}, path, opts...)
}

// NewWriter starts a file that Close will write to w.
func NewWriter(w io.Writer, opts ...codec.Option) *Writer {
	return codec.NewWriter(Codec{}, w, opts...)
}

// NewEntryWriter implements [codec.EntryEncoder].
func (Codec) NewEntryWriter(dst *codec.Sink) codec.EntryWriter {
	_, err := dst.Metadata(nil, Codec{}.Name())
	return &spooler{dst: dst, err: cmp.Or(err, dst.CheckOptions()), names: map[string]bool{}}
}

// spooler spools the tensors until the header can be written.
type spooler struct {
	dst     *codec.Sink
	err     error // of the options
	members []member
	names   map[string]bool
}

func (s *spooler) Add(entry *nested.Dict) error {
	members, err := membersOf(s.dst, entry)
	if err := cmp.Or(s.err, err); err != nil {
		return err
	}
	for _, m := range members {
		if s.names[m.name] {
			return codec.AtKey(codec.Errorf(codec.ErrAmbiguous, "the file already has this name"), m.name)
		}
		m.tensor, err = s.dst.Spool(m.tensor)
		if err != nil {
			return codec.AtKey(err, m.name)
		}
		s.names[m.name] = true
		s.members = append(s.members, m)
	}
	return nil
}

func (s *spooler) Finish() error { return write(s.dst, s.members, nil) }
