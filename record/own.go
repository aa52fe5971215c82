package record

import (
	"cmp"
	"slices"

	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/engine/storage"
	"github.com/tensorio/tensorio/internal/tree/bridge"
)

// markShared notes that the fields and the tree now have the same tensors, so that a
// later load into those fields does not overwrite the tree.
func (p *planner) markShared() {
	for _, h := range p.tensors {
		if s := h.array.Storage(); s != nil && h.node.Tensors > 0 {
			s.Share()
		}
	}
}

// planOwnership prepares to bring into memory each tensor that the caller will
// get. It returns those whose storages are to be read whole, and adds fills for
// the others, which adopt puts in their places afterwards.
func (p *planner) planOwnership() (whole []*array.Array, adopt func()) {
	whole = p.owned.ArraysOf(p.kept)
	pinned := make(map[*storage.Storage]bool, len(whole))
	for _, a := range whole {
		pinned[a.Storage()] = true
	}
	apart := map[*array.Array]*fill{}
	for _, group := range groupByStorage(p.tensors) {
		if pinned[group[0].Storage()] {
			group[0].Storage().Share() // with a tree that another field takes
		}
		separate := !pinned[group[0].Storage()] && arePieces(group)
		for _, a := range group {
			plain := a.Sparse() == nil && a.Quantization() == nil && !a.DType().IsBlock()
			if plain && (separate || p.isComputed(a)) {
				apart[a] = nil
			} else {
				whole = append(whole, a)
			}
		}
	}
	owners := map[*fill]int{}
	for _, h := range p.tensors {
		if f, ok := apart[h.array]; ok && f == nil {
			apart[h.array] = &fill{array: h.array, node: h.node, at: h.at}
			p.fills = append(p.fills, apart[h.array])
		}
		owners[apart[h.array]]++
		if h.array.Storage() == nil { // it cannot be read, which Finish reports
			whole = append(whole, h.array)
		}
	}
	return whole, func() {
		for _, f := range apart {
			f.array = f.result(p.scope)
			if owners[f] > 1 {
				f.array.Storage().Share()
			}
		}
		for _, h := range p.tensors {
			if f := apart[h.array]; f != nil {
				h.array = f.array
			}
		}
	}
}

// isComputed reports whether a's elements are not those of a storage that others could share.
func (p *planner) isComputed(a *array.Array) bool {
	return a.Storage().IsComputed() || a.DType() == p.castFloats && !a.AsStored()
}

// arePieces reports whether views of one storage share no byte and leave some
// of it out, so that reading each by itself loses nothing and saves memory.
func arePieces(views []*array.Array) bool {
	start := func(a *array.Array) int64 {
		from, _ := a.Span()
		return from
	}
	var end, size int64
	for _, a := range slices.SortedFunc(slices.Values(views), func(a, b *array.Array) int { return cmp.Compare(start(a), start(b)) }) {
		from, to := a.Span()
		if from < end || a.Size() > to-from {
			return false
		}
		end = max(end, to)
		size += a.Size()
	}
	return size < views[0].Storage().Size()
}

func mayHoldTensors(tree any) bool {
	arrays, opaque := bridge.Reachable([]any{tree})
	return opaque || len(arrays) > 0
}
