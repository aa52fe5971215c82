package hdf5file

import (
	"cmp"
	"slices"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/core/budget"
	"github.com/tensorio/tensorio/tensor"
)

// virtual cuts a virtual dataset into boxes, so that a read opens only the sources that it touches.
type virtual struct {
	*Dataset
	fill  *tensor.Tensor // of the dataset's shape
	parts []codec.Part
}

// virtual returns the tensor of a virtual dataset.
func (d *Dataset) virtual(l dataLayout) (t *tensor.Tensor, err error) {
	if d.Type.indirect {
		return nil, unsupported("it is a virtual dataset of references or variable-length items")
	}
	if d.mappings, err = d.readMappings(l); err != nil {
		return nil, err
	}
	if slices.Contains(d.Shape, 0) { // only now, since an unlimited one may be stored as empty
		d.mappings = nil
		return d.file.inMemory(d.Type, d.Shape, nil)
	}
	v := &virtual{Dataset: d}
	if v.fill, err = d.Type.tidied(d.chunked(dataLayout{address: undefined})); err != nil {
		return nil, err
	}
	shape := v.fill.Shape()
	axes, _ := hyperslab(nil).in(d.Type.axes)
	for i, m := range d.mappings {
		d.mappings[i].to = slices.Concat(m.to, axes)
	}
	if err := v.cut(make([]int, len(shape)), shape, 0, d.mappings); err != nil {
		return nil, err
	}
	return d.file.src.TensorOfParts(d.Type.DType, shape, d.path, v.parts)
}

// cut splits a box along an axis wherever no mapping is in the way, and then each slab along the later axes.
func (v *virtual) cut(start, shape []int, axis int, inside []mapping) error {
	if axis == len(shape) || len(inside) == 0 {
		v.parts = append(v.parts, codec.Part{Start: start, Shape: shape, Open: func() (*tensor.Tensor, error) { return v.open(start, shape, inside) }})
		return v.file.Reserve(budget.Tensor + 2*budget.Axis*int64(len(shape)))
	}
	slices.SortFunc(inside, func(a, b mapping) int { return cmp.Compare(a.to[axis].start, b.to[axis].start) })
	for from, end := start[axis], start[axis]+shape[axis]; from < end; {
		to, n := from, 0
		for ; n < len(inside) && inside[n].to[axis].start < int64(max(to, from+1)); n++ {
			to = max(to, int(inside[n].to[axis].end()))
		}
		switch {
		case len(inside) == 0:
			to = end
		case n == 0:
			to = int(inside[0].to[axis].start)
		}
		slabStart, slabShape := slices.Clone(start), slices.Clone(shape)
		slabStart[axis], slabShape[axis] = from, to-from
		if err := v.cut(slabStart, slabShape, axis+1, inside[:n]); err != nil {
			return err
		}
		from, inside = to, inside[n:]
	}
	return nil
}

// open returns a box of the dataset: the fill value, a view of one source, or a weave of some.
func (v *virtual) open(start, shape []int, inside []mapping) (_ *tensor.Tensor, err error) {
	w := weave{of: v.Dataset, fill: v.fill, start: start, shape: shape}
	for k := range shape {
		if w.fill, err = w.fill.Slice(k, start[k], start[k]+shape[k]); err != nil {
			return nil, err
		}
	}
	for _, m := range inside {
		source, err := v.selected(m)
		if err != nil {
			return nil, err
		}
		w.sources = append(w.sources, source)
		w.places = append(w.places, m.to)
	}
	switch {
	case len(inside) == 0:
		return w.fill, nil
	case len(inside) == 1 && w.sources[0].Len() == w.fill.Len():
		return w.sources[0].Reshape(shape...)
	case len(shape) == 0:
		return nil, w.errOverlap()
	}
	return tensor.ComputeBytes(v.Type.DType, shape, 1, w.startRead, append(slices.Clip(w.sources), w.fill)...)
}
