// Package pyjson reads and writes JSON as Python's json module does: keys keep
// their order, integers have any size, 1.0 stays a float, and NaN and Infinity
// are numbers.
package pyjson

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/tensorio/tensorio/internal/core/budget"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/nested"
)

// Parse returns the tree of one JSON value in UTF-8. The tree does not refer to data.
func Parse(data []byte, sc *scope.Scope) (any, error) { return new(Parser).Parse(data, 1, sc) }

// Parser keeps its buffers and its recent keys from one value to the next.
type Parser struct {
	data      []byte
	at        int
	line      int
	scope     *scope.Scope
	uncounted int64
	bytes     int64          // of strings and containers, not yet counted
	items     []any          // of all open lists
	entries   []nested.Entry // of all open dicts
	unescaped []byte
	keys      [256]any
}

// countEvery is the number of values between checks of the limits and the context.
const countEvery = 1024

// Parse is the function [Parse] for data that starts on the given line of its file.
func (p *Parser) Parse(data []byte, line int, sc *scope.Scope) (any, error) {
	p.data = data
	p.at = 0
	p.line = line
	p.scope = sc
	p.uncounted = 0
	p.bytes = 0
	p.items, p.entries = p.items[:0], p.entries[:0]
	v, err := p.value(0)
	if err != nil {
		return nil, err
	}
	p.peek()
	if p.at < len(data) {
		if bytes.IndexByte([]byte("{["), data[p.at]) >= 0 {
			return nil, p.damaged("a second value starts here; JSON holds one, and JSON Lines (.jsonl) one on each line")
		}
		return nil, p.unexpected("nothing after the value")
	}
	if err := p.count(); err != nil {
		return nil, err
	}
	return v, nil
}

func (p *Parser) count() error {
	err := cmp.Or(p.scope.CountValues(p.uncounted), p.scope.Reserve(p.bytes))
	p.uncounted = 0
	p.bytes = 0
	if err != nil {
		return p.wrapErr(err)
	}
	return p.scope.Canceled()
}

// peek skips white space and returns the next byte, or 0 at the end.
func (p *Parser) peek() byte {
	for ; p.at < len(p.data); p.at++ {
		if b := p.data[p.at]; b > ' ' || b != ' ' && b != '\n' && b != '\r' && b != '\t' {
			return b
		}
	}
	return 0
}

func (p *Parser) value(depth int) (any, error) {
	p.uncounted++
	if p.uncounted == countEvery {
		if err := p.count(); err != nil {
			return nil, err
		}
	}
	switch b := p.peek(); b {
	case '"':
		text, err := p.text()
		p.bytes += int64(len(text))
		return string(text), err
	case '[', '{':
		if err := p.scope.Limits.CheckDepth(depth + 1); err != nil {
			return nil, p.wrapErr(err)
		}
		p.at++
		p.bytes += budget.Container
		if b == '[' {
			return p.list(depth + 1)
		}
		return p.dict(depth + 1)
	case 't':
		return p.word("true", true)
	case 'f':
		return p.word("false", false)
	case 'n':
		return p.word("null", nil)
	case 'N':
		return p.word("NaN", NaN())
	case 'I':
		return p.word("Infinity", math.Inf(1))
	}
	return p.number()
}

func (p *Parser) word(word string, v any) (any, error) {
	found := p.data[p.at:min(p.at+len(word), len(p.data))]
	if string(found) != word[:len(found)] {
		return nil, p.unexpected("a value")
	}
	p.at += len(found)
	if len(found) < len(word) {
		return nil, p.unexpected("the rest of " + word)
	}
	return v, nil
}

func (p *Parser) list(depth int) (any, error) {
	first := len(p.items)
	for more := p.peek() != ']'; more; {
		v, err := p.value(depth)
		if err != nil {
			return nil, err
		}
		p.items = push(p.items, v)
		more, err = p.comma(']')
		if err != nil {
			return nil, err
		}
	}
	p.at++
	return &nested.List{Items: pop(&p.items, first)}, nil
}

func (p *Parser) dict(depth int) (any, error) {
	first := len(p.entries)
	for more := p.peek() != '}'; more; {
		key, err := p.key()
		if err != nil {
			return nil, err
		}
		v, err := p.value(depth)
		if err != nil {
			return nil, err
		}
		p.entries = push(p.entries, nested.Entry{Key: key, Value: v})
		more, err = p.comma('}')
		if err != nil {
			return nil, err
		}
	}
	p.at++
	return nested.NewDict(pop(&p.entries, first)...), nil
}

// push doubles a full stack; append would copy a large one far more often.
func push[T any](stack []T, v T) []T {
	if len(stack) == cap(stack) {
		stack = slices.Grow(stack, len(stack)+8)
	}
	return append(stack, v)
}

func pop[T any](stack *[]T, first int) []T {
	var top []T
	if items := (*stack)[first:]; len(items) > 0 {
		top = make([]T, len(items)) // faster than append
		copy(top, items)
	}
	*stack = (*stack)[:first]
	return top
}

// comma consumes a comma, or stops at the end of the container.
func (p *Parser) comma(end byte) (more bool, err error) {
	switch p.peek() {
	case ',':
		p.at++
		if p.peek() == end {
			return false, p.damaged("JSON allows no comma before %q", end)
		}
		return true, nil
	case end:
		return false, nil
	}
	return false, p.unexpected(fmt.Sprintf("',' or %q", end))
}

// key reads a key and its colon. Records repeat their keys, which then share memory.
func (p *Parser) key() (any, error) {
	if p.peek() != '"' {
		return nil, p.unexpected("a key in double quotes")
	}
	text, err := p.text()
	if err != nil {
		return nil, err
	}
	if p.peek() != ':' {
		return nil, p.unexpected("':'")
	}
	p.at++
	var hash uint8
	for _, b := range text[max(len(text)-8, 0):] {
		hash = hash*31 + b
	}
	if known, ok := p.keys[hash].(string); !ok || known != string(text) {
		p.keys[hash] = string(text)
		p.bytes += budget.Entry + int64(len(text))
	}
	return p.keys[hash], nil
}

func (p *Parser) position() string {
	before := p.data[:p.at]
	column := utf8.RuneCount(before[bytes.LastIndexByte(before, '\n')+1:]) + 1
	return fmt.Sprintf("line %d, column %d", p.line+bytes.Count(before, []byte("\n")), column)
}

func (p *Parser) wrapErr(err error) error { return fmt.Errorf("%s: %w", p.position(), err) }

func (p *Parser) damaged(format string, args ...any) error {
	return fault.Damaged("%s: %s", p.position(), fmt.Sprintf(format, args...))
}

func (p *Parser) unexpected(wanted string) error {
	rest := p.data[p.at:]
	if len(rest) == 0 {
		return fault.Truncated("%s: expected %s, but the text ends", p.position(), wanted)
	}
	if rest[0] == '/' || rest[0] == '#' {
		return p.damaged("expected %s, found %q; JSON has no comments", wanted, rest[0])
	}
	const shown = 16
	rest = rest[:min(len(rest), shown)]
	if end := bytes.IndexAny(rest, "\r\n"); end > 0 {
		rest = rest[:end]
	}
	return p.damaged("expected %s, found %s", wanted, fault.Quote(string(rest)))
}
