package npyfile

import (
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tensorio/tensorio/internal/core/budget"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/python/pyrepr"
)

// The Python literals of a header are these, a string, an int64, a bool or nil.
type (
	tuple []any
	list  []any
)

// parser reads Python literals.
type parser struct {
	text   string
	at     int
	latin1 bool
	depth  int
	scope  *scope.Scope
}

func (p *parser) expected(what string) error {
	p.peek() // skips white space
	if p.at == len(p.text) {
		return fault.Damaged("the header ends where %s is expected", what)
	}
	rest := p.text[p.at:]
	return fault.Damaged("the header has %s where %s is expected", fault.Quote(rest[:min(len(rest), 20)]), what)
}

// peek skips white space, and returns the next byte, or 0.
func (p *parser) peek() byte {
	for ; p.at < len(p.text); p.at++ {
		switch c := p.text[p.at]; c {
		case ' ', '\t', '\n', '\r', '\f':
		default:
			return c
		}
	}
	return 0
}

func (p *parser) accept(c byte) bool {
	found := p.peek() == c
	if found {
		p.at++
	}
	return found
}

// each calls item for each comma-separated item, up to the closing bracket.
// It reports whether there was a comma.
func (p *parser) each(closing byte, item func() error) (comma bool, err error) {
	p.depth++
	defer func() { p.depth-- }()
	if p.depth > maxDepth {
		return false, fault.Unsupported("the header is nested more than %d deep", maxDepth)
	}
	for !p.accept(closing) {
		if err := item(); err != nil {
			return false, err
		}
		if p.accept(',') {
			comma = true
		} else if p.peek() != closing {
			return false, p.expected("a comma or " + string(closing))
		}
	}
	return comma, nil
}

// maxDepth is more than the deepest record needs.
const maxDepth = 100

func (p *parser) items(closing byte) (items []any, comma bool, err error) {
	comma, err = p.each(closing, func() error {
		item, err := p.value()
		items = append(items, item)
		if err != nil {
			return err
		}
		return p.scope.Reserve(2 * budget.Item)
	})
	return items, comma, err
}

func (p *parser) value() (any, error) {
	switch {
	case p.accept('['):
		items, _, err := p.items(']')
		return list(items), err
	case p.accept('('):
		items, comma, err := p.items(')')
		if len(items) == 1 && !comma {
			return items[0], err
		}
		return tuple(items), err
	case p.atString():
		return p.string()
	}
	return p.word()
}

func (p *parser) word() (any, error) {
	rest := p.text[p.at:]
	if end := strings.IndexAny(rest, " \t\n\r\f,:)]}"); end >= 0 {
		rest = rest[:end]
	}
	var v any
	switch rest {
	case "True", "False":
		v = rest == "True"
	case "None":
	default:
		digits := strings.TrimSuffix(rest, "L") // Python 2's long
		n, err := strconv.ParseInt(digits, 0, 64)
		if err != nil && n != 0 {
			return nil, fault.Damaged("the header's number %s is too large", fault.Quote(rest))
		}
		// Python 2 and 3 disagree on what a leading zero means.
		digits = strings.TrimLeft(digits, "+-")
		if err != nil || n != 0 && digits[0] == '0' && digits[1] <= '9' {
			return nil, p.expected("a value")
		}
		v = n
	}
	p.at += len(rest)
	return v, nil
}

func (p *parser) atString() bool {
	c := p.peek()
	if strings.IndexByte("uUrR", c) >= 0 && p.at+1 < len(p.text) {
		c = p.text[p.at+1]
	}
	return c == '\'' || c == '"'
}

// string joins adjacent literals, as Python does.
func (p *parser) string() (string, error) {
	if !p.atString() {
		return "", p.expected("a string")
	}
	s, err := p.quoted()
	if err != nil || !p.atString() {
		return s, err
	}
	joined := []byte(s)
	for err == nil && p.atString() {
		s, err = p.quoted()
		joined = append(joined, s...)
	}
	return string(joined), err
}

func (p *parser) quoted() (string, error) {
	prefix := p.text[p.at] | 0x20
	if prefix == 'u' || prefix == 'r' {
		p.at++
	}
	quote := p.text[p.at]
	p.at++
	start := p.at
	plain := true
	for ; p.at < len(p.text) && p.text[p.at] != quote; p.at++ {
		c := p.text[p.at]
		plain = plain && c != '\\' && c < utf8.RuneSelf
		if c == '\\' {
			p.at++
		}
	}
	p.at++
	if p.at > len(p.text) {
		return "", fault.Damaged("the header ends inside a string")
	}
	s := p.text[start : p.at-1]
	if plain {
		return s, nil
	}
	return p.decode(s, prefix != 'r')
}

func (p *parser) decode(s string, escapes bool) (string, error) {
	b := make([]byte, 0, len(s))
	for s != "" {
		r, size := rune(s[0]), 1
		switch {
		case escapes && strings.HasPrefix(s, "\\\n"): // a continued line
			size = 2
		case escapes && r == '\\':
			r, size = pyrepr.Unescape(s)
			if size == 0 || s[1] == 'N' { // \N gives a character by its name
				return "", fault.Damaged("the header has the bad escape %s", fault.Quote(s[:min(len(s), 10)]))
			}
			b = pyrepr.AppendRune(b, r)
		case p.latin1:
			b = utf8.AppendRune(b, r)
		default:
			b = append(b, s[0])
		}
		s = s[size:]
	}
	return string(b), nil
}
