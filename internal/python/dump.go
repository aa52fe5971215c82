package python

import (
	"io"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/file/sink"
	"github.com/tensorio/tensorio/internal/python/classes/numpy"
	"github.com/tensorio/tensorio/internal/python/classes/torch"
	"github.com/tensorio/tensorio/internal/python/pickle/pickler"
	"github.com/tensorio/tensorio/internal/tree/walk"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// DefaultProtocol is the oldest protocol that holds values of any size, and what numpy.save uses.
const DefaultProtocol = 4

// Protocol is the setting of pickle.Protocol.
type Protocol struct {
	Number int
	Chosen bool
}

// Dumper pickles prepared trees. A tensor is written as a PyTorch tensor in a
// checkpoint and as a NumPy array in a plain pickle. One that was loaded from
// the same kind of file keeps the class that it had there.
type Dumper struct {
	Torch *torch.Writer
	// CountOnly leaves out the bytes of NumPy's arrays, and adds their number to Counted.
	CountOnly bool
	Counted   int64

	out        *sink.Sink
	checkpoint bool
	numpy      *numpy.Writer
}

// NewDumper returns a dumper for a checkpoint or a plain pickle.
func NewDumper(out *sink.Sink, checkpoint bool) *Dumper {
	d := &Dumper{out: out, checkpoint: checkpoint}
	d.Torch = torch.NewWriter(checkpoint, d.stream)
	d.numpy = numpy.NewWriter(checkpoint, d.stream)
	return d
}

func (d *Dumper) stream(w io.Writer, a *array.Array) error {
	if d.CountOnly {
		d.Counted += a.Size()
		return nil
	}
	return d.out.Stream(w, a, dtype.LittleEndian)
}

// Pickler starts a pickle on w, which is the dumper's sink or writes to it.
func (d *Dumper) Pickler(w io.Writer, protocol int) *pickler.Pickler {
	return pickler.New(w, protocol, d.out.Scope(), d.reduce)
}

func (d *Dumper) reduce(v any) (any, error) {
	switch v := v.(type) {
	case *tensor.Tensor:
		a := (*array.Array)(v).Resolve()
		staysNumPy := numpy.CameFrom(a, d.checkpoint) && numpy.CanWrite(a)
		switch t := a.DType(); {
		case torch.HasDType(t) && (d.checkpoint && !staysNumPy || torch.CameFrom(a, d.checkpoint)):
			return d.Torch.Tensor(a)
		case a.UnknownType() != nil:
			return nil, a.UnknownType()
		case t.IsBlock():
			return nil, fault.Type("neither PyTorch nor NumPy has blocks of %s; save their values with %w", t, fault.Cure("codec.Densify"))
		case d.checkpoint && !numpy.CanWrite(a):
			return nil, fault.Type("neither PyTorch nor NumPy has %s; convert or reinterpret the tensor", t)
		}
	case *nested.Object:
		if walk.Tree.ExtrasEdited(v) {
			return nil, fault.Type("this %s has edited Extras, such as a frame's columns, and a pickle cannot store those; "+
				"save the dict Extras in the object's place", v.Class.Name)
		}
		if replacement, err := d.Torch.Object(v); replacement != nil || err != nil {
			return replacement, err
		}
	}
	return d.numpy.Reduce(v)
}
