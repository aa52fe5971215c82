package tensor

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/tensorio/tensorio/internal/core/budget"
	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/limit"
	"github.com/tensorio/tensorio/internal/core/saturate"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/python/pyrepr"
)

// Strings returns the elements of a tensor of NumPy's text or bytes, in
// row-major order and without their padding. Text comes as UTF-8.
func Strings(t *Tensor) ([]string, error) {
	a := t.array()
	data, err := readKind(a, budget.Item, "strings", dtype.Text, dtype.Bytes)
	if err != nil {
		return nil, err
	}
	size, text := a.DType().Size(), a.DType().Kind() == dtype.Text
	values := make([]string, a.Count())
	var decoded []byte
	for i := range values {
		item := data[i*size:][:size]
		if text {
			decoded = decoded[:0]
			for ; len(item) > 0; item = item[4:] {
				code := binary.LittleEndian.Uint32(item)
				if code > utf8.MaxRune {
					return nil, fault.Damaged("element %d holds %#x, which is not a code point", i, code)
				}
				decoded = pyrepr.AppendRune(decoded, rune(code))
			}
			item = decoded
		}
		values[i] = string(bytes.TrimRight(item, "\x00"))
	}
	return values, nil
}

// readKind returns the bytes of a, which must be of one of the kinds. It first checks
// that the caller's result fits the limits too; each is its size in bytes per element.
func readKind(a *array.Array, each int64, what string, kinds ...dtype.Kind) ([]byte, error) {
	if err := array.CheckAlloc(saturate.Mul(a.Count(), each), a); err != nil {
		return nil, err
	}
	if !slices.Contains(kinds, a.DType().Kind()) {
		return nil, fault.Type("a tensor of %s does not hold %s", a.DType(), what)
	}
	return a.Bytes(dtype.LittleEndian)
}

// FromStrings returns a tensor of NumPy's text, as wide as the longest value.
// No shape means a vector.
func FromStrings(values []string, shape ...int) (*Tensor, error) {
	width := 1
	for _, s := range values {
		length, ok := pyrepr.NumPyLength(s)
		if !ok {
			return nil, fault.Type("NumPy's text cannot hold %s: it is not UTF-8, or ends in a NUL", fault.Quote(s))
		}
		width = max(width, length)
	}
	size := saturate.Mul(4*int64(width), int64(len(values)))
	if err := limit.CheckAddressable(size); err != nil {
		return nil, err
	}
	data := make([]byte, size)
	for i, s := range values {
		for at := 4 * width * i; s != ""; at += 4 {
			r, n := pyrepr.DecodeRune(s)
			binary.LittleEndian.PutUint32(data[at:], uint32(r))
			s = s[n:]
		}
	}
	if len(shape) == 0 {
		shape = []int{len(values)}
	}
	return FromBytes(DType(fmt.Sprint("U", width)), data, shape...)
}
