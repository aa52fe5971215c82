package matfile

import (
	"bytes"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/saturate"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/tensor"
)

// header is how every matrix element starts.
type header struct {
	class            class
	logical, complex bool
	dims             []int
	count            int64 // of elements; saturates at the largest int64
	name             string
}

// matrix reads a value that lies inside depth containers. Like SciPy it
// continues from where the contents end, because some writers get the tag's size wrong.
func (r *reader) matrix(depth int) (any, error) {
	r.matrices++
	if r.matrices%1024 == 0 {
		if err := r.scope.Canceled(); err != nil {
			return nil, err
		}
	}
	e, err := r.tag()
	switch {
	case err != nil:
		return nil, err
	case e.typ != miMatrix || e.offset != r.at:
		return nil, fault.Damaged("expected a matrix, found an element of type %d", e.typ)
	case e.size == 0:
		return r.unassigned()
	}
	return r.matrixBody(e.offset+e.size, depth)
}

// unassigned returns the [] of a cell or a field that was never given a value.
func (r *reader) unassigned() (any, error) {
	if r.blank == nil {
		blank, err := r.keep(array.Wrap(nil, dtype.Float64, dtype.Native, []int{0, 0}))
		if err != nil {
			return nil, err
		}
		r.blank = blank.(*tensor.Tensor)
	}
	return r.blank, nil
}

// matrixBody reads what follows a matrix's tag, which says that it stops at end.
func (r *reader) matrixBody(end int64, depth int) (any, error) {
	h, err := r.header()
	if err != nil {
		return nil, err
	}
	if depth == 1 {
		r.name = h.name
	}
	if h.class == mxUint8 && h.logical && r.isOctaveSparse(end) {
		h.class = mxSparse
	}
	numeric := h.class.dtype() != ""
	if !numeric || h.complex {
		if err := r.inflate(); err != nil {
			return nil, err
		}
	}
	switch h.class {
	case mxCell:
		return r.cell(h, depth)
	case mxStruct:
		return r.structure(h, depth)
	case mxObject:
		return r.object(h, depth)
	case mxFunction:
		return r.function(depth)
	case mxOpaque:
		return r.opaque(depth)
	case mxChar:
		text, err := r.char(h, depth)
		if end-r.at == 4 {
			r.overstated += 4
		}
		return text, err
	case mxSparse:
		return r.keep(r.sparse(h))
	}
	if !numeric {
		return nil, fault.Damaged("a matrix has the unknown class %d", h.class)
	}
	return r.keep(r.dense(h))
}

// isOctaveSparse detects a sparse logical matrix from Octave, which gives it the class of a dense one.
func (r *reader) isOctaveSparse(end int64) bool {
	start := r.at
	e, err := r.next() // the next read reports any error
	more := r.at+2*tagSize <= end
	r.at = start
	return err == nil && e.typ == miInt32 && more
}

func (r *reader) header() (h header, err error) {
	b, err := r.field("a matrix's flags", miUint32, miInt32)
	if err != nil {
		return h, err
	}
	if len(b) != 8 {
		return h, fault.Damaged("expected 8 bytes of flags, found %d", len(b))
	}
	flags := r.uint32(b)
	h = header{class: class(flags), logical: flags&flagLogical != 0, complex: flags&flagComplex != 0}
	if h.class != mxOpaque {
		h.dims, err = r.dimensions()
		if err != nil {
			return h, err
		}
	}
	h.count = countOf(h.dims)
	h.name, err = r.identifier()
	return h, err
}

func (r *reader) dimensions() ([]int, error) {
	b, err := r.field("a matrix's dimensions", miInt32, miUint32)
	if err != nil {
		return nil, err
	}
	if len(b) == 0 || len(b)%4 != 0 {
		return nil, fault.Damaged("a matrix has %d bytes of dimensions, which take 4 each", len(b))
	}
	if err := r.scope.Limits.CheckRank(len(b) / 4); err != nil {
		return nil, err
	}
	dims := make([]int, len(b)/4)
	for i := range dims {
		dims[i], err = array.Dim(int64(int32(r.uint32(b[4*i:]))))
		if err != nil {
			return nil, err
		}
	}
	return dims, nil
}

func countOf(dims []int) int64 {
	count := int64(1)
	for _, dim := range dims {
		count = saturate.Mul(count, int64(dim))
	}
	return count
}

func (r *reader) identifier() (string, error) {
	b, err := r.field("a name", miInt8, miUint8, miUTF8)
	if err != nil {
		return "", err
	}
	return parseName(b)
}

// maxNameSize is far above MATLAB's own limit. Without one, hashing a field's
// name for each element of a struct array would take quadratic time.
const maxNameSize = 4096

// parseName returns the text of b up to its first NUL.
func parseName(b []byte) (string, error) {
	b, _, _ = bytes.Cut(b, []byte{0})
	if len(b) > maxNameSize {
		return "", fault.Damaged("a name has %d bytes; at most %d are possible", len(b), maxNameSize)
	}
	return narrowText(b), nil
}

// dtype returns the type of the matrix's elements in the tree.
func (h header) dtype() dtype.Type {
	switch {
	case h.complex && h.class == mxSingle:
		return dtype.Complex64
	case h.complex:
		return dtype.Complex128
	case h.logical:
		return dtype.Bool
	case h.class == mxSparse:
		return dtype.Float64
	}
	return h.class.dtype()
}

func (r *reader) dense(h header) (*array.Array, error) {
	return joinParts(h.dtype(), func() (*array.Array, error) {
		e, stored, err := r.numbers()
		if err != nil {
			return nil, err
		}
		if need := saturate.Mul(h.count, int64(stored.Size())); need != e.size {
			return nil, fault.Damaged("a matrix of shape %v has %d bytes of %s", h.dims, e.size, stored)
		}
		if stored == dtype.Uint8 && h.dtype() == dtype.Bool {
			stored = dtype.Bool
		}
		return r.view(e.offset, stored, h.dims)
	})
}

// joinParts makes an array of type t from the next part or, if t is complex, the next two.
func joinParts(t dtype.Type, next func() (*array.Array, error)) (*array.Array, error) {
	re, err := next()
	if err != nil {
		return nil, err
	}
	if t.Kind() != dtype.Complex {
		return re.Convert(t)
	}
	im, err := next()
	if err != nil {
		return nil, err
	}
	return array.Complex(t, re, im)
}

// numbers steps over an element of numbers, and returns the type that they are stored in.
func (r *reader) numbers() (element, dtype.Type, error) {
	e, err := r.next()
	stored := e.typ.dtype()
	if err == nil && stored == "" {
		err = fault.Damaged("expected numbers, found an element of type %d", e.typ)
	}
	return e, stored, err
}

// view returns, unread, the column-major array that starts at offset.
func (r *reader) view(offset int64, stored dtype.Type, dims []int) (*array.Array, error) {
	size := saturate.Mul(countOf(dims), int64(stored.Size()))
	if err := r.need(offset, size); err != nil {
		return nil, err
	}
	s, err := r.section(offset, size)
	if err != nil {
		return nil, err
	}
	return array.New(s, array.Layout{DType: stored, Order: r.order(), Shape: dims, Fortran: true})
}
