package pyjson

import (
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/tensorio/tensorio/internal/python/pyrepr"
)

// The characters that have a short escape, and its letter.
const (
	escaped       = "\"\\\b\f\n\r\t/"
	escapeLetters = `"\bfnrt/`
)

// ordinary marks the ASCII bytes that stand for themselves in a string.
var ordinary = func() (is [256]bool) {
	for b := ' '; b < 0x7f; b++ {
		is[b] = b != '"' && b != '\\'
	}
	return is
}()

// text reads a string. The result is valid until the next call.
func (p *Parser) text() ([]byte, error) {
	p.at++
	p.unescaped = p.unescaped[:0]
	for start := p.at; ; {
		data, at := p.data, p.at
		for at < len(data) && ordinary[data[at]] {
			at++
		}
		p.at = at
		if at == len(data) {
			return nil, p.unexpected("the end of the string")
		}
		var err error
		switch data[at] {
		case '"':
			p.at++
			if len(p.unescaped) == 0 {
				return data[start:at], nil
			}
			p.unescaped = append(p.unescaped, data[start:at]...)
			return p.unescaped, nil
		case '\\':
			p.unescaped = append(p.unescaped, data[start:at]...)
			err = p.escape()
			start = p.at
		default:
			err = p.character()
		}
		if err != nil {
			return nil, err
		}
	}
}

// character skips a character that is not ordinary, or refuses it.
func (p *Parser) character() error {
	rest := p.data[p.at:]
	r, size := pyrepr.DecodeRune(string(rest[:min(len(rest), utf8.UTFMax)]))
	switch {
	case r >= ' ':
		p.at += size
		return nil
	case r >= 0:
		return p.damaged("a string holds %q, which must be escaped; is a closing quote missing?", r)
	case !utf8.FullRune(rest):
		p.at = len(p.data)
		return p.unexpected("the rest of a character")
	}
	return p.damaged("the byte %#x is not UTF-8", rest[0])
}

func (p *Parser) escape() error {
	p.at++
	if p.at < len(p.data) {
		if i := strings.IndexByte(escapeLetters, p.data[p.at]); i >= 0 {
			p.unescaped = append(p.unescaped, escaped[i])
			p.at++
			return nil
		}
	}
	if !p.take('u', 'u') {
		return p.unexpected(`an escape after the backslash (write \\ for a backslash)`)
	}
	r, err := p.codeUnit()
	if err != nil {
		return err
	}
	if next := p.at; r >= 0xd800 && r < 0xdc00 {
		if p.take('\\', '\\') && p.take('u', 'u') {
			low, err := p.codeUnit()
			if err != nil {
				return err
			}
			if pair := utf16.DecodeRune(r, low); pair != utf8.RuneError {
				r = pair
				next = p.at
			}
		}
		p.at = next
	}
	p.unescaped = pyrepr.AppendRune(p.unescaped, r)
	return nil
}

func (p *Parser) codeUnit() (rune, error) {
	digits := p.data[p.at:min(p.at+4, len(p.data))]
	unit, err := strconv.ParseUint(string(digits), 16, 16)
	if err == nil {
		p.at += len(digits)
	}
	if err != nil || len(digits) < 4 {
		return 0, p.unexpected(`four hexadecimal digits after \u`)
	}
	return rune(unit), nil
}

// AppendString appends s in quotes, escaped to ASCII as json.dumps does. A byte that
// is not UTF-8 becomes the surrogate that Python's surrogateescape gives it.
func AppendString(b []byte, s string) []byte {
	b = append(b, '"')
	for {
		n := 0
		for n < len(s) && ordinary[s[n]] {
			n++
		}
		b = append(b, s[:n]...)
		s = s[n:]
		if s == "" {
			return append(b, '"')
		}
		r, size := pyrepr.DecodeRune(s)
		switch short := strings.IndexByte(escaped, s[0]); {
		case short >= 0:
			b = append(b, '\\', escapeLetters[short])
		case r < 0:
			b = appendCodeUnit(b, 0xdc00+rune(s[0]))
		case r > 0xffff:
			high, low := utf16.EncodeRune(r)
			b = appendCodeUnit(appendCodeUnit(b, high), low)
		default:
			b = appendCodeUnit(b, r)
		}
		s = s[size:]
	}
}

func appendCodeUnit(b []byte, r rune) []byte {
	const hex = "0123456789abcdef"
	return append(b, '\\', 'u', hex[r>>12], hex[r>>8&15], hex[r>>4&15], hex[r&15])
}
