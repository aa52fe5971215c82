package matfile

import (
	"bytes"
	"math"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/tensorio/tensorio/internal/core/budget"
	"github.com/tensorio/tensorio/internal/core/saturate"
)

// characters is the contents of a char array, in column-major order.
type characters struct {
	units  []rune // code points or UTF-16 units
	narrow bool   // the units are bytes instead
}

func (r *reader) char(h header, depth int) any {
	e := r.next()
	count := countOf(h.dims)
	if count == 0 {
		return ""
	}
	b := r.bytes(e.offset, e.size)
	if e.size == 0 && !r.Fail(r.reserveUnbacked(saturate.Mul(count, budget.Value))) { // MATLAB leaves out text that is all blank
		e.typ = miUTF8
		b = bytes.Repeat([]byte{' '}, int(count))
	}
	if r.Fail(r.scope.Reserve(saturate.Mul(int64(len(b)), budget.TextByte))) {
		return nil
	}
	c := r.characters(e.typ, b, count)
	if int64(len(c.units)) < count {
		r.damaged("a char array of shape %v has only %d characters", h.dims, len(c.units))
		return nil
	}
	dims, axis, kind := matrixShape(h.dims), 1, charKind
	if r.scipy && len(dims) > 2 {
		axis, kind = len(dims)-1, scipyKind
	}
	v, err := r.strings(c, dims, axis, kind, depth)
	r.Fail(err)
	return v
}

// characters decodes b so as to get count units. Writers differ in what their
// dimensions count: MATLAB UTF-16 units, SciPy code points, and Octave bytes.
func (r *reader) characters(typ elementType, b []byte, count int64) (c characters) {
	switch {
	case typ == miUint8 || typ == miInt8 || typ == miUTF8 && int64(len(b)) == count:
		return characters{units: convert[rune](b), narrow: true}
	case typ == miUTF16 || typ == miUint16 || typ == miInt16:
		units := unitsOf(b, 2, r.Uint16)
		c.units = convert[rune](units)
		if int64(len(units)) > count {
			c.units = utf16.Decode(units)
		}
		if typ == miUint16 && r.linux && r.compressed == 0 {
			unpackUTF8(c.units)
		}
		return c
	case typ == miUTF8:
		c.units = bytes.Runes(b)
	case typ == miUTF32 || typ == miUint32 || typ == miInt32:
		c.units = convert[rune](unitsOf(b, 4, r.Uint32))
	default:
		r.damaged("expected text, found an element of type %d", typ)
	}
	if int64(len(c.units)) < count {
		c.units = convert[rune](utf16.Encode(c.units))
	}
	return c
}

func unitsOf[T any](b []byte, size int, unit func([]byte) T) []T {
	units := make([]T, len(b)/size)
	for i := range units {
		units[i] = unit(b[i*size:])
	}
	return units
}

func convert[To, From byte | uint16 | uint32 | rune](units []From) []To {
	converted := make([]To, len(units))
	for i, unit := range units {
		converted[i] = To(unit)
	}
	return converted
}

// unpackUTF8 repairs files from MATLAB's save -v6 on Linux, which puts both bytes
// of a character's UTF-8 in one 16-bit unit; v6_string.mat in MAT.jl's tests is
// one. It changes nothing unless every unit has that form.
func unpackUTF8(units []rune) {
	unpack := func(unit rune) rune {
		if unit < utf8.RuneSelf {
			return unit
		}
		if p, size := utf8.DecodeRune([]byte{byte(unit >> 8), byte(unit)}); size == 2 && unit <= 0xffff {
			return p
		}
		return utf8.RuneError
	}
	if slices.ContainsFunc(units, func(unit rune) bool { return unpack(unit) == utf8.RuneError }) {
		return
	}
	for i, unit := range units {
		units[i] = unpack(unit)
	}
}

// narrowText decodes 8-bit text, whose encoding no file states. GNU Octave writes
// UTF-8. SciPy writes Latin-1, in names and in the text of version 4.
func narrowText(b []byte) string {
	if utf8.Valid(b) {
		return string(b)
	}
	return string(convert[rune](b))
}

// text returns the string of one row. As in SciPy, NULs at the end are padding.
func (c characters) text(row []rune) string {
	if c.narrow {
		return narrowText(bytes.TrimRight(convert[byte](row), "\x00"))
	}
	if slices.ContainsFunc(row, utf16.IsSurrogate) && slices.Max(row) <= math.MaxUint16 {
		row = utf16.Decode(convert[uint16](row))
	}
	return strings.TrimRight(string(row), "\x00")
}

// strings returns a list, of the given kind, of the strings that run along an axis.
// A char array that has only one gives that string. The array is not empty.
func (d *decoder) strings(c characters, dims []int, axis int, kind string, depth int) (any, error) {
	height, width := int(countOf(dims[:axis])), dims[axis]
	g := grid(slices.Concat(dims[:axis], dims[axis+1:]))
	count := countOf(g)
	if count == 1 && kind != cellKind {
		return c.text(c.units[:width]), nil
	}
	if err := d.scope.Limits.CheckDepth(depth + g.levels()); err != nil {
		return nil, err
	}
	if err := d.scope.CountValues(count); err != nil {
		return nil, err
	}
	items := make([]any, count)
	row := make([]rune, width)
	for i := range items {
		page := c.units[i/height*height*width:]
		for column := range row {
			row[column] = page[column*height+i%height]
		}
		items[i] = c.text(row)
	}
	return d.list(items, shapeNote{kind: kind, dims: g})
}
