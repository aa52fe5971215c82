package textfile

import (
	"iter"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/options"
	"github.com/tensorio/tensorio/internal/file/sink"
	"github.com/tensorio/tensorio/internal/python/everyday"
	"github.com/tensorio/tensorio/internal/python/pyjson"
	"github.com/tensorio/tensorio/internal/python/pyrepr"
	"github.com/tensorio/tensorio/internal/tree/prepare"
	"github.com/tensorio/tensorio/internal/tree/walk"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// printer is what the writers of JSON and YAML share.
type printer struct {
	indent   int
	sortKeys sortKeys
	format   string // for errors
	out      *sink.Sink
	text     []byte   // not yet written
	errPath  []string // the path of a failure, innermost key first

	digits map[*big.Int]string // of long integers, which are slow to convert and may be shared
}

func newPrinter(dst *codec.Sink, tree any, format string) (printer, error) {
	out := (*sink.Sink)(dst)
	p := printer{sortKeys: options.Get[sortKeys](&out.Scope().Options), format: format, out: out, digits: map[*big.Int]string{}}
	out.Scope().Use(options.SortKeys)
	if err := out.CheckOptions(); err != nil {
		return p, err
	}
	if err := prepare.Finite(tree, out.Scope(), walk.Cost{}); err != nil {
		return p, err
	}
	size, err := walk.Measure(tree, simplifiedChildren, out.Scope())
	if size.Cyclic {
		return p, fault.Type("a namedtuple contains itself, which %s cannot hold; save it as a pickle", format)
	}
	if err != nil {
		return p, err
	}
	return p, size.CheckRepeats(out.Scope())
}

// simplifiedChildren is nested.Children of the tree as it is written.
func simplifiedChildren(v any) (iter.Seq2[string, any], bool) {
	simple := simplified(v)
	if o, ok := v.(*nested.Object); ok {
		if _, isArray := simple.(*tensor.Tensor); isArray {
			simple = o.Args // so that its bytes count
		}
	}
	return nested.Children(simple)
}

// simplified returns the text, number or sequence that an object such as a Path stands for, or else v.
func simplified(v any) any {
	if simple, ok := everyday.Value(v); ok {
		return simple
	}
	return v
}

func (p *printer) put(s string) { p.text = append(p.text, s...) }

func (p *printer) newLine(spaces int) {
	p.put("\n")
	for range spaces {
		p.put(" ")
	}
}

// endItem adds key to the error's path if err is not nil, and otherwise flushes a full buffer.
func (p *printer) endItem(key any, err error) error {
	const flushSize = 32 << 10
	if err != nil {
		name, ok := key.(string)
		if !ok {
			name = nested.Repr(key)
		}
		p.errPath = append(p.errPath, name)
	} else if len(p.text) >= flushSize {
		_, err = p.out.Write(p.text)
		p.text = p.text[:0]
	}
	return err
}

// finish flushes the buffer or, if err is not nil, returns it with its path.
func (p *printer) finish(err error) error {
	if err != nil {
		slices.Reverse(p.errPath)
		return fault.AtKey(err, strings.Join(p.errPath, "."))
	}
	_, err = p.out.Write(p.text)
	return err
}

// sequence is a list, a tuple or an axis of a tensor.
type sequence struct {
	len   int
	item  func(i int) (any, error) // must be called in order
	inner bool                     // part of a tensor, so its items have no paths
	row   bool                     // a tensor's last axis
}

func sequenceOf(v any) (sequence, bool) {
	var items []any
	switch v := v.(type) {
	case sequence:
		return v, true
	case *nested.List:
		items = v.Items
	case nested.Tuple:
		items = v
	default:
		return sequence{}, false
	}
	return sequence{len: len(items), item: func(i int) (any, error) { return items[i], nil }}, true
}

// each calls write for each item of s.
func (p *printer) each(s sequence, write func(i int, item any) error) error {
	for i := range s.len {
		item, err := s.item(i)
		if err == nil {
			err = write(i, item)
		}
		if err == nil {
			err = p.endItem(nil, nil)
		} else if !s.inner {
			err = p.endItem(int64(i), err)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// entries calls write for each entry of d.
func (p *printer) entries(d *nested.Dict, write func(i int, key, value any) error) error {
	entries := make([]nested.Entry, 0, d.Len())
	var simpleKeys nested.Set
	for key, value := range d.All() {
		if simple, ok := everyday.Value(key); ok {
			if _, taken := d.Get(simple); taken || simpleKeys.Has(simple) {
				return fault.New(fault.ErrAmbiguous, "two keys become %s in %s", nested.Repr(simple), p.format)
			}
			simpleKeys.Add(simple)
		}
		entries = append(entries, nested.Entry{Key: key, Value: value})
	}
	if p.sortKeys {
		slices.SortStableFunc(entries, func(a, b nested.Entry) int { return prepare.CompareKeys(a.Key, b.Key) })
	}
	for i, e := range entries {
		if err := p.endItem(e.Key, write(i, e.Key, e.Value)); err != nil {
			return err
		}
	}
	return nil
}

// common writes the scalars that look the same in JSON and YAML, and refuses any other value.
func (p *printer) common(v any) error {
	switch v := v.(type) {
	case nil:
		p.put("null")
	case bool:
		p.text = strconv.AppendBool(p.text, v)
	case int64:
		p.text = strconv.AppendInt(p.text, v, 10)
	case *big.Int:
		return p.integer(v)
	default:
		return fault.Type("%s cannot hold %s; replace it, or save as a pickle", p.format, nested.Describe(v))
	}
	return nil
}

// checkString also bounds the memory of a long string, which is escaped whole.
func (p *printer) checkString(s string) error {
	const long, escapeBytes, growth = 1 << 16, 6, 2
	if err := checkText(s, p.format); err != nil || len(s) < long {
		return err
	}
	var bytes int64
	for _, c := range []byte(s) {
		if c < ' ' || c > '~' || c == '"' || c == '\\' {
			bytes += escapeBytes
		} else {
			bytes++
		}
	}
	return p.out.Scope().CheckAlloc(growth * bytes)
}

func checkText(s, format string) error {
	if !pyrepr.IsText(s) {
		return fault.Type("%s cannot hold the string %s, which is not UTF-8", format, fault.Quote(s))
	}
	return nil
}

func (p *printer) integer(n *big.Int) (err error) {
	const longBits = 4096
	if digits, ok := p.digits[n]; ok {
		p.put(digits)
		return nil
	}
	start := len(p.text)
	p.text, err = pyjson.AppendInteger(p.text, n, p.out.Scope())
	if err == nil && n.BitLen() > longBits {
		p.digits[n] = string(p.text[start:])
	}
	return err
}
