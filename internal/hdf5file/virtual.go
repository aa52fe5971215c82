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
	for i, m := range d.mappings {
		axes, _ := hyperslab(nil).in(d.Type.axes)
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
	}
	return tensor.ComputeBytes(v.Type.DType, shape, 1, w.startRead, append(slices.Clip(w.sources), w.fill)...)
}

// weave is a box in which the elements of its sources, and the fill value, alternate.
type weave struct {
	of           *Dataset
	start, shape []int
	fill         *tensor.Tensor
	sources      []*tensor.Tensor
	places       []hyperslab // of each source, in the whole dataset
}

func (w weave) startRead(p *tensor.Pass) (tensor.Fill[byte], error) {
	fill, err := tensor.BytesReader(p, w.fill)
	readers := make([]tensor.Fill[byte], len(w.sources))
	for i := 0; i < len(readers) && err == nil; i++ {
		readers[i], err = tensor.BytesReader(p, w.sources[i])
	}
	size := int64(w.fill.DType().Size())
	return func(dst []byte, first int64) error {
		if err := cmp.Or(p.CheckAlloc(2*int64(len(dst))), fill(dst, first)); err != nil {
			return err
		}
		taken := make([]bool, int64(len(dst))/size)
		var elements []byte
		for i, place := range w.places {
			// Both selections are in row-major order, so a range of the box is a range of the source.
			from, to := w.before(place, first), w.before(place, first+int64(len(taken)))
			if from == to {
				continue
			}
			elements = slices.Grow(elements[:0], int((to-from)*size))[:(to-from)*size]
			if err := readers[i](elements, from); err != nil {
				return err
			}
			for next := from; next < to; {
				at, run := w.locate(place, next)
				at, run = at-first, min(run, to-next)
				for j := range run {
					if taken[at+j] {
						return w.errOverlap()
					}
					taken[at+j] = true
				}
				copy(dst[at*size:], elements[(next-from)*size:][:run*size])
				next += run
			}
		}
		return nil
	}, err
}

func (w weave) errOverlap() error {
	return &codec.Error{File: w.of.file.src.Name(), Key: w.of.path, Offset: -1, Err: unsupported("it is a virtual dataset whose mappings overlap")}
}

// before returns how many of the box's first n elements are in h.
func (w weave) before(h hyperslab, n int64) (count int64) {
	inBox, selected := w.fill.Len(), h.len() // for one index along axis k
	for k, s := range h {
		inBox /= int64(w.shape[k])
		selected /= s.len()
		index := int64(w.start[k]) + n/inBox
		n %= inBox
		count += s.before(index) * selected
		if s.before(index+1) == s.before(index) {
			return count
		}
	}
	return count + n*selected // n is 0 unless the box has no axes
}

// locate returns where in the box the element of h is that follows i others, and how many from there on are neighbours.
func (w weave) locate(h hyperslab, i int64) (at, run int64) {
	run = 1
	stride := int64(1)
	for k, s := range slices.Backward(h) {
		along := i % s.len()
		i /= s.len()
		if k == len(h)-1 {
			run = s.block - along%s.block
		}
		at += (s.at(along) - int64(w.start[k])) * stride
		stride *= int64(w.shape[k])
	}
	return at, run
}
