package matfile

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/engine/array"
)

// plan is the bytes of a variable, with gaps where tensors will be streamed.
type plan struct {
	name       string
	bytes      []byte
	gaps       []gap
	streamed   int64 // the size of the gaps together
	compressed int64 // the size of its zlib stream, once that is known
}

type gap struct {
	at    int
	array *array.Array
}

func (p *plan) size() int64 { return int64(len(p.bytes)) + p.streamed }

func appendTag(b []byte, typ elementType, size int64) []byte {
	return binary.LittleEndian.AppendUint64(b, uint64(size)<<32|uint64(typ))
}

func (p *plan) pad(size int64) { p.bytes = append(p.bytes, make([]byte, padding(size))...) }

// element adds data, in the small form if that fits: some readers need it for the width of names.
func (p *plan) element(typ elementType, data []byte) {
	size := int64(len(data))
	if size > 0 && size <= 4 {
		p.bytes = binary.LittleEndian.AppendUint32(p.bytes, uint32(size)<<16|uint32(typ))
		size += 4
	} else {
		p.bytes = appendTag(p.bytes, typ, size)
	}
	p.bytes = append(p.bytes, data...)
	p.pad(size)
}

func (p *plan) integers(typ elementType, values ...int) {
	data := make([]byte, 0, 16)
	for _, v := range values {
		data = binary.LittleEndian.AppendUint32(data, uint32(v))
	}
	p.element(typ, data)
}

// fits checks that the variable can take n more bytes, and reports whether building can go on.
func (b *builder) fits(n int64) bool {
	if n > math.MaxInt32-b.size() {
		b.Fail(fault.Shape("a variable in a MAT-file holds under 2 GiB, and this one needs %d bytes or more; "+
			"split it into several variables, or save it as .npz or .safetensors", b.size()+n))
	}
	return !b.Failed()
}

// numbers adds an element of a's numbers in row-major order, without reading them.
// It takes the results of the call that made a.
func (b *builder) numbers(a *array.Array, err error) {
	if b.Fail(err) || !b.fits(a.Size()) {
		return
	}
	b.bytes = appendTag(b.bytes, numberTypeOf(a.DType()).element, a.Size())
	b.stream(a)
	b.pad(a.Size())
}

func (p *plan) stream(a *array.Array) {
	p.gaps = append(p.gaps, gap{len(p.bytes), a})
	p.streamed += a.Size()
}

// matrix adds a matrix element whose contents body adds. After an error it does nothing.
func (b *builder) matrix(o header, body func()) {
	if b.Fail(checkDims(o.dims)) {
		return
	}
	b.bytes = appendTag(b.bytes, miMatrix, 0)
	sizeAt, start := len(b.bytes)-4, b.size()
	b.integers(miUint32, int(o.class)|o.flags, o.capacity)
	if o.class != mxOpaque {
		b.integers(miInt32, o.dims...)
	}
	b.element(miInt8, []byte(o.name))
	body()
	binary.LittleEndian.PutUint32(b.bytes[sizeAt:], uint32(b.size()-start))
	b.fits(0)
}

func checkDims(dims []int) error {
	if slices.ContainsFunc(dims, func(dim int) bool { return int64(dim) > math.MaxInt32 }) {
		return fault.Shape("a MAT-file cannot hold the shape %v: a dimension must be under 2^31, and a variable under 2 GiB; "+
			"split it, or save it as .npz or .safetensors", dims)
	}
	return nil
}
