package vectors_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/record"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
	"github.com/tensorio/tensorio/vectors"
)

const fixtures = "../testdata/vectors/"

var (
	grid      = [][]int{{0, 1, 2}, {3, 4, 5}, {6, 7, 8}, {9, 10, 11}}
	gridFiles = map[string]string{
		"grid.fvecs":      "float32",
		"grid.ivecs":      "int32",
		"grid.bvecs":      "uint8",
		"grid.fbin":       "float32",
		"grid.ibin":       "int32",
		"grid.u8bin":      "uint8",
		"grid.i8bin":      "int8",
		"grid-idx2-ubyte": "uint8",
		"grid-idx2-int":   "int32",
	}
)

func contents(path string) []byte { return check.Must(os.ReadFile(path)) }

func ints(v any) []int { return check.Must(tensor.Values[int](v.(*tensor.Tensor))) }

func loadAs(name string, data []byte) (any, error) {
	return registry.Load(name, codec.FS(fstest.MapFS{name: {Data: data}}))
}

func open(t *testing.T, path string, opts ...codec.Option) *tensor.Tensor {
	f := check.Must(vectors.Open(path, opts...))
	t.Cleanup(func() { check.OK(t, f.Close()) })
	return check.Must(f.Tensor(""))
}

func TestLoad(t *testing.T) {
	for name, dtype := range gridFiles {
		for _, got := range []any{
			check.Must(vectors.Load(fixtures + name)),
			check.Must(registry.Load(fixtures + name)),
			check.Must(loadAs(strings.ToUpper(name), contents(fixtures+name))),
			open(t, fixtures+name, codec.Mmap()),
		} {
			check.Equal(t, got.(*tensor.Tensor).String(), dtype+"[4 3]")
			check.Equal(t, ints(got), slices.Concat(grid...))
		}
		opened := open(t, fixtures+name)
		check.Equal(t, ints(check.Must(opened.Take(0, []int{3, 1}))), []int{9, 10, 11, 3, 4, 5})
		check.Equal(t, ints(check.Must(opened.Slice(1, 1, 2))), []int{1, 4, 7, 10})
	}
	check.Equal(t, ints(check.Must(codec.Read(vectors.BVecs, bytes.NewReader(contents(fixtures+"grid.bvecs"))))), slices.Concat(grid...))
}

func TestSaveWritesWhatNumPyDoes(t *testing.T) {
	small := check.Must(check.Must(tensor.New(slices.Concat(grid...), 4, 3)).Convert(tensor.Uint16))
	for name := range gridFiles {
		path := filepath.Join(t.TempDir(), name)
		check.OK(t, vectors.Save(path, small, codec.NoSync()))
		check.Equal(t, contents(path), contents(fixtures+name))

		check.OK(t, registry.Save(path+".gz", map[string]any{"train": small}, codec.NoSync()))
		check.Equal(t, check.Must(registry.Load(path+".gz")).(*tensor.Tensor).String(), gridFiles[name]+"[4 3]")
	}
	var file bytes.Buffer
	check.OK(t, codec.Write(vectors.IDX{}, &file, open(t, fixtures+"cube.idx")))
	check.Equal(t, file.Bytes(), contents(fixtures+"cube.idx"))
}

func TestGoBytes(t *testing.T) {
	var file bytes.Buffer
	check.OK(t, codec.Write(vectors.BVecs, &file, [][]byte{{1, 2}, {3, 4}}))
	check.OK(t, codec.Write(vectors.IDX{}, &file, []byte{7}))
	check.Equal(t, file.String(), "\x02\x00\x00\x00\x01\x02\x02\x00\x00\x00\x03\x04"+"\x00\x00\x08\x01\x00\x00\x00\x01\x07")
}

func TestDistances(t *testing.T) {
	var truth struct {
		Distances [][]float32
		IDs       [][]int
	}
	check.OK(t, record.Load(fixtures+"distances.ibin", &truth))
	check.Equal(t, truth.IDs, grid)
	check.Equal(t, truth.Distances[3], []float32{4.5, 5, 5.5})
	path := filepath.Join(t.TempDir(), "x.ibin")
	check.OK(t, record.Save(path, truth))
	check.Equal(t, contents(path), contents(fixtures+"distances.ibin"))
}

func TestViewOfAMappedFile(t *testing.T) {
	for _, name := range []string{"grid.u8bin", "grid-idx2-ubyte"} {
		row := check.Must(open(t, fixtures+name, codec.Mmap()).Slice(0, 1, 2))
		check.Equal(t, check.Must(tensor.View[uint8](row)), []uint8{3, 4, 5})
	}
}

// The rows do not divide the pieces in which a tensor is written and read.
func TestLargeSetIsLazy(t *testing.T) {
	const rows, length = 30_000, 101
	values := make([]int32, rows*length)
	for i := range values {
		values[i] = int32(i)
	}
	var file bytes.Buffer
	check.OK(t, codec.Write(vectors.IVecs, &file, check.Must(tensor.New(values, rows, length))))
	r := &check.CountingReader{ReaderAt: bytes.NewReader(file.Bytes())}
	f := check.Must(codec.OpenReaderAt(vectors.IVecs, r, int64(file.Len())))
	defer f.Close()
	all := check.Must(f.Tensor(""))
	check.Equal(t, check.Must(tensor.Values[int32](check.Must(all.Slice(0, 20_000, 20_002)))), values[20_000*length:20_002*length])
	check.AtMost(t, r.Bytes(), 64<<10)
	check.Equal(t, check.Must(tensor.Values[int32](all)), values)
	check.AtMost(t, r.Bytes(), int64(file.Len())+64<<10)
	check.AtMost(t, r.Reads(), 32)
}

func TestRowsOfUnequalLength(t *testing.T) {
	const name = "bad_lengths.fvecs"
	_, err := vectors.Load(fixtures + name)
	check.Fails(t, err, codec.ErrDamaged, name, "row 1 says 2")
	for _, opts := range [][]codec.Option{nil, {codec.Mmap()}} {
		all := open(t, fixtures+name, opts...)
		for _, part := range []*tensor.Tensor{
			check.Must(all.Slice(0, 1, 2)),
			check.Must(all.Slice(0, 2, 4)),
			check.Must(all.Slice(1, 2, 3)),
			check.Must(all.Take(0, []int{2})),
		} {
			_, err := tensor.Values[float32](part)
			check.Fails(t, err, codec.ErrDamaged, name, "differ in length")
		}
		check.Equal(t, ints(check.Must(all.Slice(0, 3, 4))), grid[3])
	}
}

func TestBadFiles(t *testing.T) {
	const most = "\xff\xff\xff\x7f"
	for _, c := range []struct {
		name, data string
		kind       error
		text       string
	}{
		{"x.fvecs", "", codec.ErrTruncated, "empty"},
		{"x.fvecs", "\x01\x00", codec.ErrTruncated, "header"},
		{"x.fvecs", "\x00\x00\x00\x00", codec.ErrDamaged, "length 0"},
		{"x.fvecs", most + "abcd", codec.ErrTruncated, "not a multiple"},
		{"x.fvecs", "version https://git-lfs.github.com", codec.ErrDamaged, "Git LFS"},
		{"x.fbin", most + most + "abcd", codec.ErrTruncated, "only 4 bytes"},
		{"x.fbin", string(contents(fixtures + "distances.ibin")), codec.ErrDamaged, "48 bytes, but 96 follow"},
		{"x.u8bin", string(contents(fixtures + "grid.fbin")), codec.ErrDamaged, "12 bytes, but 48 follow"},
		{"x.ibin", string(contents(fixtures + "distances.ibin")[:100]), codec.ErrDamaged, "92 follow"},
		{"x-ubyte", "\x00\x00\x07\x00a", codec.ErrDamaged, "IDX"},
		{"x-ubyte", "\x00\x00\x08\x03\x00\x00\x00\x01", codec.ErrTruncated, "header"},
		{"x-ubyte", "\x00\x00\x08\x01\x00\x00\x00\x02a", codec.ErrTruncated, "uint8 [2]"},
		{"x-ubyte", "\x00\x00\x08\xff" + strings.Repeat("\x00\x00\x00\x01", 255) + "a", codec.ErrLimit, "Rank"},
	} {
		_, err := loadAs(c.name, []byte(c.data))
		check.Fails(t, err, c.kind, c.name, c.text)
	}
}

func TestSavesThatAreRefused(t *testing.T) {
	one := [][]float32{{1}}
	for _, c := range []struct {
		name  string
		value any
		kind  error
		text  string
	}{
		{"x.fvecs", [][]float32{{1}, {2, 3}}, codec.ErrType, "of one length"},
		{"x.fvecs", []float32{1}, codec.ErrShape, "matrix"},
		{"x.fvecs", check.Must(tensor.New([]float32{}, 0, 3)), codec.ErrShape, "at least one row"},
		{"x.fvecs", [][]float64{{0.1}}, codec.ErrType, "codec.CastFloats"},
		{"x.fbin", [][]int32{{1<<24 + 1}}, codec.ErrType, "round"},
		{"x.fbin", "text", codec.ErrType, "holds a tensor"},
		{"x.bvecs", [][]int{{256}}, codec.ErrType, "256"},
		{"x.ivecs", [][]float32{{0.5}}, codec.ErrType, "0.5"},
		{"x.ibin", map[string]any{"ids": one, "scores": one}, codec.ErrType, `"scores"`},
		{"x.ibin", map[string]any{"ids": one, "distances": [][]float32{{1, 2}}}, codec.ErrShape, "one shape"},
		{"x-idx1-ubyte", []int{-1}, codec.ErrType, "-1"},
		{"x-idx2-int", [][]int64{{1 << 40}}, codec.ErrType, "int32"},
		{"x.dat", one, codec.ErrUnknownFormat, "name"},
	} {
		path := filepath.Join(t.TempDir(), c.name)
		check.Fails(t, vectors.Save(path, c.value), c.kind, c.name, c.text)
	}
	path := filepath.Join(t.TempDir(), "x.fvecs")
	check.Fails(t, vectors.Save(path, one, codec.Compress()), errors.ErrUnsupported, "Compress")
	check.OK(t, vectors.Save(path, [][]float64{{0.1}}, codec.CastFloats(tensor.Float32)))
}

func TestIDXIsKnownOnlyByItsExactSize(t *testing.T) {
	data := contents(fixtures + "grid-idx2-ubyte")
	check.Equal(t, ints(check.Must(registry.Read(bytes.NewReader(data)))), slices.Concat(grid...))
	for _, other := range [][]byte{data[:len(data)-1], append(data, 0), []byte("\xfftOc\x00\x00\x00\x02")} {
		_, err := loadAs("pack.idx", other)
		check.Fails(t, err, codec.ErrUnknownFormat)
	}
}

func TestACountIsNoSignature(t *testing.T) {
	for _, signature := range []string{"\x1f\x8b\x08\x00", "\x80\x02\x00\x00", "\x5d\x00\x00\x00"} {
		rows := binary.LittleEndian.Uint32([]byte(signature))
		got := check.Must(loadAs("x.u8bin", append([]byte(signature+"\x01\x00\x00\x00"), make([]byte, rows)...)))
		check.Equal(t, got.(*tensor.Tensor).Shape(), []int{int(rows), 1})
	}
}
