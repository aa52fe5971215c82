package torch

import (
	"cmp"
	"io"
	"slices"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/saturate"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/engine/storage"
)

// Block is a storage to be written.
type Block struct {
	Key      string       // empty until the pickle refers to it
	elements *array.Array // are written in row-major order
	untyped  bool
}

// Size returns the number of bytes that WriteBlock writes.
func (b *Block) Size() int64 {
	perByte := int64(valuesPerByte(b.elements.DType()))
	shape := b.elements.Shape()
	if perByte == 1 || len(shape) == 0 || b.elements.Count() == 0 {
		return b.elements.Size()
	}
	// PyTorch sizes the storage as if each row were padded to a whole byte, but packs rows without gaps.
	row := int64(shape[len(shape)-1])
	return b.elements.Count() / row * ((row + perByte - 1) / perByte)
}

// Elements returns the array that WriteBlock streams.
func (b *Block) Elements() *array.Array { return b.elements }

// count returns the size in the units of the storage's class.
func (b *Block) count() int64 {
	if b.untyped {
		return b.Size()
	}
	return b.Size() / int64(b.elements.DType().Size())
}

// WriteBlock writes b's bytes.
func (w *Writer) WriteBlock(to io.Writer, b *Block) error {
	perByte := valuesPerByte(b.elements.DType())
	if perByte == 1 {
		return w.stream(to, b.elements)
	}
	p := &packer{w: to, perByte: perByte}
	if err := w.stream(p, b.elements); err != nil {
		return err
	}
	return p.finish(b.Size() - (b.elements.Count()+int64(perByte)-1)/int64(perByte))
}

// placement is where a tensor lies in a block, counting elements.
type placement struct {
	block   *Block
	offset  int64
	strides []int64 // nil for row-major
}

func newBlock(elements *array.Array) *Block {
	return &Block{elements: elements, untyped: classNames[elements.DType()] == ""}
}

// Plan decides which tensors of the first pass share a block. Tied ones always
// do. Views that overlap do if that takes no more bytes than writing each by
// itself, so a small slice never causes a large storage to be written.
func (w *Writer) Plan() error {
	type storageKey struct {
		store *storage.Storage
		dtype dtype.Type
	}
	byStorage := map[storageKey][]*array.Array{}
	for _, a := range w.seen {
		f := storageKey{a.Storage(), a.DType()}
		byStorage[f] = append(byStorage[f], a)
	}
	w.seen = nil
	w.places = map[*array.Array]placement{}
	for _, members := range byStorage {
		if err := w.planStorage(members); err != nil {
			return err
		}
	}
	return nil
}

// view is a set of tied arrays.
type view struct {
	arrays   []*array.Array
	from, to int64 // in the storage
}

func (w *Writer) planStorage(members []*array.Array) error {
	var views []view
	index := map[array.Identity]int{}
	for _, a := range members {
		if len(members) > 1 {
			id := a.Identity()
			if i, tied := index[id]; tied {
				views[i].arrays = append(views[i].arrays, a)
				continue
			}
			index[id] = len(views)
		}
		from, to := a.Span()
		views = append(views, view{[]*array.Array{a}, from, to})
	}
	views = slices.DeleteFunc(views, func(v view) bool {
		if !isStorageView(v.arrays[0]) {
			w.placeSeparately(v)
			return true
		}
		return false
	})
	slices.SortStableFunc(views, func(a, b view) int { return cmp.Compare(a.from, b.from) })
	for len(views) > 0 {
		n := 1
		to := views[0].to
		for ; n < len(views) && views[n].from <= to; n++ {
			to = max(to, views[n].to)
		}
		if err := w.planOverlapping(views[:n], views[0].from, to); err != nil {
			return err
		}
		views = views[n:]
	}
	return nil
}

// isStorageView reports whether PyTorch can describe a as a view of its storage.
func isStorageView(a *array.Array) bool {
	size := int64(a.DType().Size())
	from, _ := a.Span()
	return a.AsStored() && a.Count() > 0 && valuesPerByte(a.DType()) == 1 && a.Order().Fields == nil && from%size == 0 &&
		!slices.ContainsFunc(a.Strides(), func(stride int64) bool { return stride%size != 0 })
}

func (w *Writer) placeSeparately(v view) {
	p := w.ownBlock(v.arrays[0])
	for _, a := range v.arrays {
		w.places[a] = p
	}
}

// ownBlock gives a a block of its own. It keeps a layout that a came with, such as
// channels-last, since fused optimizers assume that their state has the parameter's.
func (w *Writer) ownBlock(a *array.Array) placement {
	if CameFrom(a, w.checkpoint) && valuesPerByte(a.DType()) == 1 {
		if axes := a.Origin().(*origin).axes; axes != nil {
			if stored, err := a.Permute(axes); err == nil {
				strides := make([]int64, len(axes))
				for i, stride := range rowMajor(stored.Shape()) {
					strides[axes[i]] = stride
				}
				return placement{block: newBlock(stored), strides: strides}
			}
		}
	}
	return placement{block: newBlock(a)}
}

// strideOrder returns a's axes from the longest stride to the shortest, or nil if there is no such layout to keep.
func strideOrder(a *array.Array) []int {
	if len(a.Shape()) < 2 || a.Contiguous() || slices.Contains(a.Strides(), 0) {
		return nil
	}
	axes := make([]int, len(a.Shape()))
	strides := a.Strides()
	for i := range axes {
		axes[i] = i
	}
	slices.SortStableFunc(axes, func(i, j int) int { return cmp.Compare(strides[j], strides[i]) })
	return axes
}

// planOverlapping places overlapping views, which together span the bytes between from and to.
func (w *Writer) planOverlapping(views []view, from, to int64) error {
	separateSize := int64(0)
	first := views[0].arrays[0]
	sameOrder := true
	for _, v := range views {
		separateSize = saturate.Add(separateSize, v.arrays[0].Size())
		sameOrder = sameOrder && v.arrays[0].Order().Big == first.Order().Big
	}
	if to-from > separateSize || to-from == separateSize && len(views) == 1 || !sameOrder {
		for _, v := range views {
			w.placeSeparately(v)
		}
		return nil
	}
	span, err := first.Flat(from, to)
	if err != nil {
		return err
	}
	block := newBlock(span)
	size := int64(span.DType().Size())
	for _, v := range views {
		strides := rowMajor(v.arrays[0].Shape())
		for axis, stride := range v.arrays[0].Strides() {
			if v.arrays[0].Shape()[axis] > 1 {
				strides[axis] = stride / size
			}
		}
		for _, a := range v.arrays {
			w.places[a] = placement{block, (v.from - from) / size, strides}
		}
	}
	return nil
}

func rowMajor(shape []int) []int64 {
	strides := make([]int64, len(shape))
	stride := int64(1)
	for axis, dim := range slices.Backward(shape) {
		strides[axis] = stride
		stride *= int64(max(dim, 1))
	}
	return strides
}
