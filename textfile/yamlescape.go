package textfile

import (
	"bytes"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/tensorio/tensorio/internal/core/lazy"
	"github.com/tensorio/tensorio/internal/python/pyrepr"
)

// PyYAML accepts two escapes of JSON that yaml.v3 refuses: \/ and a surrogate.
// Only the parser knows which backslashes are in double quotes, so each that
// might start one is replaced by this private-use character during the parse.
const mask = "\U0010fffd"

var (
	refusedEscape = lazy.Regexp(`\\(?:\\|/|u[dD][89a-fA-F][[:xdigit:]]{2})`)
	maskedEscape  = lazy.Regexp(mask + `(?:/|u([dD][89abAB]..)` + mask + `u([dD][c-fC-F]..)|u(....))`)
)

// maskEscapes reports whether it changed text. Text that already has the mask is left alone.
func maskEscapes(text []byte) (_ []byte, masked bool) {
	if !refusedEscape().Match(text) || bytes.Contains(text, []byte(mask)) || bytes.Contains(bytes.ToLower(text), []byte("0010fffd")) {
		return text, false
	}
	return refusedEscape().ReplaceAllFunc(text, func(escape []byte) []byte {
		if escape[1] == '\\' {
			return escape
		}
		return append([]byte(mask), escape[1:]...)
	}), true
}

// unmask undoes maskEscapes in a scalar.
func unmask(s string, doubleQuoted bool) string {
	if !doubleQuoted {
		return strings.ReplaceAll(s, mask, `\`)
	}
	unit := func(digits string) rune {
		n, _ := strconv.ParseUint(digits, 16, 16) // refusedEscape has checked them
		return rune(n)
	}
	return maskedEscape().ReplaceAllStringFunc(s, func(escape string) string {
		switch units := maskedEscape().FindStringSubmatch(escape); {
		case units[1] != "":
			return string(utf16.DecodeRune(unit(units[1]), unit(units[2])))
		case units[3] != "":
			return string(pyrepr.AppendRune(nil, unit(units[3])))
		}
		return "/"
	})
}
