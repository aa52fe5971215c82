package array

import (
	"fmt"
	"slices"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/ggml"
	"github.com/tensorio/tensorio/internal/engine/mem"
	"github.com/tensorio/tensorio/internal/engine/storage"
)

// An array of a block dtype views a derived storage of float32, which decodes
// the blocks that a read touches. So it is sliced and permuted like any other,
// and converting it to float32 only changes its dtype. Reading it without
// converting it gives the bytes of its Blocks.

const floatSize = 4

func checkWholeRows(t dtype.Type, shape []int) error {
	elements, _ := t.Block()
	if len(shape) == 0 || shape[len(shape)-1]%elements != 0 {
		return fault.Shape("the last axis of the shape %v is not a multiple of %d, the elements in a block of %s", shape, elements, t)
	}
	return nil
}

func (l Layout) checkBlocks() error {
	if l.Strides != nil || l.Fortran {
		return fault.Type("blocks of %s are stored in row-major order, with no strides", l.DType)
	}
	return checkWholeRows(l.DType, l.Shape)
}

// inBytes converts the last axis of a shape or an index from elements to bytes. It must be whole blocks.
func inBytes(t dtype.Type, shape []int) ([]int, error) {
	shape = slices.Clone(shape)
	last := len(shape) - 1
	var err error
	shape[last], err = Dim(t.SizeOf(int64(shape[last])))
	return shape, err
}

// newOfBlocks is New for a block dtype. Blocks are little-endian on every machine.
func newOfBlocks(s *storage.Storage, l Layout) (*Array, error) {
	if err := l.checkBlocks(); err != nil {
		return nil, err
	}
	shape, err := inBytes(l.DType, l.Shape)
	if err != nil {
		return nil, err
	}
	blocks, err := New(s, Layout{DType: dtype.Uint8, Shape: shape, Offset: l.Offset})
	if err != nil {
		return nil, err
	}
	return fromBlocks(blocks, l.DType, l.Shape), nil
}

// fromBlocks returns the array that decodes blocks, which must be contiguous and match the shape.
func fromBlocks(blocks *Array, t dtype.Type, shape []int) *Array {
	elements, bytes := t.Block()
	start := func(p *Pass) (filler, error) {
		in := p.open(blocks, dtype.Native)
		return func(dst []byte, from int64) error {
			return in.with(from*int64(bytes), int64(len(dst)/floatSize/elements*bytes), func(src []byte) error {
				ggml.Decode(t, dst, src)
				return nil
			})
		}, nil
	}
	a := derive(dtype.Float32, dtype.Native, shape, &derived{
		size: elements * floatSize, inputs: []*Array{blocks}, start: start, blockBytes: int64(bytes),
	})
	a.dtype = t
	return a
}

// storedBlocks returns all the blocks that a's storage decodes, or nil.
func (a *Array) storedBlocks() *Array {
	if d, ok := a.store.Backing().(*derived); ok && d.blockBytes > 0 {
		return d.inputs[0]
	}
	return nil
}

// UnknownType returns nil, unless a's dtype is unknown. The error then names the type in the file.
func (a *Array) UnknownType() error {
	if a.dtype != dtype.Unknown {
		return nil
	}
	return a.err
}

// decoded returns an array of a block dtype as float32.
func (a *Array) decoded() *Array {
	v := a.clone()
	v.dtype, v.stored = dtype.Float32, dtype.Float32
	return v
}

// Blocks returns the stored bytes of an array of a block dtype, with the last axis in bytes.
func (a *Array) Blocks() (*Array, error) {
	if err := a.Err(); err != nil {
		return nil, err
	}
	if !a.dtype.IsBlock() {
		return nil, fault.Type("a tensor of %s has no blocks", a.dtype)
	}
	elements, _ := a.dtype.Block()
	all := a.storedBlocks()
	splits := func(at int64) bool { return at%int64(elements*floatSize) != 0 }
	last := len(a.shape) - 1
	if all == nil || checkWholeRows(a.dtype, a.shape) != nil ||
		a.count > 0 && (a.strides[last] != floatSize || splits(a.offset) || slices.ContainsFunc(a.strides[:last], splits)) {
		return nil, fault.Shape("this view of shape %v splits the blocks of %s, which are runs of %d elements along the last axis; "+
			"convert it to float32 first", a.shape, a.dtype, elements)
	}
	shape, err := inBytes(a.dtype, a.shape)
	if err != nil {
		return nil, err
	}
	strides := make([]int64, len(shape))
	for i, stride := range a.strides {
		strides[i] = a.dtype.SizeOf(stride / floatSize)
	}
	strides[last] = 1
	v := *all
	v.tracker = a.tracker
	return v.view(shape, strides, all.offset+a.dtype.SizeOf(a.offset/floatSize)), nil
}

// asRead returns the array to read for a: the bytes of its blocks if it has a block dtype, and otherwise a.
func (a *Array) asRead() (*Array, error) {
	if a.dtype.IsBlock() {
		return a.untracked().Blocks()
	}
	return a, nil
}

// repackedBlocks is repacked for a block dtype. Whole blocks stay blocks.
func (a *Array) repackedBlocks() *Array {
	if blocks, err := a.Blocks(); err == nil {
		return fromBlocks(blocks.repacked(), a.dtype, a.shape)
	}
	v := a.decoded().repacked()
	v.dtype = a.dtype
	return v
}

// joinBlocks is Join for a block dtype, once the pieces are checked. Whole blocks stay blocks.
func joinBlocks(t dtype.Type, shape []int, pieces []Piece, sc *scope.Scope) (*Array, error) {
	if stored, ok := blocksOfPieces(t, pieces); ok && checkWholeRows(t, shape) == nil {
		byteShape, err := inBytes(t, shape)
		if err != nil {
			return nil, err
		}
		blocks, err := Join(dtype.Uint8, byteShape, stored, sc)
		if err != nil {
			return nil, err
		}
		return fromBlocks(blocks, t, shape), nil
	}
	for i, p := range pieces {
		pieces[i].Array = p.Array.decoded()
	}
	a, err := Join(dtype.Float32, shape, pieces, sc)
	if err != nil {
		return nil, err
	}
	a.dtype = t
	return a, nil
}

func blocksOfPieces(t dtype.Type, pieces []Piece) ([]Piece, bool) {
	stored := make([]Piece, len(pieces))
	for i, p := range pieces {
		blocks, err := p.Array.Blocks()
		if err != nil {
			return nil, false
		}
		start, err := inBytes(t, p.Start)
		if err != nil {
			return nil, false
		}
		stored[i] = Piece{Start: start, Array: blocks}
	}
	return stored, true
}

// CheckQuantizable returns why floats cannot be converted to a block dtype, or nil.
func CheckQuantizable(t dtype.Type) error {
	if !ggml.CanQuantize(t) {
		return fault.Type("cannot quantize to %s, only to q4_0, q4_1, q5_0, q5_1 and q8_0; llama.cpp's llama-quantize makes the others", t)
	}
	return nil
}

// quantizeBlocks is Convert to a block dtype.
func (a *Array) quantizeBlocks(t dtype.Type) (*Array, error) {
	if err := CheckQuantizable(t); err != nil {
		return nil, err
	}
	if err := checkWholeRows(t, a.shape); err != nil {
		return nil, err
	}
	floats, err := a.Convert(dtype.Float32)
	if err != nil {
		return nil, err
	}
	shape, err := inBytes(t, a.shape)
	if err != nil {
		return nil, err
	}
	elements, bytes := t.Block()
	quantize := func(dst []byte, values []float32, first int64) error {
		if bad := ggml.Quantize(t, dst, values); bad >= 0 {
			return floats.wrapErr(misfitAt(a.shape, first+int64(bad), &misfit{value: fmt.Sprint(values[bad]), to: t}))
		}
		return nil
	}
	start := func(p *Pass) (filler, error) {
		in := p.open(floats, dtype.Native)
		each := in.bufferSize() / floatSize / elements * bytes
		return func(dst []byte, from int64) error {
			first := from * int64(elements)
			for part := range slices.Chunk(dst, each) {
				count := int64(len(part) / bytes * elements)
				if err := in.with(first, count, func(src []byte) error { return quantize(part, mem.As[float32](src), first) }); err != nil {
					return err
				}
				first += count
			}
			return nil
		}, nil
	}
	blocks := derive(dtype.Uint8, dtype.Native, shape, &derived{size: bytes, inputs: []*Array{floats}, start: start})
	return fromBlocks(blocks, t, a.shape), nil
}
