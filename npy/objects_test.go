package npy_test

import (
	"bytes"
	"io"
	"testing"

	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/npy"
)

func TestObjectArrays(t *testing.T) {
	for name, want := range map[string]string{
		"dict":        "{'lr': 0.5, 'w': float32[3]}",
		"ragged":      "[int64[2], int64[3]]",
		"object_grid": "[[1, 'a'], [None, 2.5]]",
	} {
		tree := check.Must(npy.Load(fixtures + name + ".npy"))
		check.Equal(t, nested.Repr(tree), want)
		again := written(tree)
		check.Equal(t, string(again[:128]), string(contents(name)[:128]))
		check.Equal(t, nested.Repr(check.Must(npy.LoadBytes(again))), want)
	}
}

func TestNoValueChangesToFitADType(t *testing.T) {
	for want, v := range map[string]any{
		"[1, 'a']":                []any{1, "a"},
		"[True, 2]":               []any{true, 2},
		"[9007199254740993, 0.5]": []any{int64(1<<53 + 1), 0.5},
		"[[1], [2, 3]]":           []any{[]any{1}, []any{2, 3}},
		`'a\x00'`:                 "a\x00",
		"None":                    nil,
		"[]":                      []any{},
	} {
		check.Equal(t, nested.Repr(check.Must(npy.LoadBytes(written(v)))), want)
	}
}

func TestConcatenatedArrays(t *testing.T) {
	r := struct{ io.Reader }{bytes.NewReader(contents("concatenated"))}
	for _, want := range []string{"uint8[3]", "{'k': 1}", "float32[2 3]"} {
		check.Equal(t, nested.Repr(check.Must(npy.Read(r))), want)
	}
	_, err := npy.Read(r)
	check.Fails(t, err, io.EOF)
}

func TestRecordsOfObjectsKeepTheirFields(t *testing.T) {
	var file bytes.Buffer
	check.OK(t, npy.Write(&file, check.Must(npy.Load(fixtures+"object_record.npy"))))
	check.Contains(t, file.Bytes(), "name")
	check.Equal(t, nested.Repr(check.Must(npy.Read(&file))), "[(1, 'a')]")
}
