package textfile_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf16"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
	"github.com/tensorio/tensorio/textfile"
)

const fixtures = "../testdata/textfile/"

func parse(format, text string, opts ...codec.Option) (any, error) {
	return textfile.LoadBytes([]byte(text), append(opts, codec.Format(format))...)
}

func spell(format string, v any, opts ...codec.Option) (string, error) {
	var b strings.Builder
	err := textfile.Write(&b, v, append(opts, codec.Format(format))...)
	return b.String(), err
}

func reads(t *testing.T, format, text, want string) {
	t.Helper()
	if v, err := parse(format, text); err != nil || nested.Repr(v) != want {
		t.Errorf("%s %q: got %s, %v; want %s", format, text, nested.Repr(v), err, want)
	}
}

func TestFixturesHoldPythonsValues(t *testing.T) {
	const want = `{'name': 'réseau 😀 <b>', 'floats': [1.0, -0.0, 1e-05, 0.0001, 1e+16, 0.1, inf, -inf, nan], ` +
		`'ints': [0, -7, 9223372036854775807, 9223372036854775808, -1000000000000000000000000000000], ` +
		`'flags': {'on': True, 'off': False, 'unset': None}, ` +
		`'lookalikes': ['yes', '1:30', '017', '0o17', '08', '-.5', '2001-1-2', '=', '<<'], ` +
		`'texts': ['', 'two\nlines', 'tab\t\x7f', 'a: b', 'back\\/slash', 'lone \ud800'], 'empty': [[], {}]}`
	for _, name := range []string{"values.json", "values.yaml", "flow.yml", "canonical.yaml"} {
		tree := check.Must(textfile.Load(fixtures + name))
		check.Equal(t, nested.Repr(tree), want)
		reads(t, "yaml", check.Must(spell("yaml", tree)), want)
		reads(t, "yaml", check.Must(spell("yaml", tree, textfile.Indent(5))), want)
	}
}

func TestWritesPythonsJSON(t *testing.T) {
	tree := check.Must(textfile.Load(fixtures + "values.yaml"))
	check.Equal(t, check.Must(spell("json", tree)), string(check.Must(os.ReadFile(fixtures+"values.json"))))
	check.Equal(t, check.Must(spell("json", tree, textfile.Indent(2), textfile.SortKeys())), string(check.Must(os.ReadFile(fixtures+"sorted.json"))))
	keys := map[any]int{10: 0, 9: 0, 1.5: 0, false: 0, nil: 0, "a": 0}
	check.Equal(t, check.Must(spell("json", keys)), `{"false": 0, "1.5": 0, "9": 0, "10": 0, "a": 0, "null": 0}`)
}

func wide(text string, bits int, order binary.ByteOrder) string {
	if bits == 16 {
		return string(check.Must(binary.Append(nil, order, utf16.Encode([]rune(text)))))
	}
	return string(check.Must(binary.Append(nil, order, []rune(text))))
}

func TestEncodingsAndLineEnds(t *testing.T) {
	for format, clean := range map[string]string{
		"json": "{\n\"é\": \"😀\"\n}\n", "jsonl": "\"é\"\n\n\"😀\"\n", "yaml": "a: |\n  é\n  😀\n", "txt": "é\n😀\n",
	} {
		want := nested.Repr(check.Must(parse(format, clean)))
		crlf := strings.ReplaceAll(clean, "\n", "\r\n")
		forms := []string{crlf, "\ufeff" + crlf}
		for _, order := range []binary.ByteOrder{binary.LittleEndian, binary.BigEndian} {
			forms = append(forms, wide("\ufeff"+crlf, 16, order))
			_, err := parse(format, wide("\ufeff"+clean, 32, order))
			check.Fails(t, err, errors.ErrUnsupported, "UTF-32", "convert the file to UTF-8")
			for _, bits := range []int{16, 32} {
				if format == "txt" {
					continue // NULs are text
				}
				_, err := parse(format, wide(clean, bits, order))
				check.Fails(t, err, codec.ErrDamaged, "no byte-order mark")
			}
		}
		for _, form := range forms {
			reads(t, format, form, want)
			v, err := textfile.Read(iotest.OneByteReader(strings.NewReader(form)), codec.Format(format))
			check.OK(t, err)
			check.Equal(t, nested.Repr(v), want)
		}
		_, err := parse(format, "\n\"caf\xe9 noir\"\n")
		check.Fails(t, err, codec.ErrDamaged, "line 2", "legacy encoding")
		_, err = parse(format, "\"\xff\xfe\"\n") // the bytes of a mark, but not at the start
		check.Fails(t, err, codec.ErrDamaged, "line 1", "legacy encoding")
		_, err = parse(format, wide("\ufeff12", 16, binary.BigEndian)+"\x00")
		check.Fails(t, err, codec.ErrTruncated, "UTF-16")
		_, err = parse(format, "\xff\xfe\x00\xd8a\x00")
		check.Fails(t, err, codec.ErrDamaged, "00 d8")
		_, err = parse(format, string(check.Must(os.ReadFile(fixtures+"log.jsonl.gz"))))
		check.Fails(t, err, codec.ErrDamaged, "gzipped")
	}
	check.Equal(t, check.Must(textfile.Load(fixtures+"notes.txt")), any("café\nthé\n"))
	reads(t, "txt", check.Must(spell("txt", "\ufeffa")), `'\ufeffa'`)
	reads(t, "txt", check.Must(spell("txt", "a\x00b\x00")), `'a\x00b\x00'`)
	reads(t, "txt", "a\x00b\x00", `'a\x00b\x00'`)
}

func TestBrokenWideTextIsNeverReplaced(t *testing.T) {
	// Long enough for several buffers, with U+FFFD as a real character.
	const lines = 3000
	text := strings.Repeat("\"\ufffd😀\"\n", lines)
	for _, c := range []struct {
		bits   int
		order  binary.ByteOrder
		broken string
	}{
		{16, binary.LittleEndian, "\xfd\xdb"},
		{16, binary.BigEndian, "\xdc\x00\xdc\x00"},
	} {
		valid := wide("\ufeff"+text, c.bits, c.order)
		check.Equal(t, check.Must(parse("txt", valid)), any(text))
		broken := valid + c.broken + wide("1\n", c.bits, c.order)
		_, err := parse("txt", broken)
		check.Fails(t, err, codec.ErrDamaged, "line 3001", "not valid UTF-")
		values, err := collect(textfile.ReadLines(iotest.OneByteReader(strings.NewReader(broken))))
		check.Fails(t, err, codec.ErrDamaged, "line 3001")
		check.Equal(t, len(values), lines)
		_, err = parse("txt", valid+wide("😀", c.bits, c.order)[:2])
		check.Fails(t, err, codec.ErrTruncated, "line 3001")
	}
}

func TestEmptyFiles(t *testing.T) {
	reads(t, "txt", "", "''")
	reads(t, "jsonl", "", "[]")
	reads(t, "yaml", "", "None")
	reads(t, "yaml", "# nothing\n", "None")
	_, err := parse("json", "")
	check.Fails(t, err, codec.ErrTruncated, "empty")
}

func TestChoosesByName(t *testing.T) {
	folder := t.TempDir()
	for name, want := range map[string]string{"a.JSON": `["x"]`, "данные.Yml": "- x\n", "a.ndjson": "\"x\"\n"} {
		path := filepath.Join(folder, name)
		check.OK(t, textfile.Save(path, []string{"x"}, codec.NoSync()))
		check.Equal(t, string(check.Must(os.ReadFile(path))), want)
		f := check.Must(textfile.Open(path))
		check.Equal(t, nested.Repr(f.Root()), "['x']")
		check.OK(t, f.Close())
	}
	check.Equal(t, check.Must(textfile.Load(filepath.Join(folder, "a.JSON"), codec.Format("txt"))), any(`["x"]`))
	check.Fails(t, textfile.Save(filepath.Join(folder, "a.toml"), 1), codec.ErrUnknownFormat, "a.toml", ".yaml")
	_, err := parse("npy", "1")
	check.Fails(t, err, codec.ErrUnknownFormat, "npy")
}

func TestTensorsBecomeLists(t *testing.T) {
	matrix := check.Must(tensor.New([]float32{1, 2, 3, 4, 5, 0.1}, 2, 3))
	for _, c := range []struct {
		v    any
		want string
	}{
		{check.Must(matrix.Permute(1, 0)), "[[1.0, 4.0], [2.0, 5.0], [3.0, 0.10000000149011612]]"},
		{tensor.Scalar(tensor.NewBFloat16(1.5)), "1.5"},
		{[]uint64{1, math.MaxUint64}, "[1, 18446744073709551615]"},
		{[][][]bool{{{true}, {false}}}, "[[[True], [False]]]"},
		{check.Must(tensor.New([]int8{}, 2, 0, 3)), "[[], []]"},
		{check.Must(tensor.FromStrings([]string{"a, b", "no"})), "['a, b', 'no']"},
	} {
		for _, format := range []string{"json", "yaml"} {
			reads(t, format, check.Must(spell(format, c.v)), c.want)
			reads(t, format, check.Must(spell(format, map[string]any{"a": c.v, "b": []any{c.v}})), "{'a': "+c.want+", 'b': ["+c.want+"]}")
		}
	}
	check.Equal(t, check.Must(spell("jsonl", [][]int{{1, 2}, {3, 4}})), "[1, 2]\n[3, 4]\n")
}

// largest notes the size of the largest write.
type largest struct {
	bytes.Buffer
	size int
}

func (l *largest) Write(b []byte) (int, error) {
	l.size = max(l.size, len(b))
	return l.Buffer.Write(b)
}

func TestLargeTensorIsWrittenInPieces(t *testing.T) {
	values := make([]int64, 200_000)
	for i := range values {
		values[i] = int64(i)
	}
	var out largest
	var done int64
	check.OK(t, textfile.Write(&out, values, codec.Progress(func(n, _ int64) { done = n })))
	check.AtMost(t, out.size, 128<<10)
	check.Equal(t, done, int64(8*len(values)))
	items := check.Must(textfile.Read(&out)).(*nested.List).Items
	check.Equal(t, len(items), len(values))
	for i, v := range items {
		if v != values[i] {
			t.Fatalf("element %d is %v", i, v)
		}
	}
}

func TestRefusesWhatItCannotHold(t *testing.T) {
	cycle := nested.NewList(nil)
	cycle.Items[0] = cycle
	inside := func(v any) any { return map[string]any{"a": []any{0, v}} }
	for _, format := range []string{"json", "yaml"} {
		for _, v := range []any{1i, "\xff", []complex64{1}, &nested.Object{}, nested.NewDict(nested.Entry{Key: nested.Tuple{1}})} {
			_, err := spell(format, inside(v))
			check.Fails(t, err, codec.ErrType, `"a.1`)
		}
		_, err := spell(format, cycle)
		check.Fails(t, err, codec.ErrType, "itself")
		_, err = spell(format, check.Must(tensor.New([]int8{}, 1<<30, 0)))
		check.Fails(t, err, codec.ErrLimit)
	}
	_, err := spell("json", inside([]byte("x")))
	check.Fails(t, err, codec.ErrType, `"a.1"`, "bytes")
	_, err = spell("json", map[any]int{1: 0, "1": 0})
	check.Fails(t, err, codec.ErrAmbiguous)
	_, err = spell("jsonl", inside(0))
	check.Fails(t, err, codec.ErrType, "list")
	_, err = spell("txt", 7)
	check.Fails(t, err, codec.ErrType, "string")
}

func TestLimitsAndFailingInput(t *testing.T) {
	canceled, cancel := context.WithCancel(t.Context())
	cancel()
	broken := errors.New("broken")
	for _, format := range []string{"json", "jsonl", "yaml"} {
		for _, depth := range []int{1001, 20_000} {
			_, err := parse(format, strings.Repeat("[", depth)+strings.Repeat("]", depth))
			check.Fails(t, err, codec.ErrLimit, "Limits.Depth")
		}
		check.Must(parse(format, strings.Repeat("[", 1000)+strings.Repeat("]", 1000)))
		list := "[" + strings.Repeat("0, ", 5000) + "0]"
		_, err := parse(format, list, codec.WithLimits(codec.Limits{Values: 5000}))
		check.Fails(t, err, codec.ErrLimit, "Limits.Values")
		_, err = parse(format, list, codec.WithLimits(codec.Limits{Memory: 100_000}))
		check.Fails(t, err, codec.ErrLimit, "Limits.Memory")
		_, err = parse(format, list, codec.Context(canceled))
		check.Fails(t, err, context.Canceled)
		_, err = textfile.Read(iotest.ErrReader(broken), codec.Format(format))
		check.Fails(t, err, broken)
		_, err = parse(format, "version https://git-lfs.github.com/spec/v1\nsize 7\n")
		check.Fails(t, err, codec.ErrDamaged, "Git LFS")
	}
}

func TestRepeatsOfASharedValueAreBounded(t *testing.T) {
	limits := codec.WithLimits(codec.Limits{SharedValues: 1 << 14, ExpansionRatio: 100})
	long := strings.Repeat("x", 20_000)
	records := make([]any, 500)
	for i := range records {
		records[i] = map[string]any{"id": i, "prompt": long, "label": 0}
	}
	for _, format := range []string{"json", "jsonl", "yaml"} {
		_, err := spell(format, slices.Repeat([]any{long}, 1000), limits)
		check.Fails(t, err, codec.ErrLimit, "Limits.SharedValues")

		inProportion := check.Must(spell(format, records, limits))
		check.Equal(t, strings.Count(inProportion, long), len(records))

		small := check.Must(spell(format, slices.Repeat([]any{long}, 1000), codec.WithLimits(codec.Limits{ExpansionRatio: 100})))
		check.Equal(t, strings.Count(small, long), 1000)
	}
	_, err := spell("yaml", slices.Repeat([]any{[]byte(long)}, 1000), limits)
	check.Fails(t, err, codec.ErrLimit, "Limits.SharedValues")
}
