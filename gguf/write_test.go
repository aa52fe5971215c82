package gguf_test

import (
	"bytes"
	"errors"
	"io"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/gguf"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
)

func TestASaveGivesTheBytesOfTheGGUFPackage(t *testing.T) {
	for _, name := range []string{"plain.gguf", "blocks.gguf"} {
		f := check.Must(gguf.Open(fixture(name)))
		check.Equal(t, check.Must(written(f.Root())), contents(name))
		check.OK(t, f.Close())

		tree := check.Must(gguf.Load(fixture(name))).(*nested.Dict)
		var file bytes.Buffer
		w := gguf.NewWriter(&file, codec.WithMetadata(codec.Metadata(tree)))
		for key, value := range tree.All() {
			check.OK(t, w.Add(key.(string), value))
		}
		check.OK(t, w.Close())
		check.Equal(t, file.Bytes(), contents(name))
	}
	swapped := check.Must(gguf.Load(fixture("big_endian.gguf")))
	_, err := written(swapped)
	check.Fails(t, err, codec.ErrType, "rows", "flat array", "WithMetadata")
	check.Equal(t, check.Must(written(swapped, codec.WithMetadata(map[string]any{"rows": nil}))), contents("plain.gguf"))
}

func TestTypesOfMetadata(t *testing.T) {
	tree := check.Must(gguf.Load(fixture("plain.gguf")))
	const array = "\x09\x00\x00\x00"
	const one = "\x01\x00\x00\x00\x00\x00\x00\x00"
	for _, c := range []struct {
		key   string
		value any
		want  string // its type and its bytes
	}{
		{"int16", 5, "\x03\x00\x00\x00\x05\x00"},
		{"int16", uint8(5), "\x00\x00\x00\x00\x05"},
		{"int16", "", "\x08\x00\x00\x00\x00"},
		{"float64", 2, "\x0c\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x40"},
		{"kinds", []int{7}, array + "\x05\x00\x00\x00" + one + "\x07\x00\x00\x00"},
		{"scores", []float64{2}, array + "\x06\x00\x00\x00" + one + "\x00\x00\x00\x40"},
		{"scores", []any{}, array + "\x06\x00\x00\x00\x00"},
		{"general.alignment", uint8(16), "\x04\x00\x00\x00\x10\x00\x00\x00"},
		{"new", 5, "\x04\x00\x00\x00\x05\x00\x00\x00"},
		{"new", -1, "\x05\x00\x00\x00\xff\xff\xff\xff"},
		{"new", int64(1) << 32, "\x0b\x00\x00\x00\x00\x00\x00\x00\x01\x00\x00\x00"},
		{"new", 2.0, "\x06\x00\x00\x00\x00\x00\x00\x40"},
		{"new", math.MaxFloat64, "\x0c\x00\x00\x00\xff\xff"},
		{"new", tensor.Scalar(2.0), "\x0c\x00\x00\x00"},
		{"new", true, "\x07\x00\x00\x00\x01"},
		{"new", []any{7}, array + "\x05\x00\x00\x00" + one + "\x07\x00\x00\x00"},
		{"new", []byte{7}, array + "\x00\x00\x00\x00" + one + "\x07"},
		{"new", []string{}, array + "\x08\x00\x00\x00\x00"},
	} {
		data := check.Must(written(tree, codec.WithMetadata(map[string]any{c.key: c.value})))
		if !bytes.Contains(data, []byte("\x00"+c.key+c.want)) {
			t.Errorf("%s = %#v is not written as %q", c.key, c.value, c.want)
		}
		check.Equal(t, describe(check.Must(gguf.LoadBytes(data))), describe(tree))
	}
	for key, value := range map[string]any{
		"uint8": 256, "int32": 0.5, "kinds": []float64{0.5}, "general.alignment": 48, "": 1, "split.count": 2,
		"matrix": [][]int32{{1}, {2}}, "mixed": []any{"a", 1}, "dict": map[string]any{}, "complex": 1i,
	} {
		_, err := written(tree, codec.WithMetadata(map[string]any{key: value}))
		check.Fails(t, err, codec.ErrType, key)
	}
}

func TestWhatGGMLWouldRefuse(t *testing.T) {
	blocks := tensorAt(check.Must(gguf.Load(fixture("blocks.gguf"))), "q4_k")
	for _, c := range []struct {
		name  string
		value any
		kind  error
		text  string
	}{
		{"w", [1][1][1][1][1]float32{}, codec.ErrShape, "reshape it"},
		{"w", [0][3]float32{}, codec.ErrShape, "empty axis"},
		{strings.Repeat("w", 64), []float32{1}, codec.ErrType, "rename it"},
		{"w", []uint16{1}, codec.ErrType, "convert it"},
		{"w", "text", codec.ErrType, "WithMetadata"},
		{"w", check.Must(blocks.Permute(1, 0)), codec.ErrShape, "convert it to float32"},
	} {
		_, err := written(map[string]any{c.name: c.value})
		check.Fails(t, err, c.kind, c.name, c.text)
	}
}

func TestCastFloatsQuantizesMatrices(t *testing.T) {
	tree := check.Must(gguf.Load(fixture("blocks.gguf")))
	given := map[string]any{
		"matrix": tensorAt(tree, "weights"), "q4_k": tensorAt(tree, "q4_k"),
		"vector": make([]float32, 32), "odd": [2][48]float32{}, "integers": [2][32]int32{},
	}
	saved := check.Must(gguf.LoadBytes(check.Must(written(given, codec.CastFloats(tensor.Q8_0)))))
	for name, want := range map[string]tensor.DType{"matrix": tensor.Q8_0, "q4_k": tensor.Q4K, "vector": tensor.Float32, "odd": tensor.Float32, "integers": tensor.Int32} {
		check.Equal(t, tensorAt(saved, name).DType(), want)
	}
	check.Equal(t, check.Must(tensor.Bytes(tensorAt(saved, "matrix"))), check.Must(tensor.Bytes(tensorAt(tree, "q8_0"))))

	_, err := written(map[string]any{"vector": []float32{1}}, codec.CastFloats(tensor.Q4K))
	check.Fails(t, err, codec.ErrType, "llama-quantize")
}

func TestOtherFormatsTakeBlocksOnlyWithDensify(t *testing.T) {
	tree := check.Must(gguf.Load(fixture("blocks.gguf")))
	given := map[string]any{"w": tensorAt(tree, "q4_k")}
	for _, format := range []string{"safetensors", "pth", "npz", "npy", "pkl", "mat", "json"} {
		var file bytes.Buffer
		check.Fails(t, registry.Write(&file, given, codec.Format(format)), codec.ErrType, "q4_k", "codec.Densify")
		file.Reset()
		check.OK(t, registry.Write(&file, given, codec.Format(format), codec.Densify()))
		if format != "json" {
			saved := check.Must(registry.LoadBytes(file.Bytes(), codec.Format(format)))
			check.Equal(t, floats(tensorAt(saved, "w")), floats(tensorAt(tree, "q4_k_decoded")))
		}
	}
}

func namesIn(folder string) (names []string) {
	for _, entry := range check.Must(os.ReadDir(folder)) {
		names = append(names, entry.Name())
	}
	return names
}

func TestSplitSave(t *testing.T) {
	tree := check.Must(gguf.Load(fixture("blocks.gguf")))
	want := []string{"m-00001-of-00003.gguf", "m-00002-of-00003.gguf", "m-00003-of-00003.gguf"}
	for _, name := range []string{"m.gguf", "m-00001-of-00009.gguf"} {
		folder := t.TempDir()
		check.OK(t, gguf.Save(filepath.Join(folder, name), tree, gguf.ShardSize(3000)))
		check.Equal(t, namesIn(folder), want)
		check.Equal(t, check.Must(written(check.Must(gguf.Load(filepath.Join(folder, want[0]))))), contents("blocks.gguf"))
	}
	_, err := written(tree, gguf.ShardSize(3000))
	check.Fails(t, err, errors.ErrUnsupported, "stream")

	folder := t.TempDir()
	failing := map[string]any{"a": [1][32]float32{}, "b": [1][32]float32{{float32(math.NaN())}}}
	err = gguf.Save(filepath.Join(folder, "m.gguf"), failing, gguf.ShardSize(1), codec.CastFloats(tensor.Q4_0))
	check.Fails(t, err, codec.ErrType, "element [0 0] is NaN")
	check.Equal(t, namesIn(folder), nil)
}

func TestKeysFromAnotherFileKeepTheirTypes(t *testing.T) {
	plain := check.Must(gguf.Load(fixture("plain.gguf")))
	keys := codec.WithMetadata(codec.Metadata(plain))
	other := check.Must(gguf.LoadBytes(check.Must(written(plain, codec.WithMetadata(map[string]any{"int8": float32(1), "int16": uint16(1)})))))
	check.Equal(t, check.Must(written(other, keys)), contents("plain.gguf"))
}

func TestAlignmentOfASave(t *testing.T) {
	tree := map[string]any{"a": []int8{1}, "b": []int8{2}}
	aligned := func(n int) codec.Option { return codec.WithMetadata(map[string]any{"general.alignment": n}) }
	folder := t.TempDir()
	check.OK(t, gguf.Save(filepath.Join(folder, "m.gguf"), tree, aligned(4096), gguf.ShardSize(1)))
	check.Equal(t, check.Must(os.ReadFile(filepath.Join(folder, "m-00002-of-00002.gguf")))[4096], 2)
	check.Equal(t, floats(tensorAt(check.Must(gguf.Load(filepath.Join(folder, "m-00001-of-00002.gguf"))), "b")), []float32{2})

	check.Fails(t, gguf.Write(io.Discard, tree, aligned(1<<30)), codec.ErrLimit, "general.alignment", "WithMetadata")
}

func TestAnUnknownTypeIsNamedWhereverItIsUsed(t *testing.T) {
	data := check.Must(written(map[string]any{"w": []int8{1}}))
	data[bytes.IndexByte(data, 'w')+1+4+8] = 140 // past the name, the rank and the dimension
	tree := check.Must(gguf.OpenReaderAt(bytes.NewReader(data), int64(len(data)))).Root()
	for _, format := range []string{"gguf", "safetensors", "pth", "npz", "pkl", "mat", "json"} {
		check.Fails(t, registry.Write(io.Discard, tree, codec.Format(format)), errors.ErrUnsupported, "type 140")
	}
	_, err := tensorAt(tree, "w").Reinterpret(tensor.Uint8)
	check.Fails(t, err, errors.ErrUnsupported, "type 140")
}
