package pyjson_test

import (
	"math/big"
	"strings"
	"testing"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/python/pyjson"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
)

func parse(text string) (any, error) { return pyjson.Parse([]byte(text), scope.Default.Fresh()) }

func TestParse(t *testing.T) {
	for text, want := range map[string]string{
		" [1E2, -0, -0.0, 1e999, NaN, -Infinity]\r\n": "[100.0, 0, -0.0, inf, nan, -inf]",
		`{"b": 1, "a": {}, "b": [null, true]}`:        "{'b': [None, True], 'a': {}}",
		`{"\u0061": "\n", "\u0062": "\/"}`:            `{'a': '\n', 'b': '/'}`,
		`"\ud83d\ude00 \ud83d\u0041 \ude00"`:          `'😀 \ud83dA \ude00'`,
	} {
		check.Equal(t, nested.Repr(check.Must(parse(text))), want)
	}
}

func TestIntegers(t *testing.T) {
	check.Equal(t, check.Must(parse("-9223372036854775808")), any(int64(-1<<63)))
	long := "-" + strings.Repeat("1234567", 500)
	check.Equal(t, check.Must(parse(long)).(*big.Int).String(), long)
	_, err := parse(strings.Repeat("9", 4<<20))
	check.Fails(t, err, fault.ErrLimit, "digits")
}

func TestErrorsSayWhere(t *testing.T) {
	for text, says := range map[string]string{
		"[1,\n 2,]": "line 2, column 4", "nan": "a value", "-NaN": "a value", "01": "nothing after", "[1.]": "a digit",
		"{'a': 1}": "double quotes", "[1 // c\n]": "no comments", "{}\n{}": "JSON Lines", `"C:\data"`: "backslash",
		"\"a\nb\"": "escaped", `"\u12_4"`: "hexadecimal", "\"\xe9 \"": "UTF-8",
	} {
		_, err := parse(text)
		check.Fails(t, err, fault.ErrDamaged, says)
	}
}

func TestEveryPrefixIsTruncated(t *testing.T) {
	const text = `{"é\ud83d\ude00\n": [true, -1.5e+3, -Infinity, null]}`
	for n := range len(text) {
		_, err := parse(text[:n])
		check.Fails(t, err, fault.ErrTruncated)
	}
}

func TestAppendString(t *testing.T) {
	const s = "\"/<\n\x01\x7fé😀\xed\xa0\x80\xff"
	check.Equal(t, string(pyjson.AppendString(nil, s)), `"\"/<\n\u0001\u007f\u00e9\ud83d\ude00\ud800\udcff"`)
}
