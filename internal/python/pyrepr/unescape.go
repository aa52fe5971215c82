package pyrepr

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

// Unescape decodes the backslash escape of a Python string literal at the start of s, and returns
// its length, or 0 if it is malformed. As in Python, an unknown escape leaves its backslash as text.
// strconv.UnquoteChar cannot serve: it refuses surrogates, short octal escapes and unknown ones.
func Unescape(s string) (r rune, size int) {
	if len(s) < 2 {
		return 0, 0
	}
	if i := strings.IndexByte(`\'"abfnrtv`, s[1]); i >= 0 {
		return rune("\\'\"\a\b\f\n\r\t\v"[i]), 2
	}
	from, base := 2, 16
	switch c := s[1]; {
	case c == 'x':
		size = len(`\xff`)
	case c == 'u':
		size = len(`\uffff`)
	case c == 'U':
		size = len(`\U0010ffff`)
	case '0' <= c && c <= '7':
		from, base = 1, 8
		s = s[:min(len(s), len(`\377`))]
		size = len(s) - len(strings.TrimLeft(s[1:], "01234567"))
	default:
		return '\\', 1
	}
	code, err := strconv.ParseUint(s[from:min(size, len(s))], base, 32)
	if err != nil || size > len(s) || code > utf8.MaxRune {
		return 0, 0
	}
	return rune(code), size
}
