package hdf5file

import (
	"cmp"
	"slices"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/tensor"
)

// weave is a box of a virtual dataset in which the elements of its sources, and the fill value, alternate.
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
			if !w.scatter(dst, taken, first, place, from, elements) {
				return w.errOverlap()
			}
		}
		return nil
	}, err
}

// scatter puts h's elements, from number next on, into dst, which starts at the box's element first.
// It marks their places in taken, and reports whether all were free.
func (w weave) scatter(dst []byte, taken []bool, first int64, h hyperslab, next int64, elements []byte) bool {
	size, row := int64(len(dst)/len(taken)), h[len(h)-1]
	for end := next + int64(len(elements))/size; next < end; {
		at := w.locate(h, next) - first
		rowEnd := min(end, next+row.len()-next%row.len())
		for run := row.block - next%row.block; next < rowEnd; run = row.block {
			run = min(run, rowEnd-next)
			for i := at; i < at+run; i++ {
				if taken[i] {
					return false
				}
				taken[i] = true
			}
			elements = elements[copy(dst[at*size:], elements[:run*size]):]
			next += run
			at += run + row.stride - row.block
		}
	}
	return true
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
			break
		}
	}
	return count
}

// locate returns where in the box the element of h is that follows i others.
func (w weave) locate(h hyperslab, i int64) (at int64) {
	stride := int64(1)
	for k, s := range slices.Backward(h) {
		at += (s.at(i%s.len()) - int64(w.start[k])) * stride
		i /= s.len()
		stride *= int64(w.shape[k])
	}
	return at
}
