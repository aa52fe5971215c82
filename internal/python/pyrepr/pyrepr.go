// Package pyrepr formats scalars as Python's repr does.
//
// Python's text can hold lone surrogates. In a Go string they take the three
// bytes that UTF-8 would give them, as they do in a pickle.
package pyrepr

import (
	"bytes"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// AppendRune is utf8.AppendRune, but keeps surrogates.
func AppendRune(b []byte, r rune) []byte {
	if utf16.IsSurrogate(r) {
		return append(b, 0xed, 0x80|byte(r>>6)&0x3f, 0x80|byte(r)&0x3f)
	}
	return utf8.AppendRune(b, r)
}

// DecodeRune is utf8.DecodeRuneInString, but accepts surrogates, and returns -1
// and 1 for a byte that starts no code point.
func DecodeRune(s string) (r rune, size int) {
	if len(s) >= 3 && s[0] == 0xed && s[1]&0xc0 == 0x80 && s[2]&0xc0 == 0x80 {
		return 0xd000 | rune(s[1]&0x3f)<<6 | rune(s[2]&0x3f), 3
	}
	r, size = utf8.DecodeRuneInString(s)
	if r == utf8.RuneError && size == 1 {
		return -1, 1
	}
	return r, size
}

// IsText reports whether s is a Python str, and not just bytes.
func IsText(s string) bool {
	if utf8.ValidString(s) {
		return true
	}
	for len(s) > 0 {
		r, size := DecodeRune(s)
		if r < 0 {
			return false
		}
		s = s[size:]
	}
	return true
}

// AppendFloat appends repr(f): "1.0", "1e-05", "1e+16", "inf", "nan".
func AppendFloat(b []byte, f float64) []byte {
	switch size := math.Abs(f); {
	case math.IsNaN(f):
		return append(b, "nan"...)
	case math.IsInf(f, 1):
		return append(b, "inf"...)
	case math.IsInf(f, -1):
		return append(b, "-inf"...)
	case size != 0 && size < 1e-4 || size >= 1e16:
		return strconv.AppendFloat(b, f, 'e', -1, 64)
	}
	start := len(b)
	b = strconv.AppendFloat(b, f, 'f', -1, 64)
	if bytes.IndexByte(b[start:], '.') < 0 {
		b = append(b, ".0"...)
	}
	return b
}

// AppendComplex appends repr(c): "1j", "(1.5-2j)".
func AppendComplex(b []byte, c complex128) []byte {
	part := func(f float64) string { return strings.TrimSuffix(string(AppendFloat(nil, f)), ".0") }
	re, im := part(real(c)), part(imag(c))
	if re == "0" {
		return append(b, im+"j"...)
	}
	if im[0] != '-' {
		im = "+" + im
	}
	return append(b, "("+re+im+"j)"...)
}

// AppendString appends repr(s).
func AppendString(b []byte, s string) []byte { return appendQuoted(b, s, true) }

// AppendBytes appends repr(data).
func AppendBytes(b, data []byte) []byte { return appendQuoted(append(b, 'b'), string(data), false) }

func appendQuoted(b []byte, s string, text bool) []byte {
	quote := '\''
	if strings.Contains(s, `'`) && !strings.Contains(s, `"`) {
		quote = '"'
	}
	b = append(b, byte(quote))
	for len(s) > 0 {
		r, size := DecodeRune(s)
		raw := r < 0 || !text
		if raw {
			r, size = rune(s[0]), 1
		}
		switch short := strings.IndexRune("\t\n\r", r); {
		case r == quote || r == '\\':
			b = append(b, '\\', byte(r))
		case short >= 0:
			b = append(b, '\\', "tnr"[short])
		case unicode.IsPrint(r) && (!raw || r < utf8.RuneSelf):
			b = append(b, s[:size]...)
		case r <= 0xff:
			b = fmt.Appendf(b, `\x%02x`, r)
		case r <= 0xffff:
			b = fmt.Appendf(b, `\u%04x`, r)
		default:
			b = fmt.Appendf(b, `\U%08x`, r)
		}
		s = s[size:]
	}
	return append(b, byte(quote))
}

// NumPyLength returns the number of characters in s. It reports false if NumPy's
// text cannot hold s: if s is not text, or ends in a NUL, which NumPy would drop.
func NumPyLength(s string) (count int, ok bool) {
	last := rune(' ')
	for ; len(s) > 0 && last >= 0; count++ {
		var size int
		last, size = DecodeRune(s)
		s = s[size:]
	}
	return count, last > 0
}
