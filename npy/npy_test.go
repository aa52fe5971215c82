package npy_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/npy"
	"github.com/tensorio/tensorio/tensor"
)

const fixtures = "../testdata/npy/"

func load(name string) *tensor.Tensor {
	return check.Must(npy.Load(fixtures + name + ".npy")).(*tensor.Tensor)
}

func contents(name string) []byte { return check.Must(os.ReadFile(fixtures + name + ".npy")) }

func written(v any, opts ...codec.Option) []byte {
	var b bytes.Buffer
	if err := npy.Write(&b, v, opts...); err != nil {
		panic(err)
	}
	return b.Bytes()
}

// file returns a file of version 1 with no padding.
func file(header string, data ...byte) []byte {
	return slices.Concat(binary.LittleEndian.AppendUint16([]byte("\x93NUMPY\x01\x00"), uint16(len(header))), []byte(header), data)
}

func fileOf(descr, shape string, data ...byte) []byte {
	return file("{'descr': "+descr+", 'fortran_order': False, 'shape': "+shape+"}", data...)
}

func TestEveryLayoutGivesRowMajor(t *testing.T) {
	for _, name := range strings.Fields(`same_int8 same_int16 same_int32 same_int64 same_uint8 same_uint16 same_uint32 same_uint64
		same_float16 same_float32 same_float64 same_complex64 same_complex128 big_endian fortran fortran_big_endian version2`) {
		f := check.Must(npy.Open(fixtures + name + ".npy"))
		streamed := check.Must(npy.Read(iotest.OneByteReader(bytes.NewReader(contents(name)))))
		for _, x := range []*tensor.Tensor{load(name), check.Must(f.Tensor("")), streamed.(*tensor.Tensor)} {
			check.Equal(t, x.Shape(), []int{2, 3})
			check.Equal(t, check.Must(tensor.Values[complex128](x)), []complex128{0, 1, 2, 3, 4, 5})
		}
		check.OK(t, f.Close())
	}
}

func TestTextDatesAndRecords(t *testing.T) {
	check.Equal(t, check.Must(tensor.Strings(load("same_text"))), []string{"a", "héé", "😀"})
	check.Equal(t, check.Must(tensor.Strings(load("same_bytes"))), []string{"a", "b\x00c"})
	check.Equal(t, check.Must(tensor.Durations(load("same_spans"))), []time.Duration{25 * time.Millisecond, -50 * time.Millisecond})
	for _, c := range []struct {
		file, field string
		want        []float64
	}{
		{"same_record", "xy", []float64{0.5, 1.5, 2.5, 3.5}},
		{"same_aligned", "c", []float64{3}},
		{"same_latin1", "é", []float64{1}},
		{"same_latin1", "\t\u00a0\\\"'", []float64{3}},
		{"same_version3", "温度", []float64{21.5}},
		{"mixed_order", "a", []float64{1, 3}},
		{"mixed_order", "b", []float64{2, 4}},
	} {
		check.Equal(t, check.Must(tensor.Values[float64](check.Must(load(c.file).Field(c.field)))), c.want)
	}
}

func TestSameBytesAsNumPy(t *testing.T) {
	paths := check.Must(filepath.Glob(fixtures + "same_*.npy"))
	check.Equal(t, len(paths), 25)
	for _, path := range paths {
		check.Equal(t, string(written(check.Must(npy.Load(path)))), string(check.Must(os.ReadFile(path))))
	}
	for name, v := range map[string]any{
		"same_float32": [][]float32{{0, 1, 2}, {3, 4, 5}},
		"same_int64":   []any{nested.Tuple{0, 1, 2}, []any{3, 4, 5}},
		"same_float64": []any{[]any{0, 1.0, 2}, []any{3, 4, 5}},
		"same_int16":   load("fortran"),
		"same_scalar":  2.5,
		"same_text":    []string{"a", "héé", "😀"},
	} {
		check.Equal(t, string(written(v)), string(contents(name)))
	}
}

func TestLongHeaderIsVersion2(t *testing.T) {
	x := check.Must(npy.LoadBytes(fileOf("'"+strings.Repeat("u1,", 5000)+"'", "(0,)"))).(*tensor.Tensor)
	h := check.Must(npy.ReadHeader(bytes.NewReader(written(x))))
	check.Equal(t, [2]int64{int64(h.Version), h.DataOffset % 64}, [2]int64{2, 0})
	check.Equal(t, check.Must(npy.LoadBytes(written(x))).(*tensor.Tensor).DType(), x.DType())
}

func TestHeadersOfOtherWriters(t *testing.T) {
	for header, want := range map[string]string{
		`{"shape":(1L,2L),"fortran_order":False,u'descr':"u1"}`:                    "uint8[1 2]",
		"{ 'descr' : '|' 'i1' ,\n'fortran_order':True,'shape':((0x2,)), }\n":       "int8[2]",
		`{'descr':'<V2','fortran_order':False,'shape':()}`:                         "V2[]",
		`{'descr':[['\x61\u0062\143','u1',2]],'fortran_order':False,'shape':(1,)}`: `record2{"abc":uint8*2@0}[1]`,
		`{'descr':[(r'\n',('u1',(2,)),(1,))],'fortran_order':False,'shape':(1,)}`:  `record2{"\\n":uint8*1*2@0}[1]`,
	} {
		check.Equal(t, nested.Repr(check.Must(npy.LoadBytes(file(header, 1, 2)))), want)
	}
}

func TestBadFiles(t *testing.T) {
	for _, c := range []struct {
		data []byte
		kind error
		text string
	}{
		{nil, io.EOF, "empty"},
		{[]byte("PK\x03\x04"), codec.ErrDamaged, "package npz"},
		{[]byte("hello, world"), codec.ErrDamaged, "not an .npy"},
		{[]byte("\x93NUMPY\x04\x00\x00\x00"), errors.ErrUnsupported, "version 4.0"},
		{[]byte("\x93NUMPY\x02\x00\xff\xff\xff\xff"), codec.ErrLimit, "HeaderBytes"},
		{[]byte("\x93NUMPY\x02\x00\xff\xff\xff\x00{"), codec.ErrTruncated, "header"},
		{fileOf("'<f4'", "(2,)", 0, 0, 0), codec.ErrTruncated, "8 bytes"},
		{fileOf("'<f4'", "(1000000000, 1000)"), codec.ErrTruncated, ""},
		{fileOf("'<f4'", "(2147483647, 2147483647, 9)"), codec.ErrDamaged, "overflows"},
		{fileOf("'<f4'", "(99999999999999999999,)"), codec.ErrDamaged, "too large"},
		{fileOf("'<f4'", "(-1,)"), codec.ErrDamaged, "negative"},
		{fileOf("'<f4'", "(010,)"), codec.ErrDamaged, "010"},
		{fileOf("'<f4'", "(1.0,)"), codec.ErrDamaged, "1.0"},
		{fileOf("'<f4'", "[1]"), codec.ErrDamaged, "not a tuple"},
		{fileOf("'<f4'", "("+strings.Repeat("1,", 65)+")"), codec.ErrLimit, "Rank"},
		{fileOf("'<f5'", "()"), codec.ErrDamaged, "<f5"},
		{fileOf("[('a','u1'),('a','u1')]", "()"), codec.ErrDamaged, "two fields"},
		{fileOf(strings.Repeat("[", 5000), "()"), errors.ErrUnsupported, "nested"},
		{fileOf(`'\u12'`, "()"), codec.ErrDamaged, "escape"},
		{file("{'descr': 'u1', 'shape': ()}"), codec.ErrDamaged, "fortran_order"},
		{file("{'x': 1}"), codec.ErrDamaged, "unknown key"},
		{file(`{'descr\`), codec.ErrDamaged, "inside a string"},
	} {
		_, err := npy.LoadBytes(c.data)
		check.Fails(t, err, c.kind, c.text)
		_, err = npy.Read(bytes.NewReader(c.data))
		check.Fails(t, err, c.kind, c.text)
	}
}

func TestDamageNeverPanics(t *testing.T) {
	data := contents("same_record")
	for i := range data {
		_, err := npy.LoadBytes(data[:i])
		check.Fails(t, err, codec.ErrTruncated)
		for _, b := range []byte("\x00'\\(),[]-u\xff") {
			damaged := slices.Clone(data)
			damaged[i] = b
			_, _ = npy.LoadBytes(damaged)
		}
	}
}

func TestWhatItCannotHold(t *testing.T) {
	half := []tensor.BFloat16{tensor.NewBFloat16(2)}
	check.Fails(t, npy.Write(io.Discard, half), codec.ErrType, "bfloat16", "CastFloats")
	check.Equal(t, written(half, codec.CastFloats(tensor.Float32)), written([]float32{2}))
}

func TestHeader(t *testing.T) {
	for name, want := range map[string]npy.Header{
		"fortran_big_endian": {DType: tensor.Complex64, Shape: []int{2, 3}, FortranOrder: true, BigEndian: true, Version: 1, DataOffset: 128},
		"version2":           {DType: tensor.Uint16, Shape: []int{2, 3}, Version: 2, DataOffset: 128},
		"ragged":             {Shape: []int{2}, Version: 1, DataOffset: 128},
	} {
		check.Equal(t, check.Must(npy.LoadHeader(fixtures+name+".npy")), want)
		r := bytes.NewReader(contents(name))
		check.Equal(t, check.Must(npy.ReadHeader(r)), want)
		check.Equal(t, r.Size()-int64(r.Len()), want.DataOffset)
	}
}

func TestInto(t *testing.T) {
	dst := make([]int16, 6)
	check.Fails(t, npy.LoadInto(fixtures+"fortran.npy", dst, []int{3, 2}), codec.ErrShape, "fortran.npy", "[2 3]", "[3 2]")
	check.Fails(t, npy.LoadInto(fixtures+"fortran.npy", dst[:5], nil), codec.ErrShape, "[2 3]", "5")
	check.Fails(t, npy.LoadInto(fixtures+"big_endian.npy", dst, nil), codec.ErrType, "float64", "int16", "npy.AllowConversion")
	check.Fails(t, npy.LoadInto(fixtures+"ragged.npy", dst, nil), codec.ErrType, "Python objects")
	check.Equal(t, dst, make([]int16, 6))
	for _, name := range []string{"fortran", "big_endian", "same_int16"} {
		clear(dst)
		check.OK(t, npy.LoadInto(fixtures+name+".npy", dst, []int{2, 3}, npy.AllowConversion()))
		check.Equal(t, dst, []int16{0, 1, 2, 3, 4, 5})
	}
	cut := contents("same_int16")[:135]
	check.Fails(t, npy.ReadInto(bytes.NewReader(cut), dst, nil), codec.ErrTruncated, "only 7")
}

func TestIntoFromLongStream(t *testing.T) {
	const rows, columns = 700, 900
	data := make([]byte, 0, 4*rows*columns)
	for i := range rows * columns {
		data = binary.BigEndian.AppendUint32(data, uint32(i%rows*columns+i/rows))
	}
	one := file("{'descr':'>i4','fortran_order':True,'shape':(700,900)}", data...)
	want := make([]float64, rows*columns)
	for i := range want {
		want[i] = float64(i)
	}
	r := iotest.HalfReader(bytes.NewReader(slices.Concat(one, written(want), one)))
	for range 3 {
		dst := make([]float64, len(want))
		check.OK(t, npy.ReadInto(r, dst, nil, npy.AllowConversion(), codec.Workers(4)))
		check.Equal(t, dst, want)
	}
	check.Fails(t, npy.ReadInto(r, want, nil), io.EOF)
}

func BenchmarkSmallFile(b *testing.B) {
	path := filepath.Join(b.TempDir(), "small.npy")
	check.OK(b, npy.Save(path, make([]float32, 256)))
	b.ReportAllocs()
	for b.Loop() {
		check.Must(npy.Load(path))
	}
}
