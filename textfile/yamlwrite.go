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
	spaces := int(codec.OptionValue[indent](dst.Options()))
	p, err := newPrinter(dst, tree, "YAML")
	if err != nil {
		return err
	}
	p.indent = cmp.Or(spaces, 2)
	if p.indent < 2 {
		return fault.Unsupported("YAML needs an indentation of 2 spaces or more, so textfile.Indent cannot be %d", p.indent)
	}
	y := yamlPrinter{p}
	err = y.value(tree, -y.indent, atStart)
	y.put("\n")
	return y.finish(err)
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
func (y *yamlPrinter) value(v any, column int, p place) error {
	v = simplifiedForYAML(v)
	s, isSequence := sequenceOf(v)
	if isSequence && s.len > 0 && !s.row {
		return y.list(s, column, p)
	}
	switch v := v.(type) {
	case *tensor.Tensor:
		return y.asLists(v, func(v any) error { return y.value(v, column, p) })
	case *nested.Dict:
		if v.Len() > 0 {
			return y.dict(v, column+y.indent, p)
		}
	}
	if p != atStart {
		y.put(" ")
	}
	switch v := v.(type) {
	case *nested.Dict:
		y.put("{}")
		return nil
	case *nested.Set:
		members := new(nested.Dict)
		for member := range v.All() {
			members.Set(member, nil)
		}
		y.put("!!set")
		return y.value(members, column, afterKey)
	}
	if isSequence {
		return y.row(s)
	}
	return y.scalar(v, false)
}

// simplifiedForYAML leaves dates, which YAML has.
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

func (y *yamlPrinter) list(s sequence, column int, p place) error {
	if p != afterKey {
		column += y.indent
	}
	return y.each(s, func(i int, item any) error {
		y.startItem(i, column, p)
		y.put("-")
		return y.value(item, column, afterDash)
	})
}

func (y *yamlPrinter) row(s sequence) error {
	y.put("[")
	err := y.each(s, func(i int, item any) error {
		if i > 0 {
			y.put(", ")
		}
		return y.scalar(item, true)
	})
	y.put("]")
	return err
}

func (y *yamlPrinter) dict(d *nested.Dict, column int, p place) error {
	const longestSimpleKey = 1000 // a parser looks no further than 1,024 characters for the colon
	return y.entries(d, func(i int, key, value any) error {
		key = simplifiedForYAML(key)
		if _, tuple := key.(nested.Tuple); tuple {
			return fault.Type("yaml.safe_load cannot read %s as a key; replace it, or save as a pickle", nested.Describe(key))
		}
		y.startItem(i, column, p)
		start := len(y.text)
		if err := y.scalar(key, false); err != nil {
			return err
		}
		if len(y.text)-start > longestSimpleKey {
			y.text = append(y.text[:start], "? "+string(y.text[start:])...)
			y.newLine(column)
		}
		y.put(":")
		return y.value(value, column, afterKey)
	})
}

func (y *yamlPrinter) scalar(v any, inRow bool) error {
	switch v := v.(type) {
	case float64:
		y.float(v)
	case string:
		if err := y.checkString(v); err != nil {
			return err
		}
		y.string(v, inRow)
	case []byte:
		y.put(`!!binary "` + base64.StdEncoding.EncodeToString(v) + `"`)
	default:
		t, kind, ok := pytime.Time(v)
		if !ok {
			return y.common(v)
		}
		y.put(pytime.Format(t, kind))
	}
	return nil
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
