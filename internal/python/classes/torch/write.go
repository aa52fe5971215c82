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
// A checkpoint is pickled twice: once to collect its tensors and, after Plan,
// once to write it. A plain pickle embeds each tensor's bytes, and needs no plan.
type Writer struct {
	checkpoint bool
	stream     func(io.Writer, *array.Array) error

	seen      []*array.Array
	converted map[conversion]*array.Array // so that both passes see the same arrays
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

// Blocks returns the storages that the second pass referred to, in order, and resets the plan.
func (w *Writer) Blocks() []*Block {
	blocks := w.blocks
	w.blocks = nil
	w.places = nil
	clear(w.converted)
	return blocks
}

// Tensor returns the call that rebuilds a, whose dtype PyTorch must have. The
// result is an any, as a pickler.Reducer's is, so that a failure gives a true nil.
func (w *Writer) Tensor(a *array.Array) (any, error) {
	var orig origin
	if CameFrom(a, w.checkpoint) {
		orig = *a.Origin().(*origin)
	}
	if kind := a.DType().Kind(); kind != dtype.Float && kind != dtype.Complex {
		orig.requiresGrad = false
	}
	call, err := w.rebuildCall(a, orig)
	if err != nil {
		return nil, err
	}
	if orig.subclass != nil {
		call = orig.asSubclass(call)
	}
	switch {
	case orig.attributes != nil:
		call = pickler.Call(utils, "_rebuild_parameter_with_state", call, orig.requiresGrad, w.hooks(), orig.attributes[0])
	case orig.parameter:
		call = pickler.Call(utils, "_rebuild_parameter", call, orig.requiresGrad, w.hooks())
	}
	return call, nil
}

// rebuildCall returns the call that rebuilds a, with no Parameter or subclass around it.
func (w *Writer) rebuildCall(a *array.Array, orig origin) (*nested.Object, error) {
	t := a.DType()
	requiresGrad := orig.requiresGrad && !orig.parameter
	switch {
	case a.IsMeta():
		return pickler.Call(utils, "_rebuild_meta_tensor_no_storage",
			pickler.Name("torch", string(t)), pickler.Ints(a.Shape()), pickler.Ints(rowMajor(a.Shape())), requiresGrad), nil
	case a.Err() != nil:
		return nil, a.Err()
	case a.Sparse() != nil:
		return w.sparse(a, orig)
	case a.Quantization() != nil:
		return w.quantized(a)
	case t.Kind() == dtype.Quantized:
		return nil, fault.Type("a tensor of %s has no scale and zero point; make it with tensor.NewQuantized", t)
	case orig.storage && orig.subclass == nil && !orig.parameter && classNames[t] != "":
		return w.bareStorage(a, orig.untyped), nil
	case classNames[t] == "":
		return pickler.Call(utils, "_rebuild_tensor_v3", append(w.viewArgs(a), requiresGrad, w.hooks(), pickler.Name("torch", string(t)))...), nil
	}
	return pickler.Call(utils, "_rebuild_tensor_v2", append(w.viewArgs(a), requiresGrad, w.hooks())...), nil
}

// bareStorage writes a vector as a storage. It shares a block with tensors only if it covers the whole block.
func (w *Writer) bareStorage(a *array.Array, untyped bool) *nested.Object {
	p := w.placement(a)
	if p.block.elements.Count() != a.Count() || !a.Contiguous() {
		p = (placement{block: newBlock(a)})
		if w.places != nil {
			w.places[a] = p // for a pass that follows
		}
	}
	if p.block.Key == "" && a.DType() == dtype.Uint8 {
		p.block.untyped = untyped
	}
	return w.storage(p.block)
}

// part returns the call that rebuilds a part of a sparse or quantized tensor, converted to t.
func (w *Writer) part(a *array.Array, t dtype.Type) (*nested.Object, error) {
	key := conversion{a, t}
	if w.converted[key] == nil {
		converted, err := a.Convert(t)
		if err != nil {
			return nil, err
		}
		w.converted[key] = converted
	}
	return w.rebuildCall(w.converted[key], origin{})
}

func (w *Writer) hooks() any {
	return pickler.Unshared{Object: pickler.Call("collections", "OrderedDict")}
}

func (w *Writer) placement(a *array.Array) placement {
	if p, planned := w.places[a]; planned {
		return p
	}
	if w.checkpoint && w.places == nil {
		w.seen = append(w.seen, a)
	}
	return w.ownBlock(a)
}

// viewArgs returns the arguments (storage, offset, size, stride).
func (w *Writer) viewArgs(a *array.Array) []any {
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
		b.Key = strconv.Itoa(w.keys)
		w.blocks = append(w.blocks, b)
		w.keys++
	}
	return w.id(b)
}

// writerIDClass marks the persistent ids that a Writer makes. One from a file has no class.
var writerIDClass = nested.Global{Module: "torch", Name: "storage"}

func (w *Writer) id(b *Block) *nested.Object {
	class := pickler.Name("torch.storage", "UntypedStorage")
	if !b.untyped {
		class = pickler.Name("torch", classNames[b.elements.DType()])
	}
	id := nested.Tuple{"storage", class, b.Key, "cpu", b.count()}
	return &nested.Object{Class: writerIDClass, Construction: nested.Persistent, Args: nested.Tuple{id}}
}

// Object returns what to write in place of o, or nil for o itself.
func (w *Writer) Object(o *nested.Object) (any, error) {
	switch {
	case o.Class == fromType && o.Construction == nested.Called && len(o.Args) == 3:
		return pickler.Call(fromType.Module, fromType.Name, o.Args[0], o.Args[1], o.Args[2], o.State), nil
	case o.Construction == nested.Persistent && w.checkpoint && o.Class != writerIDClass:
		return nil, fault.Type("a checkpoint cannot hold the persistent id %.100s of another program", o)
	case !isScripted(o.Class) || o.Construction == nested.Named:
		return nil, nil
	}
	// Python cannot import a TorchScript class, and its code is not kept, so only the data is written.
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
