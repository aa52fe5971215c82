package record_test

import (
	"math"
	"math/big"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/x448/float16"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/engine/mem"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/record"
	"github.com/tensorio/tensorio/tensor"
)

func TestTensorIntoGoValues(t *testing.T) {
	m := ramp(2, 3)
	check.Equal(t, decoded[[]float64](t, m), []float64{0, 1, 2, 3, 4, 5})
	check.Equal(t, decoded[[6]int](t, m), [6]int{0, 1, 2, 3, 4, 5})
	check.Equal(t, decoded[[2][3]int8](t, m), [2][3]int8{{0, 1, 2}, {3, 4, 5}})
	check.Equal(t, decoded[[][3]float32](t, m), [][3]float32{{0, 1, 2}, {3, 4, 5}})
	check.Equal(t, decoded[[2][]float32](t, m), [2][]float32{{0, 1, 2}, {3, 4, 5}})
	check.Equal(t, decoded[[][2][]int32](t, ramp(2, 2, 1)), [][2][]int32{{{0}, {1}}, {{2}, {3}}})
	check.Equal(t, decoded[[][]float32](t, ramp(2, 0)), [][]float32{{}, {}})
	check.Equal(t, *decoded[*complex64](t, vector(2)), 2)
	check.Equal(t, decoded[[]bool](t, vector(0, 1)), []bool{false, true})
	check.Equal(t, decoded[[]float16.Float16](t, vector(1.5))[0].Float32(), 1.5)
	check.Equal(t, decoded[tensor.BFloat16](t, vector(1.5)).Float32(), 1.5)
	byValue := decoded[tensor.Tensor](t, m)
	check.Equal(t, byValue.Shape(), []int{2, 3})

	rows := decoded[[][]float32](t, m)
	check.Equal(t, mem.Address(mem.Bytes(rows[1]))-mem.Address(mem.Bytes(rows[0])), 12)
	check.Equal(t, cap(rows[0]), 3)
	rows[0][0] = 9
	check.Equal(t, floats(m)[0], 0)

	check.Fails(t, failure[[][][]float32](m), codec.ErrShape, "[2 3]", "3 axes")
	check.Fails(t, failure[[3][2]float32](m), codec.ErrShape, "[2 3]", "[3 2]", "transpose")
	check.Fails(t, failure[[][2]float32](m), codec.ErrShape, "[2 3]")
	check.Fails(t, failure[float32](m), codec.ErrShape, "one element")
	check.Fails(t, failure[string](m), codec.ErrType, "float32[2 3]", "string")
	check.Fails(t, failure[linear](m), codec.ErrType, "linear")
	check.Fails(t, failure[[]float32](tensor.Scalar(1i)), codec.ErrType)
}

func TestStringsAndTimes(t *testing.T) {
	words := check.Must(tensor.FromStrings([]string{"a", "bc"}, 2, 1))
	check.Equal(t, decoded[[][]string](t, words), [][]string{{"a"}, {"bc"}})
	check.Equal(t, decoded[[2]string](t, words), [2]string{"a", "bc"})
	day := time.Date(2020, 1, 2, 0, 0, 0, 0, time.UTC)
	check.Equal(t, decoded[time.Time](t, check.Must(tensor.FromTimes([]time.Time{day}))), day)
	check.Equal(t, decoded[time.Duration](t, check.Must(tensor.Scalar[int64](2).Reinterpret("timedelta64[s]"))), 2*time.Second)
}

func TestFailedConversionChangesNothing(t *testing.T) {
	var m struct {
		Name string
		A, B []int32
	}
	err := record.Decode(dict("name", "x", "a", vector(1), "b", vector(1, 2.5)), &m)
	check.Fails(t, err, codec.ErrType, `"b"`, "field B", "element [1]", "2.5")
	check.Equal(t, m.Name, "")
	check.Equal(t, m.A, nil)
}

type half uint16

func TestFloatsStayOutOfBits(t *testing.T) {
	check.Fails(t, failure[[]half](vector(1)), codec.ErrType, "half", "Converter")
	check.Fails(t, failure[[]uint8](vector(1)), codec.ErrType, "Converter")
	check.Fails(t, failure[half](1.0), codec.ErrType, "half")
	check.Equal(t, decoded[[]half](t, check.Must(tensor.New([]int32{7}))), []half{7})
	toHalf := record.Converter(func(f float32, h *half) error {
		*h = half(float16.Fromfloat32(f).Bits())
		return nil
	})
	check.Equal(t, decoded[[][]half](t, ramp(1, 2), toHalf), [][]half{{0, 0x3c00}})
	check.Fails(t, failure[half](vector(1)), codec.ErrType, "float32", "hold bits")
	byDefault := record.Converter(func(_ *tensor.Tensor, dst any) error {
		*dst.(*[]half) = []half{9}
		return nil
	})
	check.Equal(t, decoded[[]half](t, vector(1), byDefault), []half{9})
}

func TestDTypeOptions(t *testing.T) {
	check.OK(t, failure[[]float32](vector(1), record.ExactDTypes()))
	check.OK(t, failure[[]int](tensor.Scalar[int64](1), record.ExactDTypes()))
	check.Fails(t, failure[[]float64](vector(1), record.ExactDTypes()), codec.ErrType, "float32", "float64")

	type model struct{ F, I *tensor.Tensor }
	path := saved(t, "m.safetensors", dict("f", vector(1.5), "i", tensor.Scalar[int32](1)))
	m := loaded[model](t, path, record.CastFloats(tensor.Float64))
	check.Equal(t, check.Must(tensor.View[float64](m.F)), []float64{1.5})
	check.Equal(t, m.I.DType(), tensor.Int32)
	check.Fails(t, record.Load(path, &m, record.ExactDTypes()), codec.ErrType, "float32", "float64")
	check.Fails(t, record.Load(path, &m, record.CastFloats(tensor.Int8)), codec.ErrType, "int8")
}

func TestInPlace(t *testing.T) {
	type model struct {
		Flat   []float32
		Rows   [][]float64
		Tensor *tensor.Tensor
		Layers []*weight
		ByName map[string][]float32
	}
	flat, rows, memory, layer, named := make([]float32, 4), [][]float64{{9, 9}, {9, 9}}, make([]float64, 2), &weight{[]float32{9}}, []float32{9}
	m := model{flat, slices.Clone(rows), check.Must(tensor.New(memory)), []*weight{layer}, map[string][]float32{"a": named}}
	tree := dict("flat", ramp(2, 2), "rows", ramp(2, 2), "tensor", ramp(2), "layers.0.weight", vector(5), "by_name.a", vector(6))
	check.OK(t, record.Load(saved(t, "m.safetensors", tree), &m))
	check.Equal(t, []any{flat, rows, memory, layer.Weight, named},
		[]any{[]float32{0, 1, 2, 3}, [][]float64{{0, 1}, {2, 3}}, []float64{0, 1}, []float32{5}, []float32{6}})

	check.Fails(t, record.Decode(ramp(5), &flat), codec.ErrShape, "[5]", "[4]")
	check.Fails(t, record.Decode(ramp(1, 4), &rows), codec.ErrShape, "[1 4]", "[2 2]")
	check.Fails(t, record.Decode(ramp(2, 1), &m.Tensor), codec.ErrShape, "[2 1]", "[2]")
	check.Fails(t, record.Decode(ramp(2, 1), &[][]float32{{1}, {}}), codec.ErrShape, "differ in length")
}

func TestOverlap(t *testing.T) {
	memory := make([]float32, 3)
	tree := dict("a", ramp(2), "b", ramp(2))
	check.Fails(t, record.Decode(tree, &struct{ A, B []float32 }{memory[:2], memory[1:]}), codec.ErrShape, "field B", "overlaps that of A")
	wrapped := struct{ A, B *tensor.Tensor }{vector(memory[:2]...), vector(memory[1:]...)}
	check.Fails(t, record.Decode(tree, &wrapped), codec.ErrShape, "overlaps")
	check.Fails(t, record.Decode(ramp(2, 2), &[][]float32{memory[:2], memory[1:]}), codec.ErrShape, "rows overlap")
	shared := new([]float32)
	check.Fails(t, record.Decode(tree, &struct{ A, B *[]float32 }{shared, shared}), codec.ErrShape, "overlaps A")
	check.Equal(t, memory, []float32{0, 0, 0})

	swap := struct{ A, B []float32 }{[]float32{1}, []float32{2}}
	check.OK(t, record.Decode(dict("a", vector(swap.B...), "b", vector(swap.A...)), &swap))
	check.Equal(t, []float32{swap.A[0], swap.B[0]}, []float32{2, 1})
}

func TestSharedTensorsAreReplaced(t *testing.T) {
	type pair struct{ A, B *tensor.Tensor }
	tied, whole := vector(1), ramp(4)
	tree := dict("a", vector(7), "b", vector(8, 9))
	for _, m := range []pair{{tied, tied}, {check.Must(whole.Slice(0, 0, 1)), nil}} {
		check.OK(t, record.Decode(tree, &m))
		check.Equal(t, [][]float32{floats(m.A), floats(m.B), floats(tied), floats(whole)}, [][]float32{{7}, {8, 9}, {1}, {0, 1, 2, 3}})
	}
	m := decoded[pair](t, tree)
	check.OK(t, record.Decode(dict("a", vector(0), "b", vector(0, 0)), &m))
	check.Equal(t, decoded[struct{ A, B []float32 }](t, tree).A, []float32{7})
}

func TestLayoutTags(t *testing.T) {
	type model struct {
		T [][]float32      `tensor:"m,transpose,shape=3x*"`
		P *tensor.Tensor   `tensor:"cube,permute=2x0x1"`
		L []*tensor.Tensor `tensor:"list,transpose"`
	}
	tree := dict("m", ramp(2, 3), "cube", ramp(1, 2, 3), "list", list(ramp(1, 2)))
	m := loaded[model](t, saved(t, "m.safetensors", tree))
	check.Equal(t, m.T, [][]float32{{0, 3}, {1, 4}, {2, 5}})
	check.Equal(t, check.Must(tensor.View[float32](m.P)), []float32{0, 3, 1, 4, 2, 5})
	check.Equal(t, [][]int{m.P.Shape(), m.L[0].Shape()}, [][]int{{3, 1, 2}, {2, 1}})
	tree.Set("m", list(list(1, 2, 3)))
	check.Equal(t, decoded[model](t, tree).T, [][]float32{{1}, {2}, {3}})
	tree.Set("m", ramp(3, 2))
	tree.Set("cube", ramp(6))
	check.Fails(t, failure[model](tree), codec.ErrShape, "[3 2], reordered to [2 3], but the tag says [3 *]", "[6], but the tag reorders 3 axes")
}

func TestConfig(t *testing.T) {
	type config struct {
		On     bool
		Size   uint8
		Whole  int
		Rate   float32
		Name   string
		Hidden []int
		Betas  [2]float64
		Pad    *int
		Stop   *int
		Limit  int `tensor:",optional"`
		Labels map[int]string
		Extra  any
		Host   netip.Addr
		Huge   *big.Int
		Groups []struct{ LR float64 }
		None   []string
	}
	want := config{
		true, 200, 3, 0.1, "x", []int{4, 5}, [2]float64{1, 0.5}, nil, new(2), 7, map[int]string{1: "cat"}, list(int64(1)),
		netip.MustParseAddr("192.0.2.1"), new(big.Int).Lsh(big.NewInt(1), 70), []struct{ LR float64 }{{1}}, []string{},
	}
	const text = `{"on": true, "size": 200, "whole": 3.0, "rate": 0.1, "name": "x", "hidden": [4, 5], "betas": [1, 0.5], "pad": null,
	"stop": 2, "limit": null, "labels": {"1": "cat"}, "extra": [1], "host": "192.0.2.1", "huge": 1180591620717411303424,
	"groups": [{"lr": 1}], "none": [], "ignored": {}}`
	for _, name := range []string{"config.json", "config.yaml"} {
		got := config{Hidden: []int{1, 2, 3}, Pad: new(1), Limit: 7}
		check.OK(t, record.Load(written(t, name, strings.ReplaceAll(strings.ReplaceAll(text, "\t", " "), `"on"`, `"On"`)), &got))
		check.Equal(t, got, want)
	}
}

func TestConfigRanges(t *testing.T) {
	huge := new(big.Int).Lsh(big.NewInt(1), 200)
	for _, err := range []error{
		failure[int8](int64(128)), failure[uint](int64(-1)), failure[int](1.5), failure[int](math.NaN()), failure[float32](1e39),
		failure[int64](huge), failure[float32](huge), failure[float64](1i), failure[bool](int64(1)), failure[int](true),
		failure[int]("1"), failure[string](int64(1)), failure[int](nil), failure[[]int](int64(1)), failure[int](list()),
		failure[netip.Addr]("nowhere"), failure[chan int](int64(1)), failure[map[float32]int](dict("a", 1)),
	} {
		check.Fails(t, err, codec.ErrType)
	}
	check.Fails(t, failure[struct{ A []int8 }](dict("a", list(int64(1), int64(300)))), codec.ErrType, `"a.1"`, "A[1]", "300", "int8")
	check.Fails(t, failure[[2]int](list(1, 2, 3)), codec.ErrShape, "3 items", "[2]int")
	check.Equal(t, decoded[uint64](t, new(big.Int).SetUint64(math.MaxUint64)), math.MaxUint64)
	check.Equal(t, decoded[float32](t, int64(1<<53+1<<29+1)), 1<<53+1<<30)
	check.Equal(t, decoded[float32](t, 3.4028235e38), math.MaxFloat32)
	check.Equal(t, decoded[float64](t, math.Inf(1)), math.Inf(1))
	check.Equal(t, decoded[[]byte](t, []byte("ab")), []byte("ab"))
	check.Equal(t, decoded[nested.Tuple](t, nested.Tuple{"a"}), nested.Tuple{"a"})
}

func TestListsIntoTensors(t *testing.T) {
	for want, tree := range map[string]any{
		"int64[2 1]": list(list(int64(1)), nested.Tuple{int64(2)}), "float64[2]": list(int64(1), 0.5),
		"bool[1]": list(true), "float64[0]": list(), "float64[]": 0.5, "float32[2]": []float32{1, 2},
	} {
		check.Equal(t, decoded[*tensor.Tensor](t, tree).String(), want)
	}
	check.Equal(t, decoded[[]float32](t, list(list(1, 2), list(3, 4))), []float32{1, 2, 3, 4})
	check.Equal(t, decoded[[][]int](t, list(list(1, 2), list(3))), [][]int{{1, 2}, {3}})
	check.Equal(t, decoded[[][]float32](t, list(vector(1), vector(2, 3))), [][]float32{{1}, {2, 3}})
	check.Fails(t, failure[*tensor.Tensor](list(list(1, 2), list(3))), codec.ErrShape, "differ in length")
	check.Fails(t, failure[*tensor.Tensor](list("a")), codec.ErrType, "list")
}
