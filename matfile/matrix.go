package matfile

import (
	"bytes"
	"encoding/binary"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/saturate"
	"github.com/tensorio/tensorio/internal/engine/array"
)

// matrix reads a value that lies inside depth containers. Like SciPy it
// continues from where the contents end, because some writers get the tag's size wrong.
func (r *reader) matrix(depth int) any {
	r.matrices++
	r.Fail(r.scope.Poll(r.matrices))
	e := r.tag()
	switch {
	case e.typ != miMatrix || e.offset != r.at:
		r.damaged("expected a matrix, found an element of type %d", e.typ)
		return nil
	case e.size > 0:
		return r.matrixBody(e.offset+e.size, depth)
	case r.blank == nil:
		r.blank = r.keep(r.array(array.Wrap(nil, dtype.Float64, dtype.Native, []int{0, 0})))
	}
	return r.blank // the [] of a cell or a field that was never given a value
}

// matrixBody reads what follows a matrix's tag, which says that it stops at end.
func (r *reader) matrixBody(end int64, depth int) any {
	h := r.header()
	if r.Failed() {
		return nil
	}
	if depth == 1 {
		r.name = h.name
	}
	if h.class == mxUint8 && h.has(flagLogical) && r.isOctaveSparse(end) {
		h.class = mxSparse
	}
	numeric := h.class.dtype() != ""
	if (!numeric || h.has(flagComplex)) && r.Fail(r.inflate()) {
		return nil
	}
	switch h.class {
	case mxCell:
		return r.cell(h, depth)
	case mxStruct:
		return r.structure(h, depth)
	case mxObject: // of a class from before classdef: a struct with a class's name
		return newObject(r.identifier(), r.structure(h, depth))
	case mxFunction:
		return newInert(functionClass, r.contents(depth))
	case mxOpaque:
		return r.opaque(depth)
	case mxChar:
		text := r.char(h, depth)
		if end-r.at == 4 {
			r.overstated += 4
		}
		return text
	case mxSparse:
		return r.keep(r.sparse(h))
	}
	if !numeric {
		r.damaged("a matrix has the unknown class %d", h.class)
	}
	return r.keep(r.dense(h))
}

// isOctaveSparse detects a sparse logical matrix from Octave, which gives it the class of a dense one.
func (r *reader) isOctaveSparse(end int64) bool {
	start := r.at
	e := r.next()
	more := r.at+2*tagSize <= end
	r.at = start
	return e.typ == miInt32 && more
}

func (r *reader) header() header {
	b := r.field("a matrix's flags", miUint32, miInt32)
	if len(b) != 8 {
		r.damaged("expected 8 bytes of flags, found %d", len(b))
		return header{}
	}
	flags := r.Uint32(b)
	h := header{class: class(flags), flags: int(flags & (flagLogical | flagComplex))}
	if h.class != mxOpaque {
		h.dims = r.dimensions()
	}
	h.name = r.identifier()
	return h
}

func (r *reader) dimensions() []int {
	b := r.field("a matrix's dimensions", miInt32, miUint32)
	if len(b) == 0 || len(b)%4 != 0 {
		r.damaged("a matrix has %d bytes of dimensions, which take 4 each", len(b))
	}
	if r.Fail(r.scope.Limits.CheckRank(len(b) / 4)) {
		return nil
	}
	dims := make([]int, len(b)/4)
	for i := range dims {
		dim, err := array.Dim(int64(int32(r.Uint32(b[4*i:]))))
		if r.Fail(err) {
			return nil
		}
		dims[i] = dim
	}
	return dims
}

// countOf returns the number of elements, or the largest int64 if that overflows.
func countOf(dims []int) int64 {
	count := int64(1)
	for _, dim := range dims {
		count = saturate.Mul(count, int64(dim))
	}
	return count
}

func (r *reader) identifier() string { return r.parseName(r.field("a name", miInt8, miUint8, miUTF8)) }

// parseName returns the text of b up to its first NUL.
func (r *reader) parseName(b []byte) string {
	b, _, _ = bytes.Cut(b, []byte{0})
	if len(b) > maxNameSize {
		r.damaged("a name has %d bytes; at most %d are possible", len(b), maxNameSize)
		return ""
	}
	return narrowText(b)
}

// maxNameSize is far above MATLAB's own limit. Without one, hashing a field's
// name for each element of a struct array would take quadratic time.
const maxNameSize = 4096

// dtype returns the type of the matrix's elements in the tree.
func (h header) dtype() dtype.Type {
	switch {
	case h.has(flagComplex) && h.class == mxSingle:
		return dtype.Complex64
	case h.has(flagComplex):
		return dtype.Complex128
	case h.has(flagLogical):
		return dtype.Bool
	case h.class == mxSparse:
		return dtype.Float64
	}
	return h.class.dtype()
}

func (r *reader) dense(h header) *array.Array {
	return r.joinParts(h.dtype(), func() *array.Array {
		e, stored := r.numbers()
		if need := saturate.Mul(countOf(h.dims), int64(stored.Size())); need != e.size {
			r.damaged("a matrix of shape %v has %d bytes of %s", h.dims, e.size, stored)
		}
		if stored == dtype.Uint8 && h.dtype() == dtype.Bool {
			stored = dtype.Bool
		}
		return r.view(e.offset, stored, h.dims)
	})
}

// joinParts makes an array of type t from the next part or, if t is complex, the next two.
func (r *reader) joinParts(t dtype.Type, next func() *array.Array) *array.Array {
	re := next()
	if t.Kind() != dtype.Complex && !r.Failed() {
		return r.array(re.Convert(t))
	}
	if im := next(); !r.Failed() {
		return r.array(array.Complex(t, re, im))
	}
	return nil
}

// numbers steps over an element of numbers, and returns the type that they are stored in.
func (r *reader) numbers() (element, dtype.Type) {
	e := r.next()
	stored := e.typ.dtype()
	if stored == "" {
		r.damaged("expected numbers, found an element of type %d", e.typ)
		return e, dtype.Uint8 // callers divide by its size
	}
	return e, stored
}

// view returns, unread, the column-major array that starts at offset.
func (r *reader) view(offset int64, stored dtype.Type, dims []int) *array.Array {
	size := saturate.Mul(countOf(dims), int64(stored.Size()))
	if !r.need(offset, size) {
		return nil
	}
	s, err := r.section(offset, size)
	if r.Fail(err) {
		return nil
	}
	order := dtype.Order{Big: r.ByteOrder == binary.BigEndian}
	return r.array(array.New(s, array.Layout{DType: stored, Order: order, Shape: dims, Fortran: true}))
}
