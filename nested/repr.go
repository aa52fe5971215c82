package nested

import (
	"fmt"
	"iter"
	"math/big"
	"slices"
	"strconv"

	"github.com/tensorio/tensorio/internal/python/pyrepr"
	"github.com/tensorio/tensorio/internal/tree/walk"
)

// maxRepr bounds the length of a repr. The bound also ends the recursion on cycles and heavily shared trees.
const maxRepr = 4096

// Repr formats v as Python's repr does, and an [Object] as a call. Past 4,096
// bytes, "..." stands for the rest of a container or a string.
func Repr(v any) string { return string(appendRepr(nil, v)) }

// segment returns a key as it is written in a path.
func segment(key any) string {
	if name, ok := key.(string); ok {
		return name
	}
	return Repr(key)
}

func appendRepr(b []byte, v any) []byte {
	if len(b) > maxRepr {
		return append(b, "..."...)
	}
	switch v := widen(v).(type) {
	case nil:
		return append(b, "None"...)
	case bool:
		if v {
			return append(b, "True"...)
		}
		return append(b, "False"...)
	case int64:
		return strconv.AppendInt(b, v, 10)
	case *big.Int:
		if v != nil && v.BitLen() > 4*maxRepr {
			return fmt.Appendf(b, "<int of %d bits>", v.BitLen())
		}
		return v.Append(b, 10)
	case float64:
		return pyrepr.AppendFloat(b, v)
	case complex128:
		return pyrepr.AppendComplex(b, v)
	case string:
		return ellipsis(pyrepr.AppendString(b, v[:min(len(v), maxRepr)]), len(v))
	case []byte:
		return ellipsis(pyrepr.AppendBytes(b, v[:min(len(v), maxRepr)]), len(v))
	}
	return appendContainer(b, v)
}

func ellipsis(b []byte, length int) []byte {
	if length > maxRepr {
		return append(b, "..."...)
	}
	return b
}

func appendContainer(b []byte, v any) []byte {
	if walk.IsNilPointer(v) {
		return append(b, "None"...)
	}
	switch v := v.(type) {
	case Tuple:
		if len(v) == 1 {
			return appendItems(b, "(", slices.Values(v), ",)")
		}
		return appendItems(b, "(", slices.Values(v), ")")
	case *List:
		return appendItems(b, "[", slices.Values(v.Items), "]")
	case *Dict:
		return appendItems(b, "{", slices.Values(v.entries), "}")
	case Entry:
		return appendRepr(append(appendRepr(b, v.Key), ": "...), read(v.Value))
	case *Set:
		return appendSet(b, v)
	case *Object:
		name := v.Class.String()
		b = append(b, name[:min(len(name), maxRepr)]...)
		if v.Callee != nil {
			b = append(appendRepr(append(b, '('), v.Callee), ')')
		}
		if v.Construction == Named {
			return b
		}
		return appendItems(b, "(", slices.Values(v.Args), ")")
	case fmt.Stringer:
		return append(b, v.String()...)
	}
	return fmt.Appendf(b, "<%T>", v)
}

func appendSet(b []byte, s *Set) []byte {
	switch {
	case s.Frozen && s.Len() == 0:
		return append(b, "frozenset()"...)
	case s.Frozen:
		return appendItems(b, "frozenset({", s.All(), "})")
	case s.Len() == 0:
		return append(b, "set()"...)
	}
	return appendItems(b, "{", s.All(), "}")
}

func appendItems[T any](b []byte, open string, items iter.Seq[T], end string) []byte {
	b = append(b, open...)
	separator := ""
	for item := range items {
		full := len(b) > maxRepr
		b = appendRepr(append(b, separator...), item)
		if full {
			break
		}
		separator = ", "
	}
	return append(b, end...)
}

// String returns [Repr] of l.
func (l *List) String() string { return Repr(l) }

// String returns [Repr] of t.
func (t Tuple) String() string { return Repr(t) }

// String returns [Repr] of s.
func (s *Set) String() string { return Repr(s) }
