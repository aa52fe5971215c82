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

// parser reads Python literals. It keeps its first error, and then acts as if the text had ended.
type parser struct {
	text   string
	at     int
	latin1 bool
	depth  int
	scope  *scope.Scope
	err    error
}

func (p *parser) check(err error) {
	if p.err == nil && err != nil {
		p.err = err
		p.at = len(p.text)
	}
}

func (p *parser) expected(what string) {
	p.peek() // skips white space
	if rest := p.text[p.at:]; rest != "" {
		p.check(fault.Damaged("the header has %s where %s is expected", fault.Quote(rest[:min(len(rest), 20)]), what))
	}
	p.check(fault.Damaged("the header ends where %s is expected", what))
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
func (p *parser) each(closing byte, item func()) (comma bool) {
	p.depth++
	if p.depth > maxDepth {
		p.check(fault.Unsupported("the header is nested more than %d deep", maxDepth))
	}
	for p.err == nil && !p.accept(closing) {
		item()
		if p.accept(',') {
			comma = true
		} else if p.peek() != closing {
			p.expected("a comma or " + string(closing))
		}
	}
	p.depth--
	return comma
}

// maxDepth is more than the deepest record needs.
const maxDepth = 100

func (p *parser) value() any {
	var items []any
	item := func() {
		items = append(items, p.value())
		p.check(p.scope.Reserve(2 * budget.Item))
	}
	switch {
	case p.accept('['):
		p.each(']', item)
		return list(items)
	case p.accept('('):
		if comma := p.each(')', item); len(items) == 1 && !comma {
			return items[0]
		}
		return tuple(items)
	case p.atString():
		return p.string()
	}
	return p.word()
}

func (p *parser) word() any {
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
			p.check(fault.Damaged("the header's number %s is too large", fault.Quote(rest)))
		}
		// Python 2 and 3 disagree on what a leading zero means.
		digits = strings.TrimLeft(digits, "+-")
		if err != nil || n != 0 && digits[0] == '0' && digits[1] <= '9' {
			p.expected("a value")
			return nil
		}
		v = n
	}
	p.at += len(rest)
	return v
}

func (p *parser) atString() bool {
	c := p.peek()
	if strings.IndexByte("uUrR", c) >= 0 && p.at+1 < len(p.text) {
		c = p.text[p.at+1]
	}
	return c == '\'' || c == '"'
}

// string joins adjacent literals, as Python does.
func (p *parser) string() string {
	if !p.atString() {
		p.expected("a string")
		return ""
	}
	parts := []string{p.quoted()}
	for p.atString() {
		parts = append(parts, p.quoted())
	}
	return strings.Join(parts, "")
}

// quoted reads one string literal.
func (p *parser) quoted() string {
	prefix := p.text[p.at] | 0x20
	if prefix == 'u' || prefix == 'r' {
		p.at++
	}
	closing := p.text[p.at]
	start := p.at + 1
	for p.at = start; p.at < len(p.text) && p.text[p.at] != closing; p.at++ {
		if p.text[p.at] == '\\' {
			p.at++
		}
	}
	p.at++
	if p.at > len(p.text) {
		p.check(fault.Damaged("the header ends inside a string"))
		return ""
	}
	s := p.text[start : p.at-1]
	if !strings.ContainsFunc(s, func(r rune) bool { return r == '\\' || r >= utf8.RuneSelf }) {
		return s
	}
	var b []byte
	escapes := prefix != 'r'
	for s != "" && p.err == nil {
		r, size := rune(s[0]), 1
		switch {
		case escapes && strings.HasPrefix(s, "\\\n"): // a continued line
			size = 2
		case escapes && r == '\\':
			r, size = pyrepr.Unescape(s)
			if size == 0 || s[1] == 'N' { // \N gives a character by its name
				p.check(fault.Damaged("the header has the bad escape %s", fault.Quote(s[:min(len(s), 10)])))
			}
			b = pyrepr.AppendRune(b, r)
		case p.latin1:
			b = utf8.AppendRune(b, r)
		default:
			b = append(b, s[0])
		}
		s = s[size:]
	}
	return string(b)
}
