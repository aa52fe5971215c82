package safetensors

import (
	"io"
	"os"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/engine/storage"
	"github.com/tensorio/tensorio/internal/file/sink"
	"github.com/tensorio/tensorio/internal/series"
	"github.com/tensorio/tensorio/nested"
)

// Writer writes a file one tensor at a time, to the same bytes as [Save].
//
// The format lists every tensor before any data, so the data waits in a
// temporary file until Close: beside the path or, for a stream, in os.TempDir.
type Writer struct{ series *series.Writer }

// Create starts a file that Close will put at path.
func Create(path string, opts ...codec.Option) (*Writer, error) {
	w, err := series.Create(path, scope.New(opts), Codec{}, newSpool)
	if err != nil {
		return nil, err
	}
	return &Writer{w}, nil
}

// NewWriter starts a file that Close will write to w.
func NewWriter(w io.Writer, opts ...codec.Option) *Writer {
	return &Writer{series.New(w, scope.New(opts), Codec{}, newSpool)}
}

// Add writes a tensor, or a tree of them under dotted names. The caller may
// reuse its memory afterwards. An error ends the writer, as Abort does.
func (w *Writer) Add(name string, v any) error { return w.series.Add(name, v) }

// Close completes the file.
func (w *Writer) Close() error { return w.series.Close() }

// Abort leaves the path as it was. After Close it does nothing.
func (w *Writer) Abort() { w.series.Abort() }

// spool holds the data until the header can be written.
type spool struct {
	out     *sink.Sink
	file    *os.File
	size    int64
	members []member
	names   map[string]bool
}

func newSpool(out *sink.Sink) series.Format { return &spool{out: out, names: map[string]bool{}} }

func (s *spool) Add(entry *nested.Dict) error {
	members, err := membersOf(entry, s.out.Scope())
	if err == nil && s.file == nil {
		if s.file, err = os.CreateTemp(s.out.Folder(), ".tensorio-*.tmp"); err == nil {
			_ = os.Remove(s.file.Name()) // where an open file can go, even a kill leaves nothing
		}
	}
	for i := 0; i < len(members) && err == nil; i++ {
		err = fault.AtKey(s.add(members[i]), members[i].name)
	}
	return err
}

func (s *spool) add(m member) error {
	if s.names[m.name] {
		return series.Repeated(m.name)
	}
	if err := s.out.Stream(s.file, m.array, dtype.LittleEndian); err != nil {
		return err
	}
	offset := s.size
	s.size += m.array.Size()
	spooled := storage.NewFile(s.file.Name(), s.file, s.size, s.out.Scope().Detached())
	var err error
	m.array, err = array.At(spooled, offset, array.Layout{DType: m.array.DType(), Shape: m.array.Shape()})
	s.members, s.names[m.name] = append(s.members, m), true
	return err
}

func (s *spool) Finish() error {
	s.out.Measure(nil) // Add has counted these bytes
	return write(s.out, s.members, nil)
}

func (s *spool) Release() {
	if s.file != nil {
		_, _ = s.file.Close(), os.Remove(s.file.Name())
	}
}
