package matfile

import (
	"encoding/binary"
	"math"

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

// fits checks that the variable can take n more bytes.
func (p *plan) fits(n int64) error {
	if n > math.MaxInt32-p.size() {
		return fault.Shape("a variable in a MAT-file holds under 2 GiB, and this one needs %d bytes or more; "+
			"split it into several variables, or save it as .npz or .safetensors", p.size()+n)
	}
	return nil
}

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

// numbers adds an element of a's numbers in row-major order, without reading them.
func (p *plan) numbers(a *array.Array) error {
	if err := p.fits(a.Size()); err != nil {
		return err
	}
	p.bytes = appendTag(p.bytes, numberTypeOf(a.DType()).element, a.Size())
	p.gaps = append(p.gaps, gap{len(p.bytes), a})
	p.streamed += a.Size()
	p.pad(a.Size())
	return nil
}

// matrixHeader is the start of a matrix element, for writing.
type matrixHeader struct {
	name     string
	class    class
	flags    int
	capacity int // of a sparse matrix
	dims     []int
}

// matrix adds a matrix element whose contents body adds.
func (p *plan) matrix(o matrixHeader, body func() error) error {
	if err := checkDims(o.dims); err != nil {
		return err
	}
	p.bytes = appendTag(p.bytes, miMatrix, 0)
	sizeAt, start := len(p.bytes)-4, p.size()
	p.integers(miUint32, int(o.class)|o.flags, o.capacity)
	if o.class != mxOpaque {
		p.integers(miInt32, o.dims...)
	}
	p.element(miInt8, []byte(o.name))
	if err := body(); err != nil {
		return err
	}
	binary.LittleEndian.PutUint32(p.bytes[sizeAt:], uint32(p.size()-start))
	return p.fits(0)
}

func checkDims(dims []int) error {
	for _, dim := range dims {
		if int64(dim) > math.MaxInt32 {
			return fault.Shape("a MAT-file cannot hold the shape %v: a dimension must be under 2^31, and a variable under 2 GiB; "+
				"split it, or save it as .npz or .safetensors", dims)
		}
	}
	return nil
}
