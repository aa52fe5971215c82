package torch

import (
	"slices"
	"strings"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/python/pickle/pickler"
	"github.com/tensorio/tensorio/internal/python/pickle/unpickle"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

const layoutPrefix = "torch.sparse_"

var getLayout = nested.Global{Module: "torch.serialization", Name: "_get_layout"}

// layoutOf reads _get_layout("torch.sparse_coo").
func layoutOf(v any) (array.SparseLayout, bool) {
	o, ok := v.(*nested.Object)
	if !ok || o.Class != getLayout || len(o.Args) != 1 {
		return "", false
	}
	name, _ := o.Args[0].(string)
	layout := array.SparseLayout(strings.TrimPrefix(name, layoutPrefix))
	return layout, slices.Contains([]array.SparseLayout{array.COO, array.CSR, array.CSC, array.BSR, array.BSC}, layout)
}

// plainArray returns the array of v if it is a tensor that is neither sparse nor
// quantized. Allowing those as parts would let a file nest them without limit.
func plainArray(v any) (*array.Array, bool) {
	t, ok := v.(*tensor.Tensor)
	a := (*array.Array)(t).Resolve()
	return a, ok && a.Sparse() == nil && a.Quantization() == nil
}

// scriptedLayouts has the numbers that TorchScript writes in place of layouts.
var scriptedLayouts = map[int64]array.SparseLayout{1: array.COO, 2: array.CSR}

// sparse takes a layout and ([pointers,] indices, values, size[, is_coalesced]) or,
// from TorchScript, (layout, size, requires_grad, [pointers,] indices, values, hooks).
func (r reader) sparse(args nested.Tuple) (any, error) {
	layout, ok := layoutOf(args[0])
	data, _ := args[1].(nested.Tuple)
	if number, scripted := args[0].(int64); scripted && len(args) > 3 {
		layout, ok = scriptedLayouts[number]
		data = append(slices.Clone(args[3:len(args)-1]), args[1])
	} else if len(args) > 2 {
		return nil, unpickle.ErrArguments
	}
	if !ok {
		return nil, fault.Unsupported("the sparse layout %.100s is not known", nested.Repr(args[0]))
	}
	s := array.Sparse{Layout: layout}
	parts := []**array.Array{&s.Pointers, &s.Indices, &s.Values}
	if layout == array.COO {
		parts = parts[1:]
	}
	if len(data) <= len(parts) {
		return nil, unpickle.ErrArguments
	}
	for i, part := range parts {
		*part, ok = plainArray(data[i])
		if !ok {
			return nil, unpickle.ErrArguments
		}
	}
	shape, err := r.Shape(data[len(parts)])
	if err != nil {
		return nil, err
	}
	a, err := array.NewSparse(s, shape)
	if err != nil {
		return nil, fault.AsDamaged(err)
	}
	orig := &origin{checkpoint: r.Checkpoint}
	if coalesced, ok := data[len(data)-1].(bool); ok {
		orig.coalesced = coalesced
	}
	a.SetOrigin(orig)
	return (*tensor.Tensor)(a), nil
}

func (w *Writer) sparse(a *array.Array, orig origin) (*nested.Object, error) {
	s := a.Sparse()
	parts := []*array.Array{s.Pointers, s.Indices, s.Values}
	indexType := dtype.Int64
	if s.Layout == array.COO {
		parts = parts[1:]
	} else if s.Pointers.DType() == dtype.Int32 && s.Indices.DType() == dtype.Int32 {
		indexType = dtype.Int32
	}
	var data nested.Tuple
	for i, part := range parts {
		t := indexType
		if i == len(parts)-1 {
			t = part.DType()
		}
		call, err := w.part(part, t)
		if err != nil {
			return nil, err
		}
		data = append(data, call)
	}
	data = append(data, pickler.Call("torch", "Size", pickler.Ints(a.Shape())))
	if s.Layout == array.COO && orig.coalesced != nil {
		data = append(data, orig.coalesced)
	}
	layout := pickler.Call(getLayout.Module, getLayout.Name, layoutPrefix+string(s.Layout))
	return pickler.Call(utils, "_rebuild_sparse_tensor", layout, data), nil
}
