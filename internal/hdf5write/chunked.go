package hdf5write

import (
	"slices"

	"github.com/tensorio/tensorio/tensor"
)

// chunkBytes is the most in a chunk, unless one element has more. Four fit h5py's cache.
const chunkBytes = 256 << 10

// chunked is a dataset in chunks. Each is a run of the elements in row-major order, so they can be streamed:
// it spans the last axes whole, a part of one axis, and a single index of those before that.
type chunked struct {
	shape, chunkShape []int
	elementSize       int
	size              int   // of a chunk, in bytes
	run               int64 // the bytes at one index of the first axes; their last chunk is padded
	chunks            []chunk
}

type chunk struct{ address, size int64 }

func newChunked(t *tensor.Tensor) *chunked {
	c := &chunked{shape: t.Shape(), elementSize: t.DType().Size()}
	c.chunkShape = slices.Repeat([]int{1}, len(c.shape))
	c.size = c.elementSize
	for axis, n := range slices.Backward(c.shape) {
		parts := ceilDiv(n, max(1, chunkBytes/c.size))
		c.chunkShape[axis] = ceilDiv(n, parts)
		c.run = int64(c.size) * int64(n)
		c.size *= c.chunkShape[axis]
		if parts > 1 {
			break
		}
	}
	return c
}

func ceilDiv(a, b int) int { return (a-1)/b + 1 }

func (c *chunked) pipeline() []byte {
	const deflate, shuffle, optional, level = 1, 2, 1, 6
	b := put(put([]byte{2, 2}, 2, shuffle, optional, 1), 4, c.elementSize)
	return put(put(b, 2, deflate, optional, 1), 4, level)
}

func (c *chunked) layout(index int64) []byte {
	b := put([]byte{3, 2, byte(len(c.shape) + 1)}, 8, index)
	return put(put(b, 4, c.chunkShape...), 4, c.elementSize)
}

// key appends the key of a chunk: its size, and its first element. The key after the last chunk is just beyond that.
func (c *chunked) key(b []byte, number int) []byte {
	beyond := bit(number == len(c.chunks))
	number -= beyond
	b = put(b, 4, c.chunks[number].size*int64(1-beyond), 0)
	start := make([]int64, len(c.shape))
	for axis, n := range slices.Backward(c.chunkShape) {
		parts := ceilDiv(c.shape[axis], n)
		start[axis] = int64(number%parts+beyond) * int64(n)
		number /= parts
	}
	return put(put(b, 8, start...), 8, beyond*c.elementSize)
}

// chunkIndex writes a version 1 B-tree from its leaves up, and returns the address of its root.
func (w *writer) chunkIndex(c *chunked) int64 {
	const fanOut, prefix = 64, 24
	keySize := len(c.key(nil, 0))
	size := prefix + fanOut*8 + (fanOut+1)*keySize // HDF5 reads a node at its full size
	children := make([]int64, len(c.chunks))
	for i, stored := range c.chunks {
		children[i] = stored.address
	}
	for level, span := 0, 1; ; level, span = level+1, span*fanOut {
		var nodes []int64
		for first := 0; first < len(children); first += fanOut {
			end := min(first+fanOut, len(children))
			left, right := int64(undefined), int64(undefined)
			if first > 0 {
				left = w.offset - int64(size)
			}
			if end < len(children) {
				right = w.offset + int64(size)
			}
			b := put(put(append([]byte("TREE\x01"), byte(level)), 2, end-first), 8, left, right)
			for i := first; i < end; i++ {
				b = put(c.key(b, i*span), 8, children[i])
			}
			nodes = append(nodes, w.write(padded(c.key(b, min(end*span, len(c.chunks))), size)))
		}
		if len(nodes) == 1 {
			return nodes[0]
		}
		children = nodes
	}
}
