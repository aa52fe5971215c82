package torch

import (
	"io"
	"strconv"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/python/pickle/pickler"
	"github.com/tensorio/tensorio/nested"
)

// Writer turns tensors into PyTorch's calls.
//
// A checkpoint is pickled twice: once to meet its tensors and, after Plan, once
// for good. A plain pickle holds each tensor's bytes, so it needs no plan.
type Writer struct {
	checkpoint bool
	stream     func(io.Writer, *array.Array) error

	met       []*array.Array
	converted map[conversion]*array.Array // so that both passes meet the same parts
	places    map[*array.Array]placement  // nil before Plan
	blocks    []*Block
	keys      int
}

type conversion struct {
	from *array.Array
	to   dtype.Type
}

// NewWriter returns a writer for a checkpoint or a plain pickle. Stream writes an array's little-endian bytes.
func NewWriter(checkpoint bool, stream func(io.Writer, *array.Array) error) *Writer {
	return &Writer{checkpoint: checkpoint, stream: stream, converted: map[conversion]*array.Array{}}
}

// Blocks returns what the second pass referred to, in that order, and starts afresh.
func (w *Writer) Blocks() []*Block {
	blocks := w.blocks
	w.blocks, w.places = nil, nil
	clear(w.converted)
	return blocks
}

// Tensor returns the call that rebuilds a, whose dtype PyTorch must have. The
// result is an any, as a pickler.Reducer's is, so that a failure gives a true nil.
func (w *Writer) Tensor(a *array.Array) (any, error) {
	var note origin
	if CameFrom(a, w.checkpoint) {
		note = *a.Origin().(*origin)
	}
	if kind := a.DType().Kind(); kind != dtype.Float && kind != dtype.Complex {
		note.requiresGrad = false
	}
	call, err := w.bare(a, note)
	if err != nil {
		return nil, err
	}
	if note.subclass != nil {
		call = pickler.Call(fromType.Module, fromType.Name,
			pickler.Name(call.Class.Module, call.Class.Name), note.subclass[0], call.Args, note.subclass[1])
	}
	switch {
	case note.attributes != nil:
		call = pickler.Call(utils, "_rebuild_parameter_with_state", call, note.requiresGrad, w.hooks(), note.attributes[0])
	case note.parameter:
		call = pickler.Call(utils, "_rebuild_parameter", call, note.requiresGrad, w.hooks())
	}
	return call, nil
}

func (w *Writer) bare(a *array.Array, note origin) (*nested.Object, error) {
	t, requiresGrad := a.DType(), note.requiresGrad && !note.parameter
	switch {
	case a.IsMeta():
		return pickler.Call(utils, "_rebuild_meta_tensor_no_storage",
			pickler.Name("torch", string(t)), pickler.Ints(a.Shape()), pickler.Ints(rowMajor(a.Shape())), requiresGrad), nil
	case a.Err() != nil:
		return nil, a.Err()
	case a.Sparse() != nil:
		return w.sparse(a, note)
	case a.Quantization() != nil:
		return w.quantized(a)
	case t.Kind() == dtype.Quantized:
		return nil, fault.Type("a tensor of %s has no scale and zero point; make it with tensor.NewQuantized", t)
	case note.storage && note.subclass == nil && !note.parameter && classNames[t] != "":
		return w.alone(a, note.untyped), nil
	case classNames[t] == "":
		return pickler.Call(utils, "_rebuild_tensor_v3", append(w.place(a), requiresGrad, w.hooks(), pickler.Name("torch", string(t)))...), nil
	}
	return pickler.Call(utils, "_rebuild_tensor_v2", append(w.place(a), requiresGrad, w.hooks())...), nil
}

// alone returns a vector as a storage. It shares one with tensors only if it is all of it.
func (w *Writer) alone(a *array.Array, untyped bool) *nested.Object {
	p := w.placement(a)
	if p.block.elements.Count() != a.Count() || !a.Contiguous() {
		if p = (placement{block: newBlock(a)}); w.places != nil {
			w.places[a] = p // for a pass that follows
		}
	}
	if p.block.Key == "" && a.DType() == dtype.Uint8 {
		p.block.untyped = untyped
	}
	return w.storage(p.block)
}

// part returns the call that makes a part of a tensor, as elements of t.
func (w *Writer) part(a *array.Array, t dtype.Type) (*nested.Object, error) {
	key := conversion{a, t}
	if w.converted[key] == nil {
		converted, err := a.Convert(t)
		if err != nil {
			return nil, err
		}
		w.converted[key] = converted
	}
	return w.bare(w.converted[key], origin{})
}

func (w *Writer) hooks() any {
	return pickler.Unshared{Object: pickler.Call("collections", "OrderedDict")}
}

func (w *Writer) placement(a *array.Array) placement {
	if p, planned := w.places[a]; planned {
		return p
	}
	if w.checkpoint && w.places == nil {
		w.met = append(w.met, a)
	}
	return w.packed(a)
}

// place returns the arguments (storage, offset, size, stride).
func (w *Writer) place(a *array.Array) []any {
	p := w.placement(a)
	if p.strides == nil {
		p.strides = rowMajor(a.Shape())
	}
	return []any{pickler.Unshared{Object: w.storage(p.block)}, p.offset, pickler.Ints(a.Shape()), pickler.Ints(p.strides)}
}

func (w *Writer) storage(b *Block) *nested.Object {
	switch {
	case !w.checkpoint:
		b.Key = "0"
		return w.embed(b)
	case b.Key == "" && w.places != nil:
		b.Key, w.blocks = strconv.Itoa(w.keys), append(w.blocks, b)
		w.keys++
	}
	return w.id(b)
}

// ownID marks the persistent ids that a Writer makes. One from a file has no class.
var ownID = nested.Global{Module: "torch", Name: "storage"}

func (w *Writer) id(b *Block) *nested.Object {
	class := pickler.Name("torch.storage", "UntypedStorage")
	if !b.untyped {
		class = pickler.Name("torch", classNames[b.elements.DType()])
	}
	id := nested.Tuple{"storage", class, b.Key, "cpu", b.count()}
	return &nested.Object{Class: ownID, Construction: nested.Persistent, Args: nested.Tuple{id}}
}

// Object returns what to write in place of o, or nil for o itself.
func (w *Writer) Object(o *nested.Object) (any, error) {
	switch {
	case o.Class == fromType && o.Construction == nested.Called && len(o.Args) == 3:
		return pickler.Call(fromType.Module, fromType.Name, o.Args[0], o.Args[1], o.Args[2], o.State), nil
	case o.Construction == nested.Persistent && w.checkpoint && o.Class != ownID:
		return nil, fault.Type("a checkpoint cannot hold the persistent id %.100s of another program", o)
	case !isScripted(o.Class) || o.Construction == nested.Named:
		return nil, nil
	}
	// Python cannot import its class, and its code is not kept.
	if attributes, ok := o.State.(*nested.Dict); ok {
		return attributes, nil
	}
	if o.DictItems.Len() == 0 {
		return nested.NewList(o.ListItems...), nil
	}
	children, _ := nested.Children(o)
	named := new(nested.Dict)
	for key, child := range children {
		named.Set(key, child)
	}
	return named, nil
}
