package tensor_test

import (
	"bytes"
	"errors"
	"math"
	"testing"
	"time"

	"github.com/x448/float16"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/tensor"
)

func of[T tensor.Element](data []T, shape ...int) *tensor.Tensor {
	return check.Must(tensor.New(data, shape...))
}

func floats(t *tensor.Tensor) []float32 { return check.Must(tensor.Values[float32](t)) }

func roundTrip[T tensor.Element](t *testing.T, v T, name string, bytes ...byte) {
	t.Helper()
	x := tensor.Scalar(v)
	check.Equal(t, x.String(), name+"[]")
	check.Equal(t, check.Must(tensor.Bytes(x)), bytes)
	check.Equal(t, check.Must(tensor.Values[T](check.Must(tensor.FromBytes(x.DType(), bytes)))), []T{v})
}

func TestElementTypes(t *testing.T) {
	roundTrip(t, true, "bool", 1)
	roundTrip(t, int8(-2), "int8", 0xfe)
	roundTrip(t, uint16(0x102), "uint16", 2, 1)
	roundTrip(t, -2, "int64", 0xfe, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff)
	roundTrip(t, uint(1), "uint64", 1, 0, 0, 0, 0, 0, 0, 0)
	roundTrip(t, float16.Fromfloat32(1), "float16", 0, 0x3c)
	roundTrip(t, tensor.NewBFloat16(1), "bfloat16", 0x80, 0x3f)
	roundTrip(t, complex64(1i), "complex64", 0, 0, 0, 0, 0, 0, 0x80, 0x3f)
}

func TestOwnership(t *testing.T) {
	data := []float32{1, 2, 3, 4}
	x := of(data, 2, 2)
	x.Shape()[0], floats(x)[0] = 9, 9
	check.Must(tensor.View[float32](check.Must(x.Slice(0, 1, 2))))[0] = 7
	check.Equal(t, x.Shape(), []int{2, 2})
	check.Equal(t, data, []float32{1, 2, 7, 4})

	check.OK(t, tensor.ReadInto(data, check.Must(x.Permute(1, 0))))
	check.Equal(t, data, []float32{1, 7, 2, 4})
}

func second[T any](_ T, err error) error { return err }

func TestErrors(t *testing.T) {
	x := of([]float64{1, 2.5, 1e300, 4}, 2, 2)
	text := check.Must(tensor.FromStrings([]string{"a"}))
	for _, c := range []struct {
		err, kind error
		text      string
	}{
		{second(tensor.New([]int8{1}, 2)), codec.ErrShape, "[2]"},
		{second(x.Slice(2, 0, 1)), codec.ErrShape, "no axis 2"},
		{second(x.Slice(0, 1, 3)), codec.ErrShape, "[1:3]"},
		{second(x.Step(0, 0)), codec.ErrShape, "step"},
		{second(x.Permute(0, 0)), codec.ErrShape, "[0 0]"},
		{second(x.Reshape(3, -1)), codec.ErrShape, "[3 -1]"},
		{second(x.Reshape(-1, -1)), codec.ErrShape, "[-1 -1]"},
		{second(x.Convert("float33")), codec.ErrType, "float33"},
		{second(x.Reinterpret(tensor.Float32)), codec.ErrType, "8 bytes"},
		{second(x.Field("a")), codec.ErrType, "no fields"},
		{second(x.Dequantize()), codec.ErrType, "no scale"},
		{second(tensor.Values[float32](x)), codec.ErrType, "element [1 0] is 1e+300"},
		{second(tensor.Values[int](x)), codec.ErrType, "element [0 1] is 2.5"},
		{second(tensor.Values[float32](tensor.Scalar(1i))), codec.ErrType, "float32 cannot hold"},
		{second(tensor.Values[float32](text)), codec.ErrType, "tensor.Strings"},
		{second(tensor.Values[float32](nil)), codec.ErrType, "nil"},
		{second(tensor.Bytes(new(tensor.Tensor))), codec.ErrType, "tensor.New"},
		{second(tensor.Strings(x)), codec.ErrType, "does not hold strings"},
		{second(tensor.FromStrings([]string{"a\x00"})), codec.ErrType, "NUL"},
		{tensor.ReadInto(make([]float64, 3), x), codec.ErrShape, "has 4 elements, but the slice has 3"},
		{second(tensor.View[float32](x)), codec.ErrType, "tensor.Values"},
		{second(tensor.View[float64](check.Must(x.Permute(1, 0)))), errors.ErrUnsupported, "row-major"},
		{second(tensor.View[float32](check.Must(x.Convert(tensor.Float32)))), errors.ErrUnsupported, "converted"},
	} {
		check.Fails(t, c.err, c.kind, c.text)
	}
}

func TestBoolsAreNormalised(t *testing.T) {
	x := check.Must(tensor.FromBytes(tensor.Bool, []byte{0, 2}, 2))
	check.Equal(t, check.Must(tensor.Bytes(of(check.Must(tensor.Values[bool](x))))), []byte{0, 1})
	check.Fails(t, second(tensor.View[bool](x)), errors.ErrUnsupported, "true")
}

func TestChunksAndWriteTo(t *testing.T) {
	data := make([]int32, 3<<20)
	for i := range data {
		data[i] = int32(i)
	}
	x := of(data)
	next, pieces := int64(0), 0
	for piece, err := range tensor.Chunks[int64](x) {
		check.OK(t, err)
		check.Equal(t, []int64{piece[0], piece[len(piece)-1]}, []int64{next, next + int64(len(piece)) - 1})
		next, pieces = next+int64(len(piece)), pieces+1
	}
	check.Equal(t, []int64{next, int64(pieces)}, []int64{x.Len(), 3})
	var written bytes.Buffer
	check.Equal(t, check.Must(x.WriteTo(&written)), 4*x.Len())
	check.Equal(t, written.Bytes(), check.Must(tensor.Bytes(x)))
}

func TestIdentity(t *testing.T) {
	x := of([]int8{1, 2, 1, 2}, 2, 2)
	row := func(i int) tensor.Identity { return check.Must(x.Slice(0, i, i+1)).Identity() }
	first := row(0)
	check.Equal(t, []bool{first == row(0), first == row(1), x.Identity() == of([]int8{1, 2, 1, 2}, 2, 2).Identity()}, []bool{true, false, false})
	sparse := check.Must(tensor.NewSparse(tensor.Sparse{Layout: "coo", Indices: of([]int64{1}, 1, 1), Values: of([]int64{5}, 1)}, 3))
	check.Equal(t, sparse.Identity() == sparse.Dense().Identity(), false)
}

func TestRecords(t *testing.T) {
	d := check.Must(tensor.ParseDType(`record8{"id":uint16@0,"a,}\"":record2{"v":int8*2@0}*2@2,"s"/"Title":S2@6}`))
	check.Equal(t, d.Fields()[2], tensor.Field{Name: "s", DType: "S2", Offset: 6})
	x := check.Must(tensor.FromBytes(d, []byte{1, 1, 1, 2, 3, 4, 'a', 0, 2, 0, 5, 6, 7, 8, 'b', 'c'}, 2))
	inner := check.Must(check.Must(x.Field(`a,}"`)).Field("v"))
	check.Equal(t, inner.Shape(), []int{2, 2, 2})
	check.Equal(t, floats(inner), []float32{1, 2, 3, 4, 5, 6, 7, 8})
	check.Equal(t, floats(check.Must(x.Field("id"))), []float32{257, 2})
	check.Equal(t, check.Must(tensor.Strings(check.Must(x.Field("s")))), []string{"a", "bc"})
	check.Fails(t, second(x.Field("name")), codec.ErrNotFound, `"id"`)
	for _, bad := range []string{"", "U", "U01", "datetime64[1s]", `record1{"a":int16@0}`, `record2{"a":int8@0,"a":int8@1}`, `record1{"a`} {
		check.Fails(t, second(tensor.ParseDType(bad)), codec.ErrType)
	}
}

func TestStrings(t *testing.T) {
	values := []string{"", "héé", "a\x00b", "😀", "\xed\xa0\x80"}
	x := check.Must(tensor.FromStrings(values))
	check.Equal(t, x.DType(), "U3")
	check.Equal(t, check.Must(tensor.Strings(x)), values)
}

func TestTimes(t *testing.T) {
	ticks := func(d tensor.DType, n int64) *tensor.Tensor { return check.Must(tensor.Scalar(n).Reinterpret(d)) }
	for _, c := range []struct {
		dtype tensor.DType
		n     int64
		want  string
	}{
		{"datetime64[Y]", 54, "2024-01-01T00:00:00Z"},
		{"datetime64[3M]", -1, "1969-10-01T00:00:00Z"},
		{"datetime64[W]", 1, "1970-01-08T00:00:00Z"},
		{"datetime64[25s]", 3, "1970-01-01T00:01:15Z"},
		{"datetime64[ms]", -1, "1969-12-31T23:59:59.999Z"},
		{"datetime64[ps]", 2000, "1970-01-01T00:00:00.000000002Z"},
		{"datetime64", math.MinInt64, "0001-01-01T00:00:00Z"},
	} {
		check.Equal(t, check.Must(tensor.Times(ticks(c.dtype, c.n)))[0].Format(time.RFC3339Nano), c.want)
	}
	check.Equal(t, check.Must(tensor.Durations(ticks("timedelta64[10ms]", -2))), []time.Duration{-20 * time.Millisecond})
	for _, err := range []error{
		second(tensor.Times(ticks("datetime64[ps]", 1))),
		second(tensor.Times(ticks("datetime64[D]", math.MaxInt64))),
		second(tensor.Times(ticks("datetime64[Y]", math.MaxInt64))),
		second(tensor.Durations(ticks("timedelta64[M]", 1))),
		second(tensor.Durations(ticks("timedelta64[D]", 1<<20))),
		second(tensor.FromTimes([]time.Time{time.Date(3000, 1, 1, 0, 0, 0, 0, time.UTC)})),
	} {
		check.Fails(t, err, codec.ErrType, "cannot hold")
	}
	times := []time.Time{{}, time.Date(2024, 1, 2, 3, 4, 5, 6, time.UTC)}
	check.Equal(t, check.Must(tensor.Times(check.Must(tensor.FromTimes(times)))), times)
}

func TestSparse(t *testing.T) {
	for _, c := range []struct {
		parts tensor.Sparse
		shape []int
		want  []float32
	}{
		{tensor.Sparse{Layout: tensor.COO, Indices: of([]int{1, 0, 1, 2, 0, 2}, 2, 3), Values: of([]float32{1, 2, 4})}, []int{2, 3}, []float32{2, 0, 0, 0, 0, 5}},
		{tensor.Sparse{Layout: tensor.COO, Indices: of([]int{2}, 1, 1), Values: of([]float32{1, 2}, 1, 2)}, []int{3, 2}, []float32{0, 0, 0, 0, 1, 2}},
		{tensor.Sparse{Layout: tensor.CSR, Pointers: of([]int32{0, 1, 2}), Indices: of([]int32{2, 0}), Values: of([]float32{1, 2})}, []int{2, 3}, []float32{0, 0, 1, 2, 0, 0}},
		{tensor.Sparse{Layout: tensor.CSC, Pointers: of([]int{0, 1, 1, 2}), Indices: of([]int{1, 0}), Values: of([]float32{1, 2})}, []int{2, 3}, []float32{0, 0, 2, 1, 0, 0}},
		{tensor.Sparse{Layout: tensor.CSR, Pointers: of([]int{0, 1, 0, 1}, 2, 2), Indices: of([]int{1, 0}, 2, 1), Values: of([]float32{1, 2}, 2, 1)}, []int{2, 1, 2}, []float32{0, 1, 2, 0}},
		{tensor.Sparse{Layout: tensor.BSC, Pointers: of([]int{0, 0, 1}), Indices: of([]int{0}), Values: of([]float32{1, 2, 3, 4}, 1, 2, 2)}, []int{2, 4}, []float32{0, 0, 1, 2, 0, 0, 3, 4}},
	} {
		x := check.Must(tensor.NewSparse(c.parts, c.shape...))
		check.Equal(t, floats(x), c.want)
		check.Equal(t, floats(check.Must(check.Must(x.Reshape(-1)).Slice(0, 3, len(c.want)))), c.want[3:])
		parts, _ := x.Sparse()
		check.Equal(t, parts, c.parts)
		parts, _ = x.Dense().Sparse()
		check.Equal(t, parts, tensor.Sparse{})
	}
	minusZero := tensor.Sparse{Layout: tensor.COO, Indices: of([]int{0}, 1, 1), Values: of([]float64{math.Copysign(0, -1)})}
	check.Equal(t, check.Must(tensor.Bytes(check.Must(tensor.NewSparse(minusZero, 1)))), make([]byte, 8))
	outside := tensor.Sparse{Layout: tensor.COO, Indices: of([]int{5}, 1, 1), Values: of([]float32{1})}
	check.Fails(t, second(tensor.Bytes(check.Must(tensor.NewSparse(outside, 5)))), codec.ErrDamaged, "index 5")
	check.Fails(t, second(tensor.NewSparse(outside, 6, 2)), codec.ErrShape, "do not fit")
	huge := check.Must(tensor.NewSparse(outside, math.MaxInt32))
	check.Fails(t, second(tensor.Values[float32](huge)), codec.ErrLimit)
}

func TestQuantizedViewsKeepTheirChannels(t *testing.T) {
	parts := tensor.Quantized{Integers: of([]int8{1, 2, 3, 4}, 2, 2), Scales: of([]float64{0.5, 2}), ZeroPoints: of([]int{0, 1}), Axis: 0}
	x := check.Must(tensor.NewQuantized(tensor.QInt8, parts))
	check.Fails(t, second(tensor.Values[float32](x)), codec.ErrType, "Dequantize")
	check.Fails(t, second(x.Reshape(4)), codec.ErrShape, "Dequantize")
	check.Equal(t, floats(check.Must(x.Dequantize())), []float32{0.5, 1, 4, 6})
	column := check.Must(check.Must(x.Permute(1, 0)).Slice(1, 1, 2))
	check.Equal(t, floats(check.Must(column.Dequantize())), []float32{4, 6})
	got, _ := column.Quantized()
	check.Equal(t, floats(got.Integers), []float32{3, 4})
}
