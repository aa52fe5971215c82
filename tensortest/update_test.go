package tensortest_test

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/pickle"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
	"github.com/tensorio/tensorio/tensortest"
)

var update = tensortest.Update(true)

func read(path string) []byte { return check.Must(os.ReadFile(path)) }

func fileOf(t *testing.T, name string, data []byte) string {
	path := filepath.Join(t.TempDir(), name)
	check.OK(t, os.WriteFile(path, data, 0o600))
	return path
}

func copyOf(t *testing.T, fixture string) string {
	return fileOf(t, filepath.Base(fixture), read("../testdata/"+fixture))
}

func savedAs(t *testing.T, name string, v any, opts ...codec.Option) string {
	path := filepath.Join(t.TempDir(), name)
	check.OK(t, registry.Save(path, v, opts...))
	return path
}

// members lists a zip file, with the method and the checksum of each member.
func members(path string) map[string][2]uint32 {
	archive := check.Must(zip.OpenReader(path))
	defer archive.Close()
	list := map[string][2]uint32{}
	for _, f := range archive.File {
		if !f.FileInfo().IsDir() {
			list[f.Name] = [2]uint32{uint32(f.Method), f.CRC32}
		}
	}
	return list
}

func TestUpdateKeepsTheOtherMembers(t *testing.T) {
	for fixture, key := range map[string]string{
		"npz/mixed.npz": "bare", "npz/deflated.npz": "w", "npz/macos.npz": "w", "npz/windows.npz": "w", "npz/objects.npz": "w",
	} {
		path := copyOf(t, fixture)
		want := members(path)
		shape := tensortest.Load(t, "../testdata/"+fixture, key).Shape()
		got := check.Must(tensor.New([]float32{9, 9, 9, 9, 9, 9}[:map[int]int{1: 2, 2: 6}[len(shape)]], shape...))
		tensortest.AssertFile(t, got, path, key, update)
		now := members(path)
		for name, m := range want {
			if strings.TrimSuffix(name, ".npy") == key {
				want[name] = [2]uint32{m[0], now[name][1]}
			}
		}
		check.Equal(t, now, want)
	}
}

func TestUpdateKeepsTheOtherValues(t *testing.T) {
	for _, fixture := range []string{"matfile/octave_v6.mat", "matfile/octave_v7.mat", "matfile/scipy_compressed.mat", "pth/linear.pt"} {
		path := copyOf(t, fixture)
		old := read(path)
		tensortest.AssertFile(t, tensortest.New(t, []float64{1}, 1, 1), path, "added", update)
		now := check.Must(registry.Load(path)).(*nested.Dict)
		now.Delete("added")
		tensortest.AssertTreeFile(t, now, "../testdata/"+fixture, "", tensortest.EqualNaN())
		if strings.HasSuffix(fixture, ".mat") {
			check.Equal(t, read(path)[128], old[128]) // the type of the first variable says whether it is compressed
		}
	}
	tensortest.AssertTreeFile(t, 1, copyOf(t, "pth/devices.pt"), "0", update)
}

func TestUpdateKeepsTheDType(t *testing.T) {
	for _, name := range []string{"a.npz", "a.pt", "a.pkl", "a.safetensors"} {
		path := savedAs(t, name, map[string]any{"out": map[string]any{"y": []float64{1}, "n": []int8{1}}})
		tensortest.AssertFile(t, vector[float32](2), path, "out.y", update, tensortest.IgnoreDType())
		check.Equal(t, tensortest.Load(t, path, "out.y").DType(), tensor.Float64)
		tensortest.AssertTreeFile(t, map[string]any{"y": []float32{3}, "n": []int{4}}, path, "out", update, tensortest.IgnoreDType())
		tensortest.AssertTreeFile(t, map[string]any{"y": []float64{3}, "n": []int8{4}}, path, "out")

		old := read(path)
		err := failure(t, func(t tensortest.TB) { tensortest.AssertFile(t, vector[float32](2), path, "out.y", update) })
		check.Fails(t, err, nil, `"out.y"`, "float64", "IgnoreDType")
		err = failure(t, func(t tensortest.TB) {
			tensortest.AssertFile(t, vector(300), path, "out.n", update, tensortest.IgnoreDType())
		})
		check.Fails(t, err, nil, "int8, cannot hold")
		check.Equal(t, read(path), old)
	}
}

func TestUpdateKeepsMetadata(t *testing.T) {
	for _, name := range []string{"a.safetensors", "a.gguf"} {
		path := savedAs(t, name, map[string]any{"y": []float32{1}}, codec.WithMetadata(map[string]string{"by": "me"}))
		tensortest.AssertTreeFile(t, map[string]any{"y": []float32{2}}, path, "", update)
		check.Equal(t, nested.Repr(codec.Metadata(check.Must(registry.Load(path)))), "{'by': 'me'}")
	}
}

func TestUpdateKeepsTheStyle(t *testing.T) {
	var zipped bytes.Buffer
	z := gzip.NewWriter(&zipped)
	check.Must(z.Write(read(savedAs(t, "a.pkl", map[string]any{"y": 1}, pickle.Protocol(2)))))
	check.OK(t, z.Close())
	path := fileOf(t, "a.pkl", zipped.Bytes())
	tensortest.AssertFile(t, vector(2), path, "y", update)
	check.Equal(t, check.Must(io.ReadAll(check.Must(gzip.NewReader(bytes.NewReader(read(path))))))[:2], []byte{0x80, 2})

	for name, text := range map[string]string{"a.json": "{\n    \"y\": 1\n}", "a.yaml": "z:\n    x: a#b\n'y': 1\n", "a.jsonl": "{\"y\": 1}\n"} {
		path = fileOf(t, name, []byte(text))
		tensortest.AssertFile(t, tensor.Scalar(2), path, map[bool]string{false: "y", true: "0.y"}[name == "a.jsonl"], update)
		check.Equal(t, string(read(path)), strings.Replace(text, "1", "2", 1))
	}
}

func TestUpdateRefusesWhatItCannotKeep(t *testing.T) {
	version2 := read(savedAs(t, "a.gguf", map[string]any{"y": []float32{1}}))
	version2[4] = 2
	noted := append(read(savedAs(t, "a.npy", map[string]any{"y": 1})), `{"unit": "m"}`...)
	for path, cause := range map[string]string{
		copyOf(t, "matfile/twin_v73.mat"):                                      "7.3",
		copyOf(t, "matfile/scipy_v4.mat"):                                      "version 4",
		copyOf(t, "matfile/big_endian.mat"):                                    "big-endian",
		copyOf(t, "pth/legacy_module.pt"):                                      "legacy",
		copyOf(t, "pth/script.pt"):                                             "TorchScript",
		copyOf(t, "pth/deflated.pt"):                                           "compression",
		copyOf(t, "hdf5/model.keras"):                                          "Keras archive",
		fileOf(t, "a.gguf", version2):                                          "version",
		fileOf(t, "a.yaml", []byte("x: 1 # metres\n")):                         "comments",
		fileOf(t, "a.pkl", []byte("(dp0\n.")):                                  "protocol",
		savedAs(t, "a.safetensors.index.json", map[string]any{"x": []int8{1}}): "one file",
		fileOf(t, "a.npy", noted):                                              "follows",
	} {
		old := read(path)
		err := failure(t, func(t tensortest.TB) { tensortest.AssertFile(t, vector[float32](2), path, "added", update) })
		check.Fails(t, err, nil, path, cause)
		if !bytes.Equal(read(path), old) {
			t.Errorf("%s has changed", path)
		}
	}
}

func TestStringsAgainstATextArray(t *testing.T) {
	path := savedAs(t, "a.npz", map[string]any{"ids.0": "a", "ids.1": "b"})
	got := map[string]any{"ids": []string{"a", "bc"}, "name": "x"}
	tensortest.AssertTreeFile(t, got["ids"], path, "ids", update)
	tensortest.AssertTreeFile(t, got, path, "", update)
	check.Equal(t, nested.Repr(check.Must(registry.Load(path))), "{'ids': U2[2], 'name': U1[]}")
	err := failure(t, func(t tensortest.TB) { tensortest.AssertTreeFile(t, []string{"a", "b"}, path, "ids") })
	check.Fails(t, err, nil, "got 'b', want 'bc'")
}

func TestWhatCannotBeComparedIsNotEqual(t *testing.T) {
	const a, b, objects = "../testdata/hdf5/references_a.h5", "../testdata/hdf5/references_b.h5", "../testdata/matfile/objects_v73.mat"
	tree := check.Must(registry.Load(a))
	for key, cause := range map[string]string{"regions": `"0.@args.1": got b'`, "type": "Datatype", "unnamed": "cannot be compared"} {
		err := failure(t, func(t tensortest.TB) { tensortest.AssertTreeFile(t, check.Must(nested.Find(tree, key)), b, key) })
		check.Fails(t, err, nil, cause)
	}
	tensortest.AssertTreeFile(t, check.Must(nested.Find(tree, "regions")), a, "regions")
	check.Fails(t, failure(t, func(t tensortest.TB) { tensortest.AssertFiles(t, objects, objects) }), nil, "cannot be compared")
}

func TestUpdateCompressesWhenAsked(t *testing.T) {
	const zeros = 1 << 14
	for _, name := range []string{"a.npz", "a.mat"} {
		path := savedAs(t, name, map[string]any{"big": make([]float32, zeros)})
		tensortest.AssertFile(t, tensortest.New(t, []int{1}, 1, 1), path, "y", update, tensortest.With(codec.Compress()))
		check.Equal(t, tensortest.Values[float32](t, path, "big"), make([]float32, zeros))
		if size := len(read(path)); size > zeros {
			t.Errorf("%s has %d bytes, want at most %d", name, size, zeros)
		}
	}
}

func TestAnOptionMustSuitOneOfTwoFiles(t *testing.T) {
	pickled, text := savedAs(t, "a.pkl", 1), jsonFile(t, "[1]")
	all := tensortest.With(codec.AllValues())
	tensortest.AssertFiles(t, text, pickled, all)
	tensortest.AssertFiles(t, pickled, text, all)
	check.Fails(t, failure(t, func(t tensortest.TB) { tensortest.AssertFiles(t, text, text, all) }), nil, "neither file")
}
