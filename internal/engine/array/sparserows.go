package array

import (
	"cmp"
	"sync"
	"sync/atomic"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/engine/mem"
	"github.com/tensorio/tensorio/internal/engine/storage"
)

// fewEntries is the size up to which a sparse matrix is read whole for any part of it.
const fewEntries = 1 << 16

// suitsRows reports whether g is a large CSR matrix whose parts can be read in slices. A slice of a deflated
// part inflates all that is before it, and slices do not verify the checksum that a read of the whole must.
func (g *geometry) suitsRows(whole bool) bool {
	needsAll := func(part *Array) bool {
		t := part.store.Traits()
		return t.Access == storage.Sequential || whole && t.Checksummed
	}
	return g.Layout == CSR && len(g.shape) == 2 && g.entries > fewEntries && !needsAll(g.Indices) && !needsAll(g.Values)
}

// rowDensifier is densifier for a CSR matrix, of which it reads only the rows that are asked for.
// Once that has cost twice the whole, as it does for very long rows or for a column, it reads the whole.
func (g *geometry) rowDensifier() (filler, error) {
	pointers, err := Elements[int64](g.Pointers, dtype.Int64)
	if err == nil {
		err = g.Indices.wrapErr(g.checkPointers(pointers))
	}
	if err != nil {
		return nil, err
	}
	const readCost = 1 << 8 // in entries
	var cost atomic.Int64
	whole := sync.OnceValues(g.densifier)
	width, size := int64(g.shape[1])*g.run, int64(g.Values.dtype.Size())
	return func(dst []byte, from int64) error {
		first, end := from/width, (from+int64(len(dst))/size+width-1)/width
		densifier := func() (filler, error) { return g.rows(pointers[first : end+1]) }
		if cost.Add(readCost+pointers[end]-pointers[first]) > 2*g.entries {
			densifier, first = whole, 0
		}
		fill, err := densifier()
		if err != nil {
			return err
		}
		return fill(dst, from-first*width)
	}, nil
}

// rows returns the densifier of the rows that have these pointers.
func (g *geometry) rows(pointers []int64) (filler, error) {
	from, to := int(pointers[0]), int(pointers[len(pointers)-1])
	shifted := make([]int64, len(pointers))
	for i, p := range pointers {
		shifted[i] = p - pointers[0]
	}
	part := *g
	part.shape, part.entries = []int{len(pointers) - 1, g.shape[1]}, int64(to-from)
	own, pointersErr := Wrap(mem.Bytes(shifted), dtype.Int64, dtype.Native, []int{len(shifted)})
	indices, indicesErr := g.Indices.Slice(0, from, to, 1)
	values, valuesErr := g.Values.Slice(0, from, to, 1)
	if err := cmp.Or(pointersErr, indicesErr, valuesErr); err != nil {
		return nil, err
	}
	part.Sparse = &Sparse{CSR, own, indices, values}
	return part.densifier()
}
