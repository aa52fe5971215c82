// Package display formats what files hold, as text that is safe to send to a
// terminal and as JSON.
package display

import (
	"fmt"
	"math/big"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tensorio/tensorio/nested"
)

// Escape replaces what a terminal would act on, instead of showing, with Go's escapes.
func Escape(s string) string {
	if isPlain(s) {
		return s
	}
	var b strings.Builder
	for i, r := range s {
		if r != utf8.RuneError && unicode.IsGraphic(r) {
			b.WriteRune(r)
			continue
		}
		_, size := utf8.DecodeRuneInString(s[i:])
		b.WriteString(strings.Trim(strconv.Quote(s[i:i+size]), `"`))
	}
	return b.String()
}

// isPlain reports whether s is printable ASCII, as nearly all of a long listing is.
func isPlain(s string) bool {
	for i := range len(s) {
		if s[i] < ' ' || s[i] > '~' {
			return false
		}
	}
	return true
}

// Path formats a value's path, which is empty for the root.
func Path(path string) string {
	if path == "" {
		return "(root)"
	}
	return Escape(path)
}

// Clip shortens s to at most the given number of characters.
func Clip(s string, most int) string {
	if utf8.RuneCountInString(s) <= most {
		return s
	}
	return string([]rune(s)[:most-3]) + "..."
}

// Brief formats a value as Python would, in what fits beside a path.
func Brief(v any) string {
	const most = 72
	switch long := v.(type) { // only the start is formatted
	case string:
		v = long[:min(len(long), most*utf8.UTFMax)]
	case []byte:
		v = long[:min(len(long), most)]
	}
	return Clip(Escape(nested.Repr(v)), most)
}

// Shape formats a shape or an index: "[3, 2]".
func Shape(shape []int) string {
	lengths := make([]string, len(shape))
	for i, n := range shape {
		lengths[i] = strconv.Itoa(n)
	}
	return "[" + strings.Join(lengths, ", ") + "]"
}

// Type returns Python's name for the type of a leaf.
func Type(leaf any) string {
	switch leaf.(type) {
	case nil:
		return "None"
	case bool:
		return "bool"
	case int64, *big.Int:
		return "int"
	case float64:
		return "float"
	case complex128:
		return "complex"
	case string:
		return "str"
	case []byte:
		return "bytes"
	case *nested.Dict:
		return "dict"
	case *nested.List:
		return "list"
	case nested.Tuple:
		return "tuple"
	case *nested.Set:
		return "set"
	}
	return "object"
}

// Bytes formats a size: "12 B", "1.5 MiB".
func Bytes(n int64) string {
	if n < 1024 {
		return fmt.Sprintf("%d B", n)
	}
	size := float64(n) / 1024
	prefixes := "KMGTPE"
	for size >= 1023.95 {
		size /= 1024
		prefixes = prefixes[1:]
	}
	return fmt.Sprintf("%.1f %ciB", size, prefixes[0])
}

// Number formats a count with thousands separators: "1,024".
func Number(n int64) string {
	digits := strconv.FormatInt(n, 10)
	for at := len(digits) - 3; at > 0; at -= 3 {
		digits = digits[:at] + "," + digits[at:]
	}
	return digits
}

// Count formats a number of things: "1 tensor", "2,048 tensors".
func Count(n int64, thing string) string {
	if n != 1 {
		thing += "s"
	}
	return Number(n) + " " + thing
}
