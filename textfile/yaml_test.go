package textfile_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/textfile"
)

func TestYAMLScalars(t *testing.T) {
	for text, want := range map[string]string{
		"1e-3": "0.001", "1E3": "1000.0", "-1.5e3": "-1500.0", "1.e-3": "0.001", ".5": "0.5", "1_0.5": "10.5",
		"-.inf": "-inf", ".NaN": "nan", "1:30.5": "90.5", "-0.0": "-0.0",
		"017": "15", "-0x1F": "-31", "0b11": "3", "1_000": "1000", "-61:30": "-3690", "18446744073709551616": "18446744073709551616",
		"yes": "True", "Off": "False", "~": "None", "": "None",
		"2001-01-02":             "datetime.date(2001, 1, 2)",
		"2001-1-2T03:04:05.25":   "datetime.datetime(2001, 1, 2, 3, 4, 5, 250000)",
		"2001-01-02 03:04:05 -5": "datetime.datetime(2001, 1, 2, 3, 4, 5, 0, datetime.timezone(datetime.timedelta(0, -18000)))",
		"'1'":                    "'1'", "!!str 1": "'1'", "!!float 1": "1.0", `!!int "7"`: "7", "!!binary aGk=": "b'hi'",
		`"\/ \\/ \ud83d\ude00"`: `'/ \\/ 😀'`, `'\/ \ud83d'`: `'\\/ \\ud83d'`,
	} {
		reads(t, "yaml", "a: "+text, "{'a': "+want+"}")
		reads(t, "yaml", check.Must(spell("yaml", check.Must(parse("yaml", text)))), want)
	}
	for _, text := range strings.Fields("y n yEs -.5 0o17 0X1F 08 0:30 1:60 2001-1-2 1.2.3 12e45678 nan") {
		reads(t, "yaml", text, "'"+text+"'")
	}
}

func TestYAMLStructures(t *testing.T) {
	for text, want := range map[string]string{
		"{a: 1, b: 2, a: 3}":                       "{'a': 3, 'b': 2}",
		"{on: 1, 2: 2, ~: 3, =: 4, '<<': 5}":       "{True: 1, 2: 2, None: 3, '=': 4, '<<': 5}",
		"{c: 0, <<: [{a: 1, c: 1}, {a: 2, b: 2}]}": "{'a': 1, 'b': 2, 'c': 0}",
		"[&x {a: 1}, {<<: *x, <<: {a: 2}}]":        "[{'a': 1}, {'a': 2}]",
		"!!omap [a: 1, b: 2]":                      "[('a', 1), ('b', 2)]",
		"!!python/tuple [1, 2]":                    "(1, 2)",
		"# c\n%YAML 1.2\n---\na: 1\n...\n":         "{'a': 1}",
	} {
		reads(t, "yaml", text, want)
	}
	loop := check.Must(parse("yaml", "&a [*a]")).(*nested.List)
	check.Same(t, loop.Items[0], loop)

	tree := check.Must(textfile.Load(fixtures + "types.yaml"))
	check.Same(t, check.Must(nested.Find(tree, "tied.0")), check.Must(nested.Find(tree, "tied.1")))
	check.Equal(t, check.Must(spell("yaml", tree)), `day: 2024-01-31
moment: 2024-01-31T03:04:05.000600-05:00
bytes: !!binary "AP8="
set: !!set
  3: null
tied:
- - 1
  - 2
- - 1
  - 2
7: a number as a key
`)
}

func TestYAMLStringsSurvive(t *testing.T) {
	parts := []string{"", "a", " ", ":", "#", "'", `"`, `\`, "/", "\n", "-", "no", "1e3", "é", "\u0085", "\u2028", "\ufeff", "\x00", strings.Repeat("k", 1100)}
	d := new(nested.Dict)
	for _, a := range parts {
		for _, b := range parts {
			d.Set(a+b, "a"+a+b)
		}
	}
	back := check.Must(parse("yaml", check.Must(spell("yaml", nested.NewList(d))))).(*nested.List).Items[0].(*nested.Dict)
	check.Equal(t, back.Len(), d.Len())
	for key, want := range d.All() {
		got, _ := back.Get(key)
		check.Equal(t, got, want)
	}
}

func TestYAMLErrors(t *testing.T) {
	for _, c := range []struct {
		text string
		kind error
		says string
	}{
		{"a: 1\n---\nb: 2", errors.ErrUnsupported, "line 2: a second YAML document"},
		{"\na: !Ref b", errors.ErrUnsupported, "line 2"},
		{"a: {{ name }}", errors.ErrUnsupported, "placeholder"},
		{strings.Repeat("%TAG !a! b\n", 200) + "---", errors.ErrUnsupported, "%TAG"},
		{"a: 2001-13-45", codec.ErrDamaged, "quotes"},
		{"a: =", codec.ErrDamaged, "quotes"},
		{"a: 0x_", codec.ErrDamaged, "not a valid int"},
		{"a: !!int ''", codec.ErrDamaged, "not a valid int"},
		{"a: !!binary '*'", codec.ErrDamaged, "not a valid binary"},
		{"!!omap [1]", codec.ErrDamaged, "one key"},
		{"a: {<<: 1}", codec.ErrDamaged, "takes a mapping"},
		{"&a {<<: *a}", codec.ErrDamaged, "contains it"},
		{"a: *b", codec.ErrDamaged, "unknown anchor"},
		{"a:\n\tb: 1", codec.ErrDamaged, "line 2: found character"},
		{"a: 1\nb: 2\nc: [1,\n", codec.ErrDamaged, "or a later one"},
		{"a: 1\nb: \x1b", codec.ErrDamaged, "line 2"},
		{"a: 'b", codec.ErrTruncated, "quoted string"},
		{"<!DOCTYPE html>\n<html></html>", codec.ErrDamaged, "web page"},
	} {
		_, err := parse("yaml", c.text)
		check.Fails(t, err, c.kind, c.says)
	}
}

func TestYAMLBombs(t *testing.T) {
	chain := func(n int, link string) string {
		var b strings.Builder
		b.WriteString("- &a0 {x: 1}\n")
		for i := range n {
			fmt.Fprintf(&b, "- &a%d %s\n", i+1, strings.ReplaceAll(link, "@", fmt.Sprint("a", i)))
		}
		return b.String()
	}
	_, err := parse("yaml", chain(60, "[*@, *@]"))
	check.Fails(t, err, codec.ErrLimit, "SharedValues")
	_, err = parse("yaml", chain(1100, "[*@]"))
	check.Fails(t, err, codec.ErrLimit, "Depth")
	_, err = parse("yaml", chain(300, "{<<: *@, @: 1}"), codec.WithLimits(codec.Limits{SharedValues: 1000, ExpansionRatio: 10}))
	check.Fails(t, err, codec.ErrLimit, "merges")
	check.Must(parse("yaml", chain(60, "{<<: [*@, *@]}")))
}
