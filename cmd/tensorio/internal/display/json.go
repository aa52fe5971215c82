package display

import (
	"fmt"
	"io"
	"math"
	"math/big"
	"strconv"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/tensorio/tensorio/nested"
)

// Object is a JSON object that keeps its order. Package encoding/json will not
// do: it drops the point of 1.0, refuses NaN and alters text that is not UTF-8.
type Object []field

type field struct {
	name  string
	value any
}

// With returns o with one more field. Its value is a scalar of a tree, an int,
// a uint64, an Object, or a slice of these. A float that is not finite becomes
// the string "nan", "inf" or "-inf", and anything else its Python repr.
func (o Object) With(name string, value any) Object { return append(o, field{name, value}) }

// WithLeaf describes a leaf that is not a tensor: its "type", and its "value"
// if JSON holds that exactly, or else its "repr".
func (o Object) WithLeaf(leaf any) Object {
	o = o.With("type", Type(leaf))
	if isExact(leaf) {
		return o.With("value", leaf)
	}
	return o.With("repr", nested.Repr(leaf))
}

func isExact(leaf any) bool {
	switch v := leaf.(type) {
	case nil, bool, int64, string:
		return true
	case *big.Int:
		return v.BitLen() <= 1<<20 // finding the digits takes more than linear time
	case float64:
		return !math.IsNaN(v) && !math.IsInf(v, 0)
	}
	return false
}

// Print writes o as one line.
func (o Object) Print(w io.Writer) error {
	_, err := w.Write(append(appendJSON(nil, o), '\n'))
	return err
}

func appendJSON(b []byte, v any) []byte {
	switch v := v.(type) {
	case nil:
		return append(b, "null"...)
	case string:
		return appendString(b, v)
	case bool:
		return strconv.AppendBool(b, v)
	case int, int64, uint64, *big.Int:
		return fmt.Append(b, v)
	case float64:
		if isExact(v) {
			return append(b, nested.Repr(v)...)
		}
	case field:
		return appendJSON(append(appendString(b, v.name), ':'), v.value)
	case Object:
		return appendAll(b, '{', v, '}')
	case []string:
		return appendAll(b, '[', v, ']')
	case []Object:
		return appendAll(b, '[', v, ']')
	case []int:
		return appendAll(b, '[', v, ']')
	case []int64:
		return appendAll(b, '[', v, ']')
	case []float64:
		return appendAll(b, '[', v, ']')
	}
	return appendString(b, nested.Repr(v))
}

func appendAll[T any](b []byte, open byte, items []T, end byte) []byte {
	b = append(b, open)
	for i, item := range items {
		if i > 0 {
			b = append(b, ',')
		}
		b = appendJSON(b, item)
	}
	return append(b, end)
}

func appendString(b []byte, s string) []byte {
	b = append(b, '"')
	for len(s) > 0 {
		r, size := decodeRune(s)
		switch {
		case r == '"' || r == '\\':
			b = append(b, '\\', byte(r))
		case r == '\n':
			b = append(b, `\n`...)
		case unicode.IsGraphic(r):
			b = append(b, s[:size]...)
		case r > math.MaxUint16:
			high, low := utf16.EncodeRune(r)
			b = fmt.Appendf(b, `\u%04x\u%04x`, high, low)
		default:
			b = fmt.Appendf(b, `\u%04x`, r)
		}
		s = s[size:]
	}
	return append(b, '"')
}

// decodeRune takes the lone surrogates that a Python string may hold, and maps
// any other byte that is not UTF-8 as Python's "surrogateescape" does.
func decodeRune(s string) (r rune, size int) {
	r, size = utf8.DecodeRuneInString(s)
	if r != utf8.RuneError || size > 1 {
		return r, size
	}
	if len(s) >= 3 && s[0] == 0xed && s[1]&0xe0 == 0xa0 && s[2]&0xc0 == 0x80 {
		return 0xd000 | rune(s[1]&0x3f)<<6 | rune(s[2]&0x3f), 3
	}
	return 0xdc00 | rune(s[0]), 1
}
