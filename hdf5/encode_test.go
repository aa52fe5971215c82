package hdf5_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"math/big"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/hdf5"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/record"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
	"github.com/tensorio/tensorio/tensortest"
)

type named = map[string]any

func encoded(t *testing.T, v any, opts ...codec.Option) []byte {
	t.Helper()
	var file bytes.Buffer
	check.OK(t, hdf5.Write(&file, v, opts...))
	return file.Bytes()
}

func saveAndLoad(t *testing.T, v any, opts ...codec.Option) any {
	t.Helper()
	return check.Must(hdf5.LoadBytes(encoded(t, v, opts...)))
}

// inOrder lists the leaves of a tree, with each tensor's bytes or their hash.
func inOrder(t *testing.T, tree any) (lines []string) {
	t.Helper()
	check.OK(t, nested.Walk(tree, func(path string, leaf any) error {
		if x, ok := leaf.(*tensor.Tensor); ok {
			data := check.Must(tensor.Bytes(x))
			if len(data) > sha256.Size {
				data = new(sha256.Sum256(data))[:]
			}
			lines = append(lines, fmt.Sprintf("%s %s %x", path, x, data))
		} else {
			lines = append(lines, path+" "+nested.Repr(leaf))
		}
		return nil
	}))
	return lines
}

func patterned(d tensor.DType, shape ...int) *tensor.Tensor {
	size := d.Size()
	for _, n := range shape {
		size *= n
	}
	data := make([]byte, size)
	for i := range data {
		data[i] = byte(i % 251)
	}
	return check.Must(tensor.FromBytes(d, data, shape...))
}

func TestSavedTensorsComeBack(t *testing.T) {
	tree := new(nested.Dict)
	for _, d := range []tensor.DType{
		"uint64", "int8", "float16", "bfloat16", "float8_e5m2", "float64", "float96", "float128", "binary128", "complex32", "complex64",
		"complex256", "S5", "V3", "datetime64[ns]", "timedelta64[10ms]", `record9{"b":uint8@8,"a":int16*2*2@0}`,
	} {
		tree.Set(string(d), patterned(d, 2, 3))
	}
	for _, shape := range [][]int{{}, {0}, {3, 0}, {200_001}, {3, 70_001}, {2, 7, 100, 101}, {70, 1, 65_537}} {
		tree.Set(fmt.Sprint(shape), patterned("float32", shape...))
	}
	tree.Set("vast elements", patterned("V300000", 3))
	tree.Set("transposed", check.Must(patterned("int16", 300, 700).Permute(1, 0)))
	want := inOrder(t, tree)
	plain, compressed := encoded(t, tree), encoded(t, tree, codec.Compress(), codec.Workers(5))
	for _, file := range [][]byte{plain, compressed} {
		check.Equal(t, inOrder(t, check.Must(hdf5.LoadBytes(file))), want)
	}
	check.AtMost(t, len(compressed), len(plain)/10)
	path := filepath.Join(t.TempDir(), "x.h5")
	check.OK(t, hdf5.Save(path, tree, codec.Compress(), codec.Workers(1)))
	check.Equal(t, check.Must(os.ReadFile(path)), compressed)
	check.OK(t, registry.Save(path+".gz", tree, codec.Compress()))
	check.Equal(t, inOrder(t, check.Must(registry.Load(path+".gz"))), want)
}

func TestOtherValuesBecomeDatasets(t *testing.T) {
	tree := saveAndLoad(t, named{
		"bytes": []byte{1, 2}, "empty": named{}, "int": 7, "keys": map[int]string{2: "b"}, "mixed": []any{"a", true}, "nil": nil,
		"none": []string{}, "numbers": []any{[]any{1.5, 2.5}}, "ragged": [][]int8{{1}, {}}, "rows": [][]string{{"é", ""}},
		"text": check.Must(tensor.FromStrings([]string{"x"})), "uint": new(big.Int).SetUint64(math.MaxUint64), "\xff": "\xfe",
	})
	check.Equal(t, inOrder(t, tree), []string{
		"bytes uint8[2] 0102", "empty {}", "int int64[] 0700000000000000", "keys.2 'b'", "mixed.0 'a'", "mixed.1 bool[] 01", "nil None",
		"none []", "numbers float64[1 2] 000000000000f83f0000000000000440", "ragged.0 int8[1] 01", "ragged.1 int8[0] ", "rows.0.0 'é'", "rows.0.1 ''",
		"text.0 'x'", "uint uint64[] ffffffffffffffff", "\xff " + nested.Repr("\xfe"),
	})
	ragged, _ := nested.Lookup(tree, "ragged")
	check.Equal(t, len(ragged.(*nested.List).Items), 2)
}

func TestLargeGroupsKeepTheirOrder(t *testing.T) {
	tree, attributes := new(nested.Dict), new(nested.Dict)
	for i := range 3000 {
		tree.Set(fmt.Sprint(3000-i), fmt.Sprint("value ", i))
		attributes.Set(fmt.Sprint("a", 3000-i), int64(i))
	}
	for _, name := range []string{"..", "a.b", strings.Repeat("n", 256), strings.Repeat("n", 70_000), strings.Repeat("n", 70_001)} {
		tree.Set(name, name)
	}
	attributes.Set("large", patterned("float64", 10_000))
	loaded := saveAndLoad(t, tree, codec.WithMetadata(attributes))
	check.Equal(t, inOrder(t, loaded), inOrder(t, tree))
	check.Equal(t, inOrder(t, codec.Metadata(loaded)), inOrder(t, attributes))
}

func TestSharedValuesAreHardLinks(t *testing.T) {
	w := patterned("uint8", 10_000)
	group := named{"w": w}
	tree := named{"a": group, "b": group, "w": w}
	check.AtMost(t, len(encoded(t, tree)), 11_000)
	metadata := named{"a": named{"w": named{"n": 1}}, "w.n": 2}
	check.Equal(t, inOrder(t, codec.Metadata(saveAndLoad(t, tree, codec.WithMetadata(metadata)))), []string{"a.w.n 1", "w.n 2"})
}

func TestMetadataKeepsItsPaths(t *testing.T) {
	tree := saveAndLoad(t, named{"g": named{"w": []int8{1}}, "flat.w": 1}, codec.WithMetadata(named{
		"config": named{"layers": []any{1, "two"}}, "flat": named{"w": named{"n": 3}}, "g": named{"w": named{"units": "m"}}, "g.w.scale": float32(0.5),
	}))
	metadata := codec.Metadata(tree)
	check.Equal(t, metadata.String(), "{'config.layers.0': 1, 'config.layers.1': 'two', 'flat.w': {'n': 3}, 'g': {'w': {'units': 'm', 'scale': 0.5}}}")
	edited := saveAndLoad(t, tree, codec.WithMetadata(named{"g.w.scale": 0.1, "config.layers.0": nil}))
	check.Equal(t, codec.Metadata(edited).String(), "{'config.layers.1': 'two', 'flat.w': {'n': 3}, 'g': {'w': {'units': 'm', 'scale': 0.1}}}")
}

func TestAttributesKeepTheirTypes(t *testing.T) {
	file := encoded(t, named{"w": 1}, codec.WithMetadata(named{
		"f": float32(0.1), "i": int8(-3), "u": uint64(3), "s": check.Must(tensor.FromBytes("S4", []byte("a\x00b\x00"))), "w": named{"f": float32(2)},
	}))
	tree := check.Must(hdf5.LoadBytes(file))
	check.Equal(t, encoded(t, tree), file)
	wider := named{"f": 0.1, "i": 300, "s": "longer", "u": -1}
	check.Equal(t, codec.Metadata(saveAndLoad(t, tree, codec.WithMetadata(wider))).String(), "{'f': 0.1, 'i': 300, 's': 'longer', 'u': -1, 'w': {'f': 2.0}}")
}

func TestFixturesSurviveASave(t *testing.T) {
	for _, name := range []string{"dense.h5", "earliest_chunks.h5", "legacy.h5", "model.weights.h5", "padded.h5", "sharded.weights.json"} {
		t.Run(name, func(t *testing.T) {
			f := check.Must(hdf5.Open(fixtures + name))
			defer f.Close()
			saved := saveAndLoad(t, f.Root(), codec.Compress())
			check.Equal(t, inOrder(t, saved), inOrder(t, f.Root()))
			check.Equal(t, inOrder(t, codec.Metadata(saved)), inOrder(t, codec.Metadata(f.Root())))
		})
	}
}

func TestStructsSurviveASave(t *testing.T) {
	type layer struct {
		Weight [][]float32
		Name   string
	}
	type model struct {
		Layers, None []layer
		Labels       []string
		Tokens       [][]int32
		Sizes        map[string]int
		Rate         float32
		Loss         float64
		Step         int
		Seed         uint64
		Done         bool
		Z            complex64
		Raw          []byte
		When         time.Time
		Absent       *layer `tensor:",optional"`
	}
	want := model{
		None: []layer{}, Labels: []string{"cat", "é"}, Tokens: [][]int32{{1, 2}, {3}}, Sizes: map[string]int{"a": 1}, Rate: 0.1, Loss: 0.1,
		Step: -3, Seed: math.MaxUint64, Done: true, Z: 1i, Raw: []byte{0, 1}, When: time.Date(2020, 1, 2, 3, 4, 5, 6, time.UTC),
	}
	for i := range 12 {
		want.Layers = append(want.Layers, layer{[][]float32{{float32(i), 2}}, fmt.Sprint(i)})
	}
	path := filepath.Join(t.TempDir(), "model.h5")
	check.OK(t, record.Save(path, want))
	var got model
	check.OK(t, record.Load(path, &got))
	check.Equal(t, got, want)
}

func TestWhatHDF5CannotHold(t *testing.T) {
	cycle := new(nested.Dict)
	cycle.Set("again", cycle)
	reference := &nested.Object{Class: nested.Global{Module: "HDF5", Name: "Reference"}}
	for _, c := range []struct {
		value any
		texts []string
	}{
		{named{"a/b": 1}, []string{"g.a/b", "slash", "rename"}},
		{named{".": 1}, []string{`"."`, "rename"}},
		{named{"": 1}, []string{`""`, "rename"}},
		{named{"a\x00b": 1}, []string{`a\x00b`, "rename"}},
		{[]string{"a\x00b"}, []string{"NUL", "[]byte"}},
		{patterned(tensor.Float8E4M3FN, 1), []string{"float8_e4m3fn", "codec.CastFloats"}},
		{patterned(tensor.Bits16, 1), []string{"bits16", "reinterpret"}},
		{patterned(`record4{"u":U1@0}`, 1), []string{"text", ".npz"}},
		{patterned("int8", slices.Repeat([]int{1}, 33)...), []string{"32 axes", "reshape"}},
		{new(big.Int).Lsh(big.NewInt(1), 64), []string{"64 bits", "string"}},
		{reference, []string{"Reference", "codec.TensorsOnly"}},
		{cycle, []string{"g.again", "itself"}},
	} {
		var out bytes.Buffer
		err := hdf5.Write(&out, named{"a": make([]byte, 1<<20), "g": c.value})
		check.Fails(t, err, codec.ErrType, c.texts...)
		located, _ := errors.AsType[*codec.Error](err)
		check.Equal(t, located.Key[:1], "g")
		check.Equal(t, out.Len(), 0)
	}
	for name, value := range (named{"": 1, "a\x00": 1, strings.Repeat("n", 65_535): 1, "text": "\x00", "reference": reference}) {
		check.Fails(t, hdf5.Write(io.Discard, named{"w": 1}, codec.WithMetadata(named{"w": named{name: value}})), codec.ErrType, "w", "attribute")
	}
	check.Fails(t, hdf5.Write(io.Discard, map[any]int{1: 1, "1": 2}), codec.ErrAmbiguous, "rename")
	check.Fails(t, hdf5.Write(io.Discard, []float32{1}), codec.ErrType, "needs a name")
	check.Fails(t, hdf5.Write(io.Discard, named{}, codec.WithMetadata(cycle)), nil, "attribute")
}

func TestRepeatedValuesKeepToTheLimits(t *testing.T) {
	var doubled any = "x"
	for range 30 {
		doubled = nested.NewList(doubled, doubled)
	}
	wide := tensor.DType(`record1{"` + strings.Repeat("f", 10_000) + `":uint8@0}`)
	var records []any
	for range 100 {
		records = append(records, patterned(wide))
	}
	limit := codec.WithLimits(codec.Limits{SharedValues: 10_000})
	for _, v := range []any{doubled, records, slices.Repeat([]string{strings.Repeat("x", 10_000)}, 1000)} {
		check.Fails(t, hdf5.Write(io.Discard, named{"v": v}, limit), codec.ErrLimit)
		check.Fails(t, hdf5.Write(io.Discard, named{}, limit, codec.WithMetadata(named{"v": []any{1, v}})), codec.ErrLimit)
	}
}

func TestNamesOfOtherFormatsAreRefused(t *testing.T) {
	folder := t.TempDir()
	for _, name := range []string{"x.keras", "x.KERAS.gz", "x.nc", "x.mat"} {
		check.Fails(t, registry.Save(filepath.Join(folder, name), named{"w": 1}, codec.Format("hdf5")), errors.ErrUnsupported, ".h5")
	}
	check.Fails(t, registry.Save(filepath.Join(folder, "x.keras"), named{"w": 1}), errors.ErrUnsupported, "Keras")
	_, err := hdf5.Create(filepath.Join(folder, "x.nc"))
	check.Fails(t, err, errors.ErrUnsupported, "NetCDF")
	check.Equal(t, len(check.Must(os.ReadDir(folder))), 0)
}

func TestASaveOverItsSourceLosesNothing(t *testing.T) {
	for name, loss := range map[string]string{
		"model.weights.h5": "", "legacy.h5": "", "model.keras": "Keras archive", "../matfile/twin_v73.mat": "user block",
		"references_a.h5": "references", "earliest_links.h5": "link", "earliest_types.h5": "enumeration", "latest_chunks.h5": "dataset",
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "x.h5")
			check.OK(t, os.WriteFile(path, contents(name), 0o600))
			f := check.Must(hdf5.Open(path))
			check.OK(t, f.Close())
			w := tensor.Scalar(1)
			if loss == "" {
				check.OK(t, hdf5.Save(path, check.Must(hdf5.Load(path))))
				tensortest.AssertFile(t, w, path, "added", tensortest.Update(true))
				check.Equal(t, inOrder(t, codec.Metadata(check.Must(hdf5.Load(path)))), inOrder(t, codec.Metadata(f.Root())))
				check.Equal(t, tensortest.Values[int](t, path, "added"), []int{1})
				return
			}
			check.Fails(t, hdf5.Save(path, named{"w": w}, codec.MadeFrom(f)), fs.ErrExist, loss)
			failures := &recorder{TB: t}
			tensortest.AssertFile(failures, w, path, "added", tensortest.Update(true))
			check.Equal(t, failures.count, 1)
			check.Equal(t, check.Must(os.ReadFile(path)), contents(name))
		})
	}
}

type recorder struct {
	testing.TB
	count int
}

func (r *recorder) Errorf(string, ...any) { r.count++ }

func TestAnUpdateKeepsCompression(t *testing.T) {
	path := filepath.Join(t.TempDir(), "x.h5")
	check.OK(t, hdf5.Save(path, named{"zeros": make([]byte, 1<<20)}, codec.Compress()))
	tensortest.AssertFile(t, tensor.Scalar(1), path, "g.added", tensortest.Update(true))
	check.AtMost(t, check.Must(os.Stat(path)).Size(), 20_000)
}

func TestWriterGivesTheBytesOfSave(t *testing.T) {
	opts := []codec.Option{codec.Compress(), codec.WithMetadata(named{"b.w.units": "m"})}
	var file bytes.Buffer
	w := hdf5.NewWriter(&file, opts...)
	reused, raw := []float32{1, 2}, []byte{3}
	check.OK(t, w.Add("a", []any{reused, raw, "x"}))
	reused[0], raw[0] = 5, 0
	check.OK(t, w.Add("b", named{"w": reused}))
	check.OK(t, w.Close())
	check.Equal(t, file.Bytes(), encoded(t, named{"a": []any{[]float32{1, 2}, []byte{3}, "x"}, "b": named{"w": reused}}, opts...))
	check.Fails(t, hdf5.NewWriter(io.Discard).Add("a/b", 1), codec.ErrType, "slash")
}

func TestASaveStreams(t *testing.T) {
	const size = 128 << 20
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	zeros := check.Must(tensor.Compute([]int{size}, 1, func(*tensor.Pass) (tensor.Fill[uint8], error) {
		return func(dst []uint8, _ int64) error { clear(dst); return nil }, nil
	}))
	for _, compress := range []codec.Option{nil, codec.Compress()} {
		var before, during runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&before)
		check.OK(t, hdf5.Write(io.Discard, named{"w": zeros}, compress, codec.Workers(2), codec.Progress(func(done, _ int64) {
			if done > size/2 && during.HeapAlloc == 0 {
				runtime.GC()
				runtime.ReadMemStats(&during)
			}
		})))
		check.AtMost(t, during.HeapAlloc, before.HeapAlloc+size/3)
	}
	err := hdf5.Write(io.Discard, named{"w": zeros}, codec.Compress(), codec.Context(ctx), codec.Progress(func(int64, int64) { cancel() }))
	check.Fails(t, err, context.Canceled)
}
