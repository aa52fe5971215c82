package array

import (
	"cmp"
	"slices"

	"github.com/tensorio/tensorio/internal/core/budget"
	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/engine/kernel"
)

// SparseLayout is PyTorch's name for a layout, without "sparse_".
type SparseLayout string

// The layouts. Package tensor documents them.
const (
	COO SparseLayout = "coo"
	CSR SparseLayout = "csr"
	CSC SparseLayout = "csc"
	BSR SparseLayout = "bsr"
	BSC SparseLayout = "bsc"
)

// Sparse holds the parts of a sparse array, shaped as PyTorch shapes them.
type Sparse struct {
	Layout                    SparseLayout
	Pointers, Indices, Values *Array // Pointers is nil for COO
}

// Sparse returns a's parts, or nil. Reads of a give its dense form.
func (a *Array) Sparse() *Sparse { return a.sparse }

// Dense returns a without its sparse parts.
func (a *Array) Dense() *Array { return a.view(a.shape, slices.Clone(a.strides), a.offset) }

// NewSparse checks the parts' shapes now, and their indexes when they are read.
func NewSparse(s Sparse, shape []int) (*Array, error) {
	inputs := []*Array{s.Values, s.Indices}
	if s.Layout != COO {
		inputs = append(inputs, s.Pointers.Resolve())
	}
	for i, part := range inputs {
		if err := part.Broken(); err != nil {
			return nil, err
		}
		kind := part.dtype.Kind()
		if part.sparse != nil || !part.dtype.IsNumber() || i > 0 && kind != dtype.Signed && kind != dtype.Unsigned {
			return nil, fault.Type("a sparse tensor needs dense numbers as values and dense integers as indices, but got a part of %s", part.dtype)
		}
	}
	if _, err := Count(s.Values.dtype, shape); err != nil {
		return nil, err
	}
	g, ok := s.geometry(shape)
	if !ok {
		return nil, fault.Shape("indices of shape %v and values of shape %v do not fit a %s tensor of shape %v",
			s.Indices.shape, s.Values.shape, s.Layout, shape)
	}
	start := func(p *Pass) (filler, error) {
		during := g
		during.Sparse = g.under(p.Scope())
		if during.suitsRows(p.request.Whole) {
			return during.rowDensifier()
		}
		return during.densifier()
	}
	a := derive(s.Values.dtype, dtype.Native, shape, &derived{inputs: inputs, start: start})
	a.sparse = &s
	return a, nil
}

// geometry describes a sparse array's values as runs of elements that are contiguous in the dense form.
type geometry struct {
	*Sparse
	shape      []int // the lengths of the sparse axes
	run        int64 // elements in the trailing dense axes
	entries    int64 // stored entries in each batch
	blockShape [2]int64
}

func (s *Sparse) geometry(shape []int) (g geometry, ok bool) {
	g = geometry{Sparse: s, run: 1, blockShape: [2]int64{1, 1}}
	indices, values := s.Indices.shape, s.Values.shape
	var lead []int // what the values' shape must start with
	indexed := len(indices) + 1
	switch {
	case s.Layout == COO && len(indices) == 2:
		indexed, lead = indices[0], indices[1:]
	case (s.Layout == CSR || s.Layout == CSC) && len(indices) > 0:
		lead = indices
	case (s.Layout == BSR || s.Layout == BSC) && len(indices) > 0 && len(values) >= len(indices)+2:
		block := values[len(indices):][:2]
		lead, g.blockShape = slices.Concat(indices, block), [2]int64{int64(block[0]), int64(block[1])}
	default:
		return g, false
	}
	if indexed > len(shape) || !slices.Equal(values, slices.Concat(lead, shape[indexed:])) {
		return g, false
	}
	g.shape, g.entries = shape[:indexed], int64(indices[len(indices)-1])
	for _, dim := range shape[indexed:] {
		g.run *= int64(dim)
	}
	if s.Layout == COO {
		return g, true
	}
	for i, n := range g.blockShape {
		if n == 0 || int64(shape[indexed-2+i])%n != 0 {
			return g, false
		}
	}
	batch := shape[:indexed-2]
	major, _ := g.blocks()
	return g, slices.Equal(indices[:len(batch)], batch) && slices.Equal(s.Pointers.shape, append(slices.Clip(batch), int(major)+1))
}

func (g *geometry) byColumn() bool { return g.Layout == CSC || g.Layout == BSC }

// blocks returns how many blocks there are along the compressed axis and along the other.
func (g *geometry) blocks() (major, minor int64) {
	rows, columns := int64(g.shape[len(g.shape)-2])/g.blockShape[0], int64(g.shape[len(g.shape)-1])/g.blockShape[1]
	if g.byColumn() {
		return columns, rows
	}
	return rows, columns
}

// placement says where a run of the values lies in the dense form, counting in runs.
type placement struct{ dense, value int64 }

func (g *geometry) densifier() (filler, error) {
	if g.Values.count == 0 {
		return func(dst []byte, _ int64) error { clear(dst); return nil }, nil
	}
	if err := CheckAlloc(g.Values.count/g.run*budget.Coordinates, g.Values, g.Indices); err != nil {
		return nil, err
	}
	values, err := g.Values.Bytes(dtype.Native)
	if err != nil {
		return nil, err
	}
	places, err := g.placements()
	if err != nil {
		return nil, g.Indices.wrapErr(err)
	}
	slices.SortFunc(places, func(a, b placement) int { return cmp.Or(cmp.Compare(a.dense, b.dense), cmp.Compare(a.value, b.value)) })
	t := g.Values.dtype
	size := int64(t.Size())
	// PyTorch and SciPy add each value to a zero, which turns -0 into 0. Neither does so for 8-bit floats.
	adds := (t.Kind() == dtype.Float || t.Kind() == dtype.Complex) && size > 1
	return func(dst []byte, from int64) error {
		clear(dst)
		to := from + int64(len(dst))/size
		i, _ := slices.BinarySearchFunc(places, from/g.run, func(p placement, dense int64) int { return cmp.Compare(p.dense, dense) })
		for ; i < len(places) && places[i].dense*g.run < to; i++ {
			p := places[i]
			start, end := max(from, p.dense*g.run), min(to, (p.dense+1)*g.run)
			into, run := dst[(start-from)*size:(end-from)*size], values[(start+(p.value-p.dense)*g.run)*size:][:(end-start)*size]
			if adds || i > 0 && places[i-1].dense == p.dense {
				kernel.Add(into, run, t)
			} else {
				copy(into, run)
			}
		}
		return nil
	}, nil
}

func (g *geometry) placements() ([]placement, error) {
	indices, err := Elements[int64](g.Indices, dtype.Int64)
	if err != nil {
		return nil, err
	}
	places := make([]placement, g.Values.count/g.run)
	for i := range places {
		places[i].value = int64(i)
	}
	if g.Layout != COO {
		return places, g.placeCompressed(places, indices)
	}
	for axis, dim := range g.shape {
		for i, index := range indices[axis*len(places):][:len(places)] {
			if index < 0 || index >= int64(dim) {
				return nil, errSparseIndex(index, int64(dim))
			}
			places[i].dense = places[i].dense*int64(dim) + index
		}
	}
	return places, nil
}

func (g *geometry) placeCompressed(places []placement, indices []int64) error {
	pointers, err := Elements[int64](g.Pointers, dtype.Int64)
	if err != nil {
		return err
	}
	majors, minors := g.blocks()
	height, width := g.blockShape[0], g.blockShape[1]
	rows, columns := int64(g.shape[len(g.shape)-2]), int64(g.shape[len(g.shape)-1])
	for batch := int64(0); len(pointers) > 0; batch, pointers = batch+1, pointers[majors+1:] {
		if err := g.checkPointers(pointers[:majors+1]); err != nil {
			return err
		}
		for major := range majors {
			for entry := batch*g.entries + pointers[major]; entry < batch*g.entries+pointers[major+1]; entry++ {
				row, column := major, indices[entry]
				if column < 0 || column >= minors {
					return errSparseIndex(column, minors)
				}
				if g.byColumn() {
					row, column = column, row
				}
				for i := range height * width {
					places[entry*height*width+i].dense = (batch*rows+row*height+i/width)*columns + column*width + i%width
				}
			}
		}
	}
	return nil
}

func (g *geometry) checkPointers(pointers []int64) error {
	if pointers[0] != 0 || pointers[len(pointers)-1] != g.entries || !slices.IsSorted(pointers) {
		return fault.Damaged("the pointers of a sparse tensor must start at 0, never decrease, and end at its %d entries", g.entries)
	}
	return nil
}

func errSparseIndex(index, dim int64) error {
	return fault.Damaged("a sparse tensor has the index %d on an axis of length %d", index, dim)
}
