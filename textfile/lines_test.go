package textfile_test

import (
	"bytes"
	"io"
	"io/fs"
	"iter"
	"os"
	"strings"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/textfile"
)

func collect(lines iter.Seq2[any, error]) (values []any, err error) {
	for v, err := range lines {
		if err != nil {
			return values, err
		}
		values = append(values, v)
	}
	return values, nil
}

func TestLines(t *testing.T) {
	for _, name := range []string{"log.jsonl", "log.jsonl.gz"} {
		lines := textfile.Lines(name, codec.FS(os.DirFS(fixtures)))
		for range lines {
			break
		}
		list := nested.NewList(check.Must(collect(lines))...)
		check.Equal(t, check.Must(spell("jsonl", list)), string(check.Must(os.ReadFile(fixtures+"log.jsonl"))))
	}
	reads(t, "jsonl", "1\n \n\ufeff2\r\n\"a\u2028b\"", `[1, 2, 'a\u2028b']`)
	long := strings.Repeat("x", 200_000)
	check.Equal(t, check.Must(collect(textfile.ReadLines(strings.NewReader(`"`+long+"\"\n1")))), []any{long, int64(1)})
}

func TestLineErrors(t *testing.T) {
	values, err := collect(textfile.ReadLines(strings.NewReader("1\n\n{\"n\": }\n4\n")))
	check.Equal(t, len(values), 1)
	check.Fails(t, err, codec.ErrDamaged, "line 3, column 7")
	_, err = parse("jsonl", "1\n{\n}\n")
	check.Fails(t, err, codec.ErrDamaged, "line 2")
	_, err = parse("jsonl", "1\n{\"a\": ")
	check.Fails(t, err, codec.ErrTruncated, "line 2")
	_, err = parse("jsonl", "1\r2\r")
	check.Fails(t, err, codec.ErrDamaged, "carriage return")
	_, err = collect(textfile.Lines("absent.jsonl"))
	check.Fails(t, err, fs.ErrNotExist, "absent.jsonl")

	gzipped := check.Must(os.ReadFile(fixtures + "log.jsonl.gz"))
	_, err = collect(textfile.ReadLines(bytes.NewReader(gzipped[:len(gzipped)-12])))
	check.Fails(t, err, codec.ErrTruncated)
	gzipped[len(gzipped)-8]++
	_, err = collect(textfile.ReadLines(bytes.NewReader(gzipped)))
	check.Fails(t, err, codec.ErrDamaged, "checksum")
}

func TestLinesAreLimitedOneByOne(t *testing.T) {
	limits := codec.WithLimits(codec.Limits{Values: 10, Memory: 1000})
	text := strings.Repeat("[1, 2, 3]\n", 1000)
	check.Equal(t, len(check.Must(collect(textfile.ReadLines(strings.NewReader(text), limits)))), 1000)
	_, err := parse("jsonl", text, limits)
	check.Fails(t, err, codec.ErrLimit)
	_, err = collect(textfile.ReadLines(strings.NewReader("1\n"+strings.Repeat(" ", 2000)), limits))
	check.Fails(t, err, codec.ErrLimit, "line 2")
}

func TestLinesComeBeforeTheStreamEnds(t *testing.T) {
	r, w := io.Pipe()
	defer r.Close()
	go func() { _, _ = io.WriteString(w, "1234\n") }()
	for v, err := range textfile.ReadLines(r) {
		check.OK(t, err)
		check.Equal(t, v, any(int64(1234)))
		break
	}
}
