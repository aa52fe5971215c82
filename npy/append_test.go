package npy_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/file/atomicfile"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/npy"
	"github.com/tensorio/tensorio/tensor"
)

func put(t *testing.T, data []byte) string {
	path := filepath.Join(t.TempDir(), "rows.npy")
	check.OK(t, os.WriteFile(path, data, 0o600))
	return path
}

func TestAppendGivesTheBytesOfOneSave(t *testing.T) {
	for _, path := range []string{filepath.Join(t.TempDir(), "new", "rows.npy"), put(t, nil)} {
		var all [][2]int16
		for _, n := range []int{0, 1, 8, 1, 0, 95, 40000} {
			rows := make([][2]int16, n)
			for i := range rows {
				rows[i] = [2]int16{int16(n), int16(i)}
			}
			all = append(all, rows...)
			check.OK(t, npy.Append(path, rows, codec.NoSync()))
			check.Equal(t, check.Must(os.ReadFile(path)), written(all))
		}
	}
}

func TestAppendToOtherLayouts(t *testing.T) {
	grid := []byte{0, 1, 2, 3, 4, 5}
	const start = "{'descr':'u1','fortran_order':False,'shape':"
	for name, data := range map[string][]byte{
		"big-endian":      contents("big_endian"),
		"Fortran":         contents("fortran"),
		"no room":         fileOf("'u1'", "(2,3)", grid...),
		"Python 2":        file(start+"(2L, 3L)}   \n", grid...),
		"across a sector": file(start+strings.Repeat(" ", 500-len(start))+"(2,3)}  \n", grid...),
	} {
		t.Run(name, func(t *testing.T) {
			path := put(t, data)
			rows := make([][3]int, 8)
			rows[7][2] = 9
			check.OK(t, npy.Append(path, rows, npy.AllowConversion()))
			x := check.Must(npy.Load(path)).(*tensor.Tensor)
			check.Equal(t, x.Shape(), []int{10, 3})
			check.Equal(t, check.Must(tensor.Values[byte](x)), slices.Concat(grid, make([]byte, 23), []byte{9}))
			size := check.Must(npy.LoadHeader(path)).DataOffset + int64(len(check.Must(tensor.Bytes(x))))
			check.Equal(t, check.Must(os.Stat(path)).Size(), size)
		})
	}
}

func TestAppendKeepsWhatFollowsTheArray(t *testing.T) {
	for _, after := range []string{"\x80\x04K\x07.", `{"labels": ["a", "b"]}`, "\n", "\x07\x00\x07\x00"} {
		path := put(t, append(written([]int16{1}), after...))
		check.OK(t, npy.Append(path, []int16{2}))
		check.OK(t, npy.Append(path, []int16{3}))
		check.Equal(t, string(check.Must(os.ReadFile(path))), string(written([]int16{1, 2, 3}))+after)
	}
}

func TestAppendRemovesWhatACrashLeft(t *testing.T) {
	defer func(sync func(*os.File) error) { atomicfile.Sync = sync }(atomicfile.Sync)
	path := put(t, written([]int{1, 2}))
	var states [][]byte
	atomicfile.Sync = func(*os.File) error {
		states = append(states, check.Must(os.ReadFile(path)))
		return nil
	}
	check.OK(t, npy.Append(path, []int{7, 7, 7}))
	crashed := put(t, states[0])
	check.OK(t, npy.Append(crashed, []int{3}))
	check.Equal(t, check.Must(os.ReadFile(crashed)), written([]int{1, 2, 3}))
}

func TestAppendRefusesACompressedName(t *testing.T) {
	folder := t.TempDir()
	for _, name := range []string{"rows.npy.gz", "rows.npy.ZST", "rows.xz"} {
		check.Fails(t, npy.Append(filepath.Join(folder, name), []int{1}), errors.ErrUnsupported, name, "compressed")
	}
	check.Equal(t, len(check.Must(os.ReadDir(folder))), 0)
}

func TestAnEmptyBatchFixesNoWidth(t *testing.T) {
	path := put(t, nil)
	for _, rows := range [][][]float32{{}, nil, {{1, 2}}, {}, {{3, 4}}} {
		check.OK(t, npy.Append(path, rows))
	}
	check.Equal(t, check.Must(os.ReadFile(path)), written([][]float32{{1, 2}, {3, 4}}))
	check.Fails(t, npy.Append(path, [][3]float32{}), codec.ErrShape, "[0 3]")
	check.Fails(t, npy.Append(path, [][]float32{{}}), codec.ErrShape, "[1 0]")
}

func TestAppendText(t *testing.T) {
	path := put(t, nil)
	check.OK(t, npy.Append(path, []string{}))
	check.OK(t, npy.Append(path, []string{"ab", "c"}))
	check.OK(t, npy.Append(path, []string{}))
	check.OK(t, npy.Append(path, []string{"日本"}))
	check.Equal(t, check.Must(os.ReadFile(path)), written([]string{"ab", "c", "日本"}))
}

func TestAppendAFileToItself(t *testing.T) {
	path := put(t, written([]int{1, 2}))
	f := check.Must(npy.Open(path, codec.Mmap()))
	defer f.Close()
	check.OK(t, npy.Append(path, f.Root()))
	check.Equal(t, check.Must(os.ReadFile(path)), written([]int{1, 2, 1, 2}))
}

func TestRefusedAppendChangesNothing(t *testing.T) {
	canceled, cancel := context.WithCancel(t.Context())
	cancel()
	good, row := contents("same_uint8"), [][]uint8{{1, 2, 3}}
	for _, c := range []struct {
		data   []byte
		rows   any
		option codec.Option
		kind   error
		text   string
	}{
		{good, []uint8{1, 2, 3}, nil, codec.ErrShape, "[3] do not continue an array of shape [2 3]"},
		{good, [][]int{{1, 2, 3}}, nil, codec.ErrType, "int64, but the array has uint8"},
		{good, [][]int{{1, 2, 300}}, npy.AllowConversion(), codec.ErrType, "300"},
		{good, [][]uint8{{1}, {1, 2}}, nil, codec.ErrType, "one length"},
		{good, 7, nil, codec.ErrShape, "scalar"},
		{good, row, codec.Context(canceled), context.Canceled, ""},
		{good[:130], row, nil, codec.ErrTruncated, ""},
		{slices.Concat(good, good), row, nil, errors.ErrUnsupported, "another array"},
		{contents("same_scalar"), []float64{1}, nil, codec.ErrShape, "[]"},
		{contents("ragged"), row, nil, codec.ErrType, "objects"},
	} {
		path := put(t, c.data)
		check.Fails(t, npy.Append(path, c.rows, c.option), c.kind, "rows.npy", c.text)
		check.Equal(t, check.Must(os.ReadFile(path)), c.data)
	}
}

// A crash leaves what the file held at some step, so each step must load.
func TestAppendSyncsRowsBeforeTheHeader(t *testing.T) {
	defer func(sync func(*os.File) error) { atomicfile.Sync = sync }(atomicfile.Sync)
	old, errDisk := written([]int{1, 2}), errors.New("the disk has failed")
	for failing := range 2 {
		path := put(t, old)
		var seen []string
		atomicfile.Sync = func(*os.File) error {
			seen = append(seen, fmt.Sprint(check.Must(tensor.Values[int](check.Must(npy.Load(path)).(*tensor.Tensor)))))
			if len(seen) > failing {
				return errDisk
			}
			return nil
		}
		check.Fails(t, npy.Append(path, []int{3}), errDisk)
		check.Equal(t, seen, []string{"[1 2]", "[1 2 3]"}[:failing+1])
		check.Equal(t, check.Must(os.ReadFile(path)), old)
	}
}

func TestAppendChangesNoOtherSnapshot(t *testing.T) {
	t.Chdir(t.TempDir())
	check.OK(t, npy.Save("blobs/rows", []int8{1}))
	if err := os.Symlink("blobs/rows", "rows.npy"); err != nil {
		t.Skip(err)
	}
	check.OK(t, npy.Append("rows.npy", []int8{2}))
	check.Equal(t, check.Must(npy.LoadHeader("rows.npy")).Shape, []int{2})
	check.Equal(t, check.Must(npy.LoadHeader("blobs/rows")).Shape, []int{1})
}
