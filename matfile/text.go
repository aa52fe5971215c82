package matfile

import (
	"bytes"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/saturate"
)

// characters is the contents of a char array, in column-major order.
type characters struct {
	units  []rune // code points or UTF-16 units
	narrow bool   // the units are bytes instead
}

func (r *reader) char(h header, depth int) (any, error) {
	e, err := r.next()
	if err != nil || h.count == 0 {
		return "", err
	}
	b, err := r.bytes(e.offset, e.size)
	if err != nil {
		return nil, err
	}
	if e.size == 0 { // MATLAB leaves out text that is all blank
		if err := r.reserveUnbacked(saturate.Mul(h.count, bytesPerBlank)); err != nil {
			return nil, err
		}
		e.typ = miUTF8
		b = bytes.Repeat([]byte{' '}, int(h.count))
	}
	if err := r.scope.Reserve(saturate.Mul(int64(len(b)), bytesPerUnit)); err != nil {
		return nil, err
	}
	c, err := r.characters(e.typ, b, h.count)
	if err != nil {
		return nil, err
	}
	if int64(len(c.units)) < h.count {
		return nil, fault.Damaged("a char array of shape %v has only %d characters", h.dims, len(c.units))
	}
	return r.strings(c, h.dims, depth)
}

// The memory needed to decode one stored byte of text, and one omitted blank,
// which at worst is a row of its own.
const (
	bytesPerUnit  = 6
	bytesPerBlank = 64
)

// characters decodes b so as to get count units. Writers differ in what their
// dimensions count: MATLAB UTF-16 units, SciPy code points, and Octave bytes.
func (r *reader) characters(typ elementType, b []byte, count int64) (characters, error) {
	var c characters
	switch typ {
	case miUTF8, miUint8, miInt8:
		c.narrow = typ != miUTF8 || int64(len(b)) == count
		if c.narrow {
			c.units = unitsOf(b, 1, func(b []byte) rune { return rune(b[0]) })
			break
		}
		c.units = bytes.Runes(b)
		if int64(len(c.units)) < count {
			c.units = splitPairs(c.units)
		}
	case miUTF16, miUint16, miInt16:
		c.units = unitsOf(b, 2, func(b []byte) rune { return rune(r.uint16(b)) })
		if int64(len(c.units)) > count {
			c.units = joinPairs(c.units)
		}
		if typ == miUint16 && r.linux && r.compressed == 0 {
			unpackUTF8(c.units)
		}
	case miUTF32, miUint32, miInt32:
		c.units = unitsOf(b, 4, func(b []byte) rune { return rune(r.uint32(b)) })
		if int64(len(c.units)) < count {
			c.units = splitPairs(c.units)
		}
	default:
		return c, fault.Damaged("expected text, found an element of type %d", typ)
	}
	return c, nil
}

func unitsOf(b []byte, size int, unit func([]byte) rune) []rune {
	units := make([]rune, len(b)/size)
	for i := range units {
		units[i] = unit(b[i*size:])
	}
	return units
}

// splitPairs turns code points into UTF-16 units.
func splitPairs(points []rune) []rune {
	units := make([]rune, 0, len(points))
	for _, p := range points {
		if high, low := utf16.EncodeRune(p); high != utf8.RuneError {
			units = append(units, high, low)
		} else {
			units = append(units, p)
		}
	}
	return units
}

// joinPairs turns surrogate pairs into code points, in place.
func joinPairs(units []rune) []rune {
	points := units[:0]
	for i := 0; i < len(units); i++ {
		p := units[i]
		if utf16.IsSurrogate(p) && i+1 < len(units) {
			if pair := utf16.DecodeRune(p, units[i+1]); pair != utf8.RuneError {
				p = pair
				i++
			}
		}
		points = append(points, p)
	}
	return points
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
	return string(unitsOf(b, 1, func(b []byte) rune { return rune(b[0]) }))
}

// text returns the string of one row, which it may overwrite. As in SciPy, NULs at the end are padding.
func (c characters) text(row []rune) string {
	if !c.narrow {
		return strings.TrimRight(string(joinPairs(row)), "\x00")
	}
	b := make([]byte, len(row))
	for i, unit := range row {
		b[i] = byte(unit)
	}
	return narrowText(bytes.TrimRight(b, "\x00"))
}

// strings returns the string of a single row, or a list of the rows. The array is not empty.
func (d *decoder) strings(c characters, dims []int, depth int) (any, error) {
	if len(dims) == 1 {
		dims = []int{1, dims[0]}
	}
	height, width := dims[0], dims[1]
	g := grid(slices.Concat(dims[:1], dims[2:]))
	count := countOf(g)
	if count == 1 {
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
	return d.list(items, shapeNote{kind: charKind, dims: g})
}
