package textfile_test

import (
	"bytes"
	"errors"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/pickle"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
	"github.com/tensorio/tensorio/textfile"
)

// describeTree gives the classes and arguments in a tree, and each leaf.
func describeTree(t *testing.T, tree any) []string {
	lines := []string{nested.Repr(tree)}
	check.OK(t, nested.Walk(tree, func(path string, leaf any) error {
		lines = append(lines, path+" "+nested.Repr(leaf))
		return nil
	}))
	return lines
}

func TestPythonTagsGiveWhatAPickleDoes(t *testing.T) {
	got := check.Must(textfile.Load(fixtures + "tags.yaml"))
	want := check.Must(pickle.Load(fixtures + "tags.pkl"))
	check.Equal(t, describeTree(t, got), describeTree(t, want))
	weights := check.Must(nested.Find(got, "weights")).(*tensor.Tensor)
	check.Equal(t, check.Must(tensor.Values[int16](weights)), []int16{0, 1, 2, 3})
	check.Equal(t, check.Must(nested.Find(got, "again.depth")), any(int64(3)))
	var saved bytes.Buffer
	check.OK(t, pickle.Write(&saved, got))
	check.Equal(t, describeTree(t, check.Must(pickle.Read(&saved))), describeTree(t, want))
}

func TestPythonTagsAreGlobals(t *testing.T) {
	globals := check.Must(registry.Globals(fixtures + "tags.yaml"))
	check.Equal(t, globals[0], nested.Global{Module: "argparse", Name: "Namespace"})
	for text, name := range map[string]string{
		"!!python/object/apply:os.system [ls]": "os.system",
		"!!python/name:eval ''":                "builtins.eval",
		"!!python/module:os ''":                "importlib.import_module",
	} {
		check.Must(codec.LoadBytes(textfile.YAML{}, []byte(text)))
		_, err := codec.LoadBytes(textfile.YAML{}, []byte(text), codec.KnownGlobalsOnly())
		check.Fails(t, err, nil, name)
	}
}

func TestBadPythonTags(t *testing.T) {
	for text, kind := range map[string]error{
		"!!python/object:a.B [1]":                    codec.ErrDamaged,
		"!!python/name:a.B text":                     codec.ErrDamaged,
		"!!python/object/new:a.B {arguments: []}":    codec.ErrDamaged,
		"!!python/object/apply:a.B {kwds: {a: 1}}":   errors.ErrUnsupported,
		"&a !!python/object/apply:a.B [*a, *a]":      codec.ErrLimit,
		"!!python/complex x":                         codec.ErrDamaged,
		"{? !!python/tuple [[1]] : 2}":               codec.ErrDamaged,
		"!!python/object/apply:set {listitems: [1]}": codec.ErrDamaged,
	} {
		_, err := codec.LoadBytes(textfile.YAML{}, []byte(text))
		check.Fails(t, err, kind, "line 1")
	}
}
