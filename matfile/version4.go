package matfile

import (
	"encoding/binary"
	"math"
	"slices"
	"unicode"

	"github.com/tensorio/tensorio/internal/core/budget"
	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/engine/mem"
)

// A variable of version 4 starts with five integers. The first has a decimal
// digit each for the machine, a reserved zero, the precision and the form.
const (
	header4Size  = 20
	largestCode4 = 4052
)

var precisions4 = []dtype.Type{dtype.Float64, dtype.Float32, dtype.Int32, dtype.Int16, dtype.Uint16, dtype.Uint8}

const (
	numeric4 = iota
	text4
	sparse4
)

func (d *decoder) version4(head []byte) ([]*variable, error) {
	d.ByteOrder = binary.LittleEndian
	if len(head) >= 4 && d.Uint32(head) > largestCode4 {
		d.ByteOrder = binary.BigEndian
	}
	return d.scan(0, (*reader).variable4)
}

func (r *reader) variable4() {
	h, stored, form := r.header4()
	if r.Failed() {
		return
	}
	t := stored
	if h.has(flagComplex) && form != sparse4 {
		t = dtype.Complex128
	}
	a := r.joinParts(t, func() *array.Array {
		part := r.view(r.at, stored, h.dims)
		if part != nil {
			r.at += part.Size()
		}
		return part
	})
	switch {
	case r.Failed():
	case form == text4:
		r.value = r.text4(a)
	case form == sparse4:
		r.value = r.keep(r.array(r.sparse4(a)))
	default:
		r.value = r.keep(a)
	}
}

func (r *reader) header4() (h header, stored dtype.Type, form uint32) {
	b := r.bytes(r.at, header4Size)
	if b == nil {
		return h, "", 0
	}
	code, imaginary, nameSize := r.Uint32(b), r.Uint32(b[12:]), int64(r.Uint32(b[16:]))
	rows, columns := int(int32(r.Uint32(b[4:]))), int(int32(r.Uint32(b[8:])))
	machine, precision, form := code/1000, code/10%100, code%10
	switch {
	case code > largestCode4 || int(precision) >= len(precisions4) || form > sparse4 || imaginary > 1 || rows < 0 || columns < 0 || nameSize == 0:
		r.damaged("expected a MAT-file's header or a variable of version 4, found the bytes %x", b)
		return h, "", 0
	case machine > 1:
		r.Fail(fault.Unsupported("numbers in VAX and Cray formats are not supported"))
	}
	r.name = r.parseName(r.bytes(r.at+header4Size, nameSize))
	r.at += header4Size + nameSize
	if r.name == "" {
		r.damaged("a variable has no name")
	}
	return header{dims: []int{rows, columns}, flags: int(imaginary) * flagComplex}, precisions4[precision], form
}

// columnMajor reads all of a matrix, in the order of the file.
func (r *reader) columnMajor(a *array.Array) ([]float64, error) {
	if a.DType().Kind() == dtype.Complex {
		return nil, fault.Damaged("text has an imaginary part")
	}
	if err := r.scope.Reserve(a.Count() * budget.Item); err != nil { // the numbers, and the text or entries built from them
		return nil, err
	}
	a, err := reversed(a)
	if err != nil {
		return nil, err
	}
	return array.Elements[float64](a, dtype.Float64)
}

// within reports whether x is a whole number from least to most.
func within(x, least, most float64) bool { return x >= least && x <= most && x == math.Trunc(x) }

func (r *reader) text4(a *array.Array) any {
	codes, err := r.columnMajor(a)
	if r.Fail(err) || len(codes) == 0 {
		return ""
	}
	c := characters{units: make([]rune, len(codes)), narrow: true}
	for i, code := range codes {
		if !within(code, math.MinInt8, unicode.MaxRune) {
			r.damaged("text has the character code %v", code)
			return nil
		}
		c.units[i] = rune(code)
		if code < 0 {
			c.units[i] += 256 // from a writer whose chars are signed
		}
		c.narrow = c.narrow && code <= math.MaxUint8
	}
	v, err := r.strings(c, a.Shape(), 1, charKind, 1)
	r.Fail(err)
	return v
}

// sparse4 reads a table with columns for the row, the column, the value and
// perhaps its imaginary part. The last line has the dimensions instead.
func (r *reader) sparse4(table *array.Array) (*array.Array, error) {
	lines, width := table.Shape()[0], table.Shape()[1]
	if lines == 0 || width != 3 && width != 4 {
		return nil, fault.Damaged("a sparse matrix is stored as a table of shape %v", table.Shape())
	}
	numbers, err := r.columnMajor(table)
	if err != nil {
		return nil, err
	}
	columns := slices.Collect(slices.Chunk(numbers, lines))
	n := lines - 1
	height, breadth := columns[0][n], columns[1][n]
	if !within(height, 0, math.MaxInt32) || !within(breadth, 0, math.MaxInt32-1) {
		return nil, fault.Damaged("a sparse matrix cannot have the shape [%v %v]", height, breadth)
	}
	if err := r.reserveUnbacked(4 * int64(breadth)); err != nil {
		return nil, err
	}
	entries := make([]entry, n)
	values := make([]float64, 0, n*(width-2))
	for i := range entries {
		row, column := columns[0][i], columns[1][i]
		if !within(row, 1, height) || !within(column, 1, breadth) {
			return nil, fault.Damaged("a sparse matrix of shape [%v %v] has an entry at (%v, %v)", height, breadth, row, column)
		}
		entries[i] = entry{row: int32(row) - 1, column: int32(column) - 1, value: i}
		for _, part := range columns[2:] {
			values = append(values, part[i])
		}
	}
	t := dtype.Float64
	if width == 4 {
		t = dtype.Complex128
	}
	parts, err := compressColumns(entries, mem.Bytes(values), t, int(breadth), r.scope)
	if err != nil {
		return nil, err
	}
	return array.NewSparse(parts, []int{int(height), int(breadth)})
}
