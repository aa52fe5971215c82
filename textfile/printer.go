package textfile

import (
	"cmp"
	"iter"
	"math/big"
	"slices"
	"strconv"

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

// printer is what the writers of JSON and YAML share. After an error it writes nothing more.
type printer struct {
	walk.Failure
	indent   int
	sortKeys sortKeys
	format   string // for errors
	out      *sink.Sink
	text     []byte // not yet written

	digits map[*big.Int]string // caches long integers, which are slow to convert and may be shared
}

func newPrinter(dst *codec.Sink, tree any, format string) printer {
	out := (*sink.Sink)(dst)
	p := printer{sortKeys: options.Get[sortKeys](&out.Scope().Options), format: format, out: out, digits: map[*big.Int]string{}}
	out.Scope().Use(options.SortKeys)
	if !p.Fail(out.CheckOptions()) {
		size, err := prepare.Finite(tree, simplifiedChildren, walk.Cost{}, out.Scope())
		p.Fail(cmp.Or(err, size.CheckRepeats(out.Scope())))
	}
	return p
}

// flush writes the buffer if it holds at least the given number of bytes.
func (p *printer) flush(atLeast int) {
	if len(p.text) >= atLeast && !p.Failed() {
		_, err := p.out.Write(p.text)
		p.Fail(err)
		p.text = p.text[:0]
	}
}

const flushSize = 32 << 10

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

// finish flushes the buffer, and returns the first error.
func (p *printer) finish() error {
	p.flush(0)
	return p.Err()
}

// sequence is a list, a tuple or an axis of a tensor.
type sequence struct {
	len   int
	item  func(i int) any // must be called in order
	inner bool            // part of a tensor, so its items have no paths
	row   bool            // a tensor's last axis
}

func sequenceOf(v any) (sequence, bool) {
	if s, ok := v.(sequence); ok {
		return s, true
	}
	items, ok := nested.Items(v)
	if !ok {
		return sequence{}, false
	}
	return sequence{len: len(items), item: func(i int) any { return items[i] }}, true
}

// each calls write for each item of s.
func (p *printer) each(s sequence, write func(i int, item any)) {
	for i := 0; i < s.len && !p.Failed(); i++ {
		write(i, s.item(i))
		if !s.inner {
			p.FailedAtIndex(i)
		}
		p.flush(flushSize)
	}
}

// entries calls write for each entry of d.
func (p *printer) entries(d *nested.Dict, write func(i int, key, value any)) {
	entries := make([]nested.Entry, 0, d.Len())
	var simpleKeys nested.Set
	for key, value := range d.All() {
		if simple, ok := everyday.Value(key); ok {
			if _, taken := d.Get(simple); taken || simpleKeys.Has(simple) {
				p.Fail(fault.New(fault.ErrAmbiguous, "two keys are both saved as %s in %s", nested.Repr(simple), p.format))
			}
			simpleKeys.Add(simple)
		}
		entries = append(entries, nested.Entry{Key: key, Value: value})
	}
	if p.sortKeys {
		slices.SortStableFunc(entries, func(a, b nested.Entry) int { return prepare.CompareKeys(a.Key, b.Key) })
	}
	for i := 0; i < len(entries) && !p.Failed(); i++ {
		write(i, entries[i].Key, entries[i].Value)
		p.FailedAt(entries[i].Key)
		p.flush(flushSize)
	}
}

// common writes the scalars that look the same in JSON and YAML, and refuses any other value.
func (p *printer) common(v any) {
	switch v := v.(type) {
	case nil:
		p.put("null")
	case bool:
		p.text = strconv.AppendBool(p.text, v)
	case int64:
		p.text = strconv.AppendInt(p.text, v, 10)
	case *big.Int:
		p.put(p.decimal(v))
	default:
		p.Fail(fault.Type("%s cannot hold %s; replace it, or save as a pickle", p.format, nested.Describe(v)))
	}
}

func (p *printer) decimal(n *big.Int) string {
	const longBits = 4096
	if digits, ok := p.digits[n]; ok || p.Failed() {
		return digits
	}
	digits, err := pyjson.AppendInteger(nil, n, p.out.Scope())
	if !p.Fail(err) && n.BitLen() > longBits {
		p.digits[n] = string(digits)
	}
	return string(digits)
}

// canWrite reports whether s is text. It also checks the memory limit for a long string, which is escaped whole.
func (p *printer) canWrite(s string) bool {
	const long, longestEscape, growth = 1 << 16, len(`\u0000`), 2
	if p.Fail(checkText(s, p.format)) || len(s) < long {
		return !p.Failed()
	}
	size := int64(len(s))
	for _, c := range []byte(s) {
		if c < ' ' || c > '~' || c == '"' || c == '\\' {
			size += int64(longestEscape - 1)
		}
	}
	return !p.Fail(p.out.Scope().CheckAlloc(growth * size))
}

func checkText(s, format string) error {
	if !pyrepr.IsText(s) {
		return fault.Type("%s cannot hold the string %s, which is not UTF-8", format, fault.Quote(s))
	}
	return nil
}
