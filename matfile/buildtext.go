package matfile

import (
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

// charMatrixOf is the inverse of reader.strings, if the items are strings of one length.
func charMatrixOf(g grid, items []any) (dims []int, points []rune, ok bool) {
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
	for page := range slices.Chunk(rows, g[0]) {
		for column := range rows[0] {
			for _, row := range page {
				points = append(points, row[column])
			}
		}
	}
	return slices.Insert(slices.Clone(g), 1, len(rows[0])), points, true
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
