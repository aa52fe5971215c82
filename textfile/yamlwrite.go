package textfile

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"math"
	"strings"
	"unicode"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/python/pyrepr"
	"github.com/tensorio/tensorio/internal/python/pytime"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// Encode implements [codec.Encoder]. It writes in block style, with each row of
// a tensor on one line. A shared value is spelled out each time.
func (YAML) Encode(dst *codec.Sink, tree any) error {
	// yaml.v3's writer would need all the nodes in memory, at 150 bytes for each element of a tensor.
	spaces := cmp.Or(int(codec.OptionValue[indent](dst.Options())), 2)
	if spaces < 2 {
		return fault.Unsupported("YAML needs an indentation of 2 spaces or more, so %w cannot be %d", fault.Cure("textfile.Indent"), spaces)
	}
	y := yamlPrinter{newPrinter(dst, tree, "YAML")}
	y.indent = spaces
	y.value(tree, -y.indent, atStart)
	y.put("\n")
	return y.finish()
}

type yamlPrinter struct{ printer }

// place says what precedes a value on its line.
type place uint8

const (
	atStart place = iota
	afterKey
	afterDash
)

// value adds v to a container whose items start at the given column.
func (y *yamlPrinter) value(v any, column int, p place) {
	v = simplifiedForYAML(v)
	s, isSequence := sequenceOf(v)
	d, _ := v.(*nested.Dict)
	switch t, isTensor := v.(*tensor.Tensor); {
	case isTensor:
		y.asLists(t, func(v any) { y.value(v, column, p) })
	case isSequence && s.len > 0 && !s.row:
		y.list(s, column, p)
	case d.Len() > 0:
		y.dict(d, column+y.indent, p)
	case p == atStart:
		y.inline(v, column)
	default:
		y.put(" ")
		y.inline(v, column)
	}
}

// inline writes a value that starts on the current line.
func (y *yamlPrinter) inline(v any, column int) {
	switch v := v.(type) {
	case *nested.Dict:
		y.put("{}")
	case *nested.Set:
		members := new(nested.Dict)
		for member := range v.All() {
			members.Set(member, nil)
		}
		y.put("!!set")
		y.value(members, column, afterKey)
	case sequence, *nested.List, nested.Tuple:
		y.row(v)
	default:
		y.scalar(v, false)
	}
}

// simplifiedForYAML is simplified, but keeps dates, because YAML has a type for them.
func simplifiedForYAML(v any) any {
	if _, _, isDate := pytime.Time(v); isDate {
		return v
	}
	return simplified(v)
}

// startItem writes the line break or the spaces before item i of a container.
func (y *yamlPrinter) startItem(i, column int, p place) {
	if i > 0 || p == afterKey {
		y.newLine(column)
	} else if p == afterDash {
		y.put(strings.Repeat(" ", y.indent-1))
	}
}

func (y *yamlPrinter) list(s sequence, column int, p place) {
	if p != afterKey {
		column += y.indent
	}
	y.each(s, func(i int, item any) {
		y.startItem(i, column, p)
		y.put("-")
		y.value(item, column, afterDash)
	})
}

func (y *yamlPrinter) row(v any) {
	s, _ := sequenceOf(v)
	y.put("[")
	y.each(s, func(i int, item any) {
		if i > 0 {
			y.put(", ")
		}
		y.scalar(item, true)
	})
	y.put("]")
}

func (y *yamlPrinter) dict(d *nested.Dict, column int, p place) {
	const longestSimpleKey = 1000 // a parser looks no further than 1,024 characters for the colon
	y.entries(d, func(i int, key, value any) {
		key = simplifiedForYAML(key)
		if _, tuple := key.(nested.Tuple); tuple {
			y.Fail(fault.Type("yaml.safe_load cannot read %s as a key; replace it, or save as a pickle", nested.Describe(key)))
		}
		y.startItem(i, column, p)
		start := len(y.text)
		y.scalar(key, false)
		if len(y.text)-start > longestSimpleKey {
			y.text = append(y.text[:start], "? "+string(y.text[start:])...)
			y.newLine(column)
		}
		y.put(":")
		y.value(value, column, afterKey)
	})
}

func (y *yamlPrinter) scalar(v any, inRow bool) {
	switch v := v.(type) {
	case float64:
		y.float(v)
	case string:
		y.string(v, inRow)
	case []byte:
		y.put(`!!binary "` + base64.StdEncoding.EncodeToString(v) + `"`)
	default:
		if t, kind, ok := pytime.Time(v); ok {
			y.put(pytime.Format(t, kind))
		} else {
			y.common(v)
		}
	}
}

func (y *yamlPrinter) float(f float64) {
	switch {
	case math.IsNaN(f):
		y.put(".nan")
	case math.IsInf(f, 1):
		y.put(".inf")
	case math.IsInf(f, -1):
		y.put("-.inf")
	default:
		text := string(pyrepr.AppendFloat(make([]byte, 0, 32), f))
		if !strings.Contains(text, ".") {
			text = strings.Replace(text, "e", ".0e", 1) // or PyYAML reads a string
		}
		y.put(text)
	}
}

func (y *yamlPrinter) string(s string, inRow bool) {
	switch {
	case !y.canWrite(s):
	case strings.ContainsFunc(s, needsEscape):
		y.escaped(s)
	case !inRow && isPlain(s):
		y.put(s)
	default:
		y.put("'" + strings.ReplaceAll(s, "'", "''") + "'")
	}
}

// needsEscape is also true of the replacement character, which a lone surrogate decodes to.
func needsEscape(r rune) bool { return !unicode.IsPrint(r) || r == unicode.ReplacementChar }

// isPlain reports whether every version of YAML reads s, unquoted, as that string.
func isPlain(s string) bool {
	first, _ := pyrepr.DecodeRune(s)
	return (unicode.IsLetter(first) || first == '/' || strings.HasPrefix(s, "./")) &&
		resolve(s) == stringTag && !strings.EqualFold(s, "y") && !strings.EqualFold(s, "n") &&
		!strings.Contains(s+" ", ": ") && !strings.Contains(s, " #") && !strings.HasSuffix(s, " ")
}

func (y *yamlPrinter) escaped(s string) {
	const short, letters = "\"\\\n\r\t", `"\nrt`
	y.put(`"`)
	for s != "" {
		r, size := pyrepr.DecodeRune(s)
		switch i := strings.IndexByte(short, s[0]); {
		case i >= 0:
			y.text = append(y.text, '\\', letters[i])
		case !needsEscape(r):
			y.put(s[:size])
		case r <= 0xffff:
			y.text = fmt.Appendf(y.text, `\u%04X`, r)
		default:
			y.text = fmt.Appendf(y.text, `\U%08X`, r)
		}
		s = s[size:]
	}
	y.put(`"`)
}
