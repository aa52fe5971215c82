package safety_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
)

func memory(mebibytes int64) codec.Option {
	return codec.WithLimits(codec.Limits{Memory: mebibytes << 20})
}

// unpacked returns the path of a file or a folder of testdata/large, which are kept compressed.
func unpacked(t *testing.T, name string) string {
	t.Helper()
	packed := check.Must(os.ReadFile(filepath.Join(testdata, "large", name+".gz")))
	contents := check.Must(gzip.NewReader(bytes.NewReader(packed)))
	if filepath.Ext(name) != ".tar" {
		return onDisk(t, name, string(check.Must(io.ReadAll(contents))))
	}
	folder := filepath.Join(t.TempDir(), "checkpoint")
	check.OK(t, os.Mkdir(folder, 0o700))
	for r := tar.NewReader(contents); ; {
		header, err := r.Next()
		if errors.Is(err, io.EOF) {
			return folder
		}
		check.OK(t, err)
		check.OK(t, os.WriteFile(filepath.Join(folder, header.Name), check.Must(io.ReadAll(r)), 0o600))
	}
}

func opened(t *testing.T, path string, opts ...codec.Option) *codec.File {
	t.Helper()
	f, err := registry.Open(path, opts...)
	check.OK(t, err)
	t.Cleanup(func() { check.OK(t, f.Close()) })
	return f
}

// checkStream compares a stream of got with one of want.
func checkStream(t *testing.T, got, want *tensor.Tensor) {
	t.Helper()
	hash, err := hashOf(got)
	check.OK(t, err)
	check.Equal(t, hash, check.Must(hashOf(want)))
}

// deflatedMembers returns an .npz of matrices named a, b and so on.
func deflatedMembers(count int, member func(i int) string) string {
	var members []string
	for i := range count {
		members = append(members, fmt.Sprintf("%c.npy", 'a'+i), member(i))
	}
	return archived(zip.Deflate, members...)
}

func inFortranOrder(npy string) string {
	return strings.Replace(npy, "'fortran_order': False", "'fortran_order': True ", 1)
}

func TestAJoinOfCompressedMembersIsStreamedOrRefused(t *testing.T) {
	const count, side = 6, 750 // 2.1 MiB each
	var wanted []*tensor.Tensor
	for i := range count {
		values := make([]float32, side*side)
		for k := range values {
			values[k] = float32(i*1000 + k%997)
		}
		wanted = append(wanted, check.Must(tensor.New(values, side, side)))
	}
	file := deflatedMembers(count, func(i int) string { return saved(wanted[i], "npy") })
	joined := func(axis int, opts ...codec.Option) *tensor.Tensor {
		f := opened(t, onDisk(t, "a.npz", file), opts...)
		var members []*tensor.Tensor
		for i := range count {
			members = append(members, check.Must(f.Tensor(string(rune('a'+i)))))
		}
		return check.Must(tensor.Concat(axis, members...))
	}
	views := map[string]func(*tensor.Tensor) (*tensor.Tensor, error){
		"whole":   func(w *tensor.Tensor) (*tensor.Tensor, error) { return w, nil },
		"columns": func(w *tensor.Tensor) (*tensor.Tensor, error) { return w.Slice(1, 100, w.Shape()[1]-3) },
		"flat": func(w *tensor.Tensor) (*tensor.Tensor, error) {
			return check.Must(w.Reshape(-1)).Slice(0, 7, 3_000_001)
		},
		"cast":   func(w *tensor.Tensor) (*tensor.Tensor, error) { return w.Convert(tensor.Float64) },
		"nested": func(w *tensor.Tensor) (*tensor.Tensor, error) { return tensor.Concat(1, w, w) },
	}
	for axis := range 2 {
		got, want := joined(axis, memory(8), codec.Workers(4)), check.Must(tensor.Concat(axis, wanted...))
		for name, view := range views {
			t.Run(fmt.Sprint(name, axis), func(t *testing.T) { checkStream(t, check.Must(view(got)), check.Must(view(want))) })
		}
	}

	// A transposed member must be inflated whole, and each row of the result needs them all.
	transposed := func(w *tensor.Tensor) *tensor.Tensor { return check.Must(w.Permute(1, 0)) }
	checkStream(t, transposed(joined(1, memory(8))), transposed(check.Must(tensor.Concat(1, wanted...))))
	_, err := transposed(joined(0, memory(8))).WriteTo(io.Discard)
	check.Fails(t, err, codec.ErrLimit, "Limits.Memory")
	err = registry.Write(io.Discard, transposed(joined(0)), codec.Format("npy"), memory(8))
	check.Fails(t, err, codec.ErrLimit, "Limits.Memory")
}

func TestHDF5ChunksLargerThanTheLimitAreStreamed(t *testing.T) {
	const side = 1500
	values := make([]float32, side*side)
	for i := 0; i < len(values); i += 100_003 {
		values[i] = float32(i)
	}
	want := check.Must(tensor.New(values, side, side))
	for _, name := range []string{"ragged_deflated.h5", "ragged_shuffled.h5"} {
		t.Run(name, func(t *testing.T) {
			path := unpacked(t, name)
			got := check.Must(opened(t, path, memory(4), codec.Workers(4)).Tensor("a")) // a chunk has 4.2 MiB
			checkStream(t, got, want)
			checkStream(t, check.Must(got.Step(1, 3)), check.Must(want.Step(1, 3)))
			into := make([]float32, len(values))
			check.OK(t, tensor.ReadInto(into, got))
			checkStream(t, check.Must(tensor.New(into, side, side)), want)

			// The file ends with the Adler-32 of the last chunk, of which these take one element.
			file := check.Must(os.ReadFile(path))
			file[len(file)-1] ^= 1
			got = check.Must(opened(t, onDisk(t, name, string(file)), memory(6)).Tensor("a"))
			_, err := tensor.Values[float32](check.Must(check.Must(got.Slice(0, 1100, 1101)).Slice(1, 1000, 1001)))
			check.Fails(t, err, codec.ErrDamaged, "Adler-32", `"a"`)
			_, err = check.Must(check.Must(got.Reshape(-1)).Slice(0, 1100*side-1, 1100*side+1001)).WriteTo(io.Discard)
			check.Fails(t, err, codec.ErrDamaged, "Adler-32", `"a"`)
		})
	}
}

func TestAZstdCheckpointKeepsNoChunk(t *testing.T) {
	f := opened(t, unpacked(t, "zstd.tar"), memory(24))
	for i := range 8 {
		row := check.Must(check.Must(f.Tensor(fmt.Sprint("t", i))).Slice(0, 5, 8))
		got, err := tensor.Values[float32](row)
		check.OK(t, err)
		check.Equal(t, got, slices.Repeat([]float32{float32(i)}, 3))
	}
	_, err := check.Must(opened(t, unpacked(t, "zstd.tar"), memory(4)).Tensor("t0")).WriteTo(io.Discard)
	check.Fails(t, err, codec.ErrLimit, "Limits.Memory")
}
