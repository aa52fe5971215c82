package pth

import (
	"io"
	"math"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/file/sink"
	"github.com/tensorio/tensorio/internal/file/zipfile"
	"github.com/tensorio/tensorio/internal/python"
)

const (
	// folder is what PyTorch calls it for a stream. The file's name would make the bytes depend on the path.
	folder = "archive/"
	// protocol is the only one that weights_only takes.
	protocol = 2
)

// archiveWriter is a checkpoint being written.
type archiveWriter struct {
	out    *sink.Sink
	zip    *zipfile.Writer
	dumper *python.Dumper
}

func newArchiveWriter(out *sink.Sink) archiveWriter {
	out.Scope().UseIf(python.Protocol{Number: protocol, Chosen: true})
	return archiveWriter{out, zipfile.NewWriter(out, zipfile.Torch), python.NewDumper(out, true)}
}

// Encode implements [codec.Encoder].
func (Codec) Encode(dst *codec.Sink, tree any) error {
	a := newArchiveWriter((*sink.Sink)(dst))
	dump := func(w io.Writer) error { return a.dumper.Pickler(w, protocol).Dump(tree) }
	most, err := a.plan(tree)
	if err != nil {
		return err
	}
	size := int64(zipfile.UnknownSize)
	if most >= math.MaxUint32 { // the member's header has to say so
		var counted counter
		if err := dump(&counted); err != nil {
			return err
		}
		size = int64(counted)
	}
	if err := a.zip.Add(folder+pickleName, size, dump); err != nil {
		return err
	}
	// The format version promises that the storages lie exactly where PyTorch would put them.
	if err := a.note(".format_version", "1", ".storage_alignment", "64", orderName, "little"); err != nil {
		return err
	}
	if err := a.writeStorages(); err != nil {
		return err
	}
	return a.finish()
}

// plan finds the storages of tree's tensors, and returns an upper bound on the size of its pickle.
func (a archiveWriter) plan(tree any) (int64, error) {
	if err := a.out.CheckOptions(); err != nil {
		return 0, err
	}
	var size counter
	a.dumper.CountOnly, a.dumper.Counted = true, 0
	err := a.dumper.Pickler(&size, protocol).Dump(tree)
	a.dumper.CountOnly = false
	if err != nil {
		return 0, err
	}
	return 2 * (int64(size) + a.dumper.Counted), a.dumper.Torch.Plan()
}

type counter int64

func (c *counter) Write(b []byte) (int, error) {
	*c += counter(len(b))
	return len(b), nil
}

// note adds small members, given their names and their contents in turn.
func (a archiveWriter) note(pairs ...string) (err error) {
	for i := 0; i < len(pairs) && err == nil; i += 2 {
		err = a.zip.AddBytes(folder+pairs[i], []byte(pairs[i+1]))
	}
	return err
}

func (a archiveWriter) writeStorages() error {
	blocks := a.dumper.Torch.Blocks()
	arrays := make([]*array.Array, len(blocks))
	for i, b := range blocks {
		arrays[i] = b.Elements()
	}
	a.out.ReadAhead(arrays, dtype.LittleEndian)
	defer a.out.ReadAhead(nil, dtype.LittleEndian) // so that no read outlasts a failed Add
	for _, b := range blocks {
		err := a.zip.Add(folder+"data/"+b.Key, b.Size(), func(w io.Writer) error { return a.dumper.Torch.WriteBlock(w, b) })
		if err != nil {
			return err
		}
	}
	return nil
}

func (a archiveWriter) finish() error {
	if err := a.note("version", "3\n"); err != nil {
		return err
	}
	return a.zip.Close()
}
