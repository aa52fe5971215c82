package onnx_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/onnx"
	"github.com/tensorio/tensorio/record"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
)

const testdata = "../testdata/onnx/"

// listing spells each leaf with its values, and marks the extras with a +.
func listing(t *testing.T, tree any) (lines []string) {
	t.Helper()
	check.OK(t, nested.Walk(tree, func(path string, leaf any) error {
		if _, extra := tree.(*nested.Dict).Origin.Extras.Get(path); extra {
			path = "+" + path
		}
		if w, ok := leaf.(*tensor.Tensor); ok {
			leaf = fmt.Sprint(w, " ", check.Must(tensor.Values[float64](w)))
		}
		lines = append(lines, fmt.Sprint(path, " ", leaf))
		return nil
	}))
	return lines
}

func get(tree any, path string) *tensor.Tensor {
	return check.Must(nested.Find(tree, path)).(*tensor.Tensor)
}

func TestEveryDType(t *testing.T) {
	const signed, unsigned = " [1 0 1 -2 1]", " [1 0 1 2 1]"
	var want []string
	for _, line := range []string{
		"FLOAT float32", "UINT8 uint8", "INT8 int8", "UINT16 uint16", "INT16 int16", "INT32 int32", "INT64 int64", "BOOL bool",
		"FLOAT16 float16", "DOUBLE float64", "UINT32 uint32", "UINT64 uint64", "COMPLEX64 complex64", "COMPLEX128 complex128",
		"BFLOAT16 bfloat16", "FLOAT8E4M3FN float8_e4m3fn", "FLOAT8E4M3FNUZ float8_e4m3fnuz", "FLOAT8E5M2 float8_e5m2",
		"FLOAT8E5M2FNUZ float8_e5m2fnuz", "UINT4 uint8", "INT4 int8", "FLOAT4E2M1 float4_e2m1fn", "FLOAT8E8M0 float8_e8m0fnu",
		"UINT2 uint8", "INT2 int8",
	} {
		values := signed
		switch {
		case strings.HasPrefix(line, "UINT"):
			values = unsigned
		case strings.HasPrefix(line, "BOOL"):
			values = " [1 0 1 1 1]"
		case strings.HasPrefix(line, "FLOAT8E8M0"):
			values = " [1 4 1 2 1]"
		}
		want = append(want, line+"[5 1]"+values)
	}
	for _, name := range []string{"raw.onnx", "lists.onnx"} {
		check.Equal(t, listing(t, check.Must(onnx.Load(testdata+name))), want)
	}
}

func TestWhatNodesHold(t *testing.T) {
	check.Equal(t, listing(t, check.Must(onnx.Load(testdata+"nodes.onnx"))), []string{
		"y.else_branch.w float32[2] [4 4]",
		"y.then_branch.w float32[2] [3 3]",
		"fc.bias float32[1] [5]",
		"words.0.0 a", "words.0.1 ", "words.1.0 é", "words.1.1 dd",
		"+/fc/Constant_output_0 float32[2] [1 2]",
		"+half float32[] [0.5]",
		"+axes int64[2] [0 -1]",
		"+word yes",
		"+filled.value float32[1] [7]",
		"+y.else_branch.c float32[1] [4]",
		"+y.then_branch.c float32[1] [3]",
		"+z.coefficients float32[2] [1.5 2.5]",
	})
}

func TestSparse(t *testing.T) {
	tree := check.Must(onnx.Load(testdata + "sparse.onnx"))
	check.Equal(t, listing(t, tree), []string{"flat float32[2 3] [0 7 0 0 0 8]", "pairs float32[2 3] [0 7 0 0 0 8]"})
	for _, name := range []string{"flat", "pairs"} {
		parts, _ := get(tree, name).Sparse()
		check.Equal(t, check.Must(tensor.Values[int](parts.Indices)), []int{0, 1, 1, 2})
	}
}

// countedFS counts the opens of each file.
type countedFS struct {
	fs.FS
	opens map[string]int
}

func (c countedFS) Open(name string) (fs.File, error) {
	c.opens[name]++
	return c.FS.Open(name)
}

func TestExternalData(t *testing.T) {
	folder := countedFS{os.DirFS(testdata), map[string]int{}}
	tree := check.Must(onnx.Load("external.onnx", codec.FS(folder)))
	check.Equal(t, listing(t, tree), []string{"fc.weight float32[2 3] [0 1 2 3 4 5]", "fc.bias float32[2] [1 2]", "+scale float32[1] [0.5]"})
	check.Equal(t, folder.opens, map[string]int{"external.onnx": 2, "external.onnx.data": 1}) // once more, to check its version

	_, err := onnx.LoadBytes(check.Must(os.ReadFile(testdata + "external.onnx")))
	check.Fails(t, err, errors.ErrUnsupported, "external.onnx.data", "by its path")
}

func TestAStructNeedNotTakeAConstant(t *testing.T) {
	type linear struct {
		Weight [][]float32
		Bias   []float32
	}
	var without struct{ FC linear }
	check.OK(t, record.Load(testdata+"external.onnx", &without))
	check.Equal(t, without.FC.Bias, []float32{1, 2})

	var with struct {
		FC    linear
		Scale []float32
	}
	check.OK(t, record.Load(testdata+"external.onnx", &with))
	check.Equal(t, with.Scale, []float32{0.5})
}

func TestConstantsGoIntoOtherFormats(t *testing.T) {
	tree := check.Must(onnx.Load(testdata + "external.onnx"))
	for _, format := range []string{"safetensors", "npz", "pth", "pkl"} {
		var file bytes.Buffer
		check.OK(t, registry.Write(&file, tree, codec.Format(format)))
		check.Equal(t, check.Must(tensor.Values[float32](get(check.Must(registry.Read(&file)), "scale"))), []float32{0.5})
	}
}

func TestKnownByContent(t *testing.T) {
	data := check.Must(os.ReadFile(testdata + "sparse.onnx"))
	check.Equal(t, len(listing(t, check.Must(registry.Read(bytes.NewReader(data))))), 2)
	for _, other := range []string{"\x08", "\x08\x07", "\x08\x07\x10\x01\x3a\x00", "\x08\x00\x3a\x00", "\x08\x02\x08\x03\x3a\x00"} {
		_, err := registry.LoadBytes([]byte(other))
		check.Fails(t, err, codec.ErrUnknownFormat)
	}
}

func TestSaveIsRefused(t *testing.T) {
	err := registry.Write(io.Discard, map[string]any{"w": []float32{1}}, codec.Format("onnx"))
	check.Fails(t, err, errors.ErrUnsupported, "onnx", "read")
}
