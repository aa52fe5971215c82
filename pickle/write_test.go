package pickle_test

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/pickle"
	"github.com/tensorio/tensorio/tensor"
)

func save(v any, opts ...codec.Option) []byte {
	var file bytes.Buffer
	err := pickle.Write(&file, v, opts...)
	return check.Must(file.Bytes(), err)
}

func TestFixturesSurviveARoundTrip(t *testing.T) {
	for _, path := range check.Must(filepath.Glob(fixtures + "*.pkl")) {
		name := filepath.Base(path)
		if strings.HasPrefix(name, "bad_") {
			continue
		}
		tree := check.Must(pickle.Load(path))
		for protocol := 2; protocol <= 5; protocol++ {
			data := save(tree, pickle.Protocol(protocol))
			again := check.Must(pickle.LoadBytes(data))
			if name == "classes.pkl" {
				check.Equal(t, nested.Repr(at[*nested.Object](again, "2").Keywords), "{'k': 2}")
			}
			check.Equal(t, listing(again), listing(tree))
			check.Equal(t, save(again, pickle.Protocol(protocol)), data)
			if strings.HasPrefix(name, "graph") {
				checkGraph(t, again)
			}
		}
	}
}

func TestValuesGoBackAsWhatTheyWere(t *testing.T) {
	for name, texts := range map[string][]string{
		"torch":    {"_rebuild_parameter", "_load_from_bytes"},
		"others":   {"matrix", "ml_dtypes", "_mareconstruct", "scalar", "_convert_to_stringdtype_kwargs"},
		"library5": {"OrderedDict", "defaultdict", "Counter", "deque"},
	} {
		data := save(load("%s", name))
		for _, text := range texts {
			check.Contains(t, data, text)
		}
	}
}

func TestBytesAreAsPythonReadsThem(t *testing.T) {
	check.Equal(t, string(save(map[string]any{"k": []any{1, -1, "é", []byte{0xff}}}, pickle.Protocol(2))),
		"\x80\x02}q\x00(X\x01\x00\x00\x00kq\x01]q\x02(K\x01J\xff\xff\xff\xffX\x02\x00\x00\x00éq\x03"+
			"c_codecs\nencode\nq\x04X\x02\x00\x00\x00ÿX\x06\x00\x00\x00latin1q\x05\x86Reu.")
}

func TestWhatCannotBeWritten(t *testing.T) {
	endless := &nested.Object{Class: nested.Global{Module: "a", Name: "B"}}
	endless.Args = nested.Tuple{endless}
	for _, c := range []struct {
		value any
		kind  error
		text  string
	}{
		{tensor.Scalar(tensor.BFloat16(0)), codec.ErrType, `"outer.0": NumPy has no bfloat16`},
		{nested.NewDict(nested.Entry{Key: nested.NewList()}), codec.ErrType, "as a key"},
		{&nested.Object{Class: nested.Global{Name: "inline"}}, codec.ErrType, "no module"},
		{&nested.Object{Class: nested.Global{Module: "os\nsystem", Name: "x"}}, codec.ErrType, "no module"},
		{endless, codec.ErrLimit, "Depth"},
	} {
		check.Fails(t, pickle.Write(io.Discard, map[string]any{"outer": []any{c.value}}), c.kind, c.text)
	}
	path := filepath.Join(t.TempDir(), "x.pkl")
	check.Fails(t, pickle.Save(path, 1, pickle.Protocol(1)), errors.ErrUnsupported, "from 2 to 5")
	_, err := os.Stat(path)
	check.Fails(t, err, os.ErrNotExist)
}

func TestDottedNamesAreNotUnderstood(t *testing.T) {
	const data = "cbuiltins\ngetattr\n(ccollections\nOrderedDict\nVfromkeys\ntR."
	check.Equal(t, nested.Repr(check.Must(pickle.LoadBytes([]byte(data)))), "collections.OrderedDict.fromkeys")
	_, err := pickle.LoadBytes([]byte(data), codec.KnownGlobalsOnly())
	check.Fails(t, err, errors.ErrUnsupported, "getattr")
}

// SciPy's dok_matrix is such a dict, and cannot be given an item before its state.
func TestSubclassesAreFilledAsTheyWere(t *testing.T) {
	for base, contents := range map[string]string{"dict": "(I0\nI7\nd", "list": "(I7\nl"} {
		tree := check.Must(pickle.LoadBytes([]byte("ccopy_reg\n_reconstructor\n(cm\nC\nc__builtin__\n" + base + "\n" + contents + "tR(Vn\nI1\ndb.")))
		data := save(tree)
		check.Contains(t, data, "_reconstructor")
		check.Equal(t, listing(check.Must(pickle.LoadBytes(data))), "n: 1\n0: 7")
	}
}

func TestFortranOrderIsKept(t *testing.T) {
	const byColumn = "\x00\x00\x03\x00\x01\x00\x04\x00\x02\x00\x05\x00"
	check.Contains(t, save(at[any](load("arrays5"), "fortran")), byColumn)
}
