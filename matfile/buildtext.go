package matfile

import (
	"cmp"
	"encoding/binary"
	"slices"
	"unicode/utf8"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/nested"
)

func (b *builder) string(name, s string) {
	if !utf8.ValidString(s) {
		b.Fail(fault.Type("a MAT-file cannot hold %s, which is not UTF-8; save it as a []byte", nested.Describe(s)))
	}
	points := []rune(s)
	b.char(name, []int{min(1, len(points)), len(points)}, points)
}

// charMatrix writes the strings of a char array as they were stored, and reports whether it could.
// A file's header says which axis the strings run along, so with three or more axes all must agree.
func (b *builder) charMatrix(name string, note shapeNote, items []any) bool {
	axis := 1
	if note.kind == scipyKind {
		axis = len(note.dims)
	}
	dims, points, ok := charMatrixOf(note.dims, axis, items)
	if !ok {
		return false
	}
	if len(dims) > 2 {
		b.charKind = cmp.Or(b.charKind, note.kind)
		if b.charKind != note.kind {
			return false
		}
	}
	b.char(name, dims, points)
	return true
}

// charMatrixOf is the inverse of decoder.strings, if the items are strings of one length.
func charMatrixOf(g grid, axis int, items []any) (dims []int, points []rune, ok bool) {
	rows := make([][]rune, len(items))
	for i, item := range items {
		s, ok := item.(string)
		rows[i] = []rune(s)
		if !ok || s == "" || !utf8.ValidString(s) || len(rows[i]) != len(rows[0]) {
			return nil, nil, false
		}
	}
	if len(rows) == 0 {
		return nil, nil, false
	}
	for page := range slices.Chunk(rows, int(countOf(g[:axis]))) {
		for column := range rows[0] {
			for _, row := range page {
				points = append(points, row[column])
			}
		}
	}
	return slices.Insert(slices.Clone(g), axis, len(rows[0])), points, true
}

// char picks the narrowest encoding with one unit for each character, since
// readers disagree on whether dimensions count units or characters.
func (b *builder) char(name string, dims []int, points []rune) {
	typ, size := miUTF8, 1
	for _, p := range points {
		if p > 0xffff {
			typ, size = miUTF32, 4
		} else if p >= utf8.RuneSelf && size == 1 {
			typ, size = miUTF16, 2
		}
	}
	if !b.fits(int64(len(points)) * int64(size)) {
		return
	}
	data := make([]byte, 0, len(points)*size+3)
	for _, p := range points {
		data = binary.LittleEndian.AppendUint32(data, uint32(p))[:len(data)+size]
	}
	b.matrix(header{name: name, class: mxChar, dims: dims}, func() { b.element(typ, data) })
}
