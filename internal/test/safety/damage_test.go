package safety_test

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
)

// eachBinaryFixture runs test on those that load, with the option that names the format, and their tensors.
func eachBinaryFixture(t *testing.T, test func(t *testing.T, f fixture, as codec.Option, want []string)) {
	for folder, format := range map[string]string{
		"pickle": "pickle", "joblib/plain": "pickle", "joblib/compressed": "pickle.gz",
		"pth": "pth", "npy": "npy", "npz": "npz", "matfile": "mat", "safetensors": "safetensors", "gguf": "gguf", "onnx": "onnx", "hdf5": "hdf5", "zarr": "zarr", "netcdf": "netcdf",
	} {
		for _, f := range fixturesIn(folder) {
			if strings.HasPrefix(f.name, "bad_") || strings.HasPrefix(f.name, "external.onnx") || f.name == "external_virtual.h5" || strings.HasSuffix(f.name, ".json") {
				continue
			}
			t.Run(f.name, func(t *testing.T) {
				t.Parallel()
				as := codec.Format(format)
				if strings.HasSuffix(f.name, ".mat.gz") {
					as = codec.Format("mat.gz")
				}
				test(t, f, as, check.Must(openAndList(f.data, false, as)))
			})
		}
	}
}

// stride lets a quick run try only some of the places.
func stride() int {
	if *thorough {
		return 1
	}
	return 61
}

func loadAndList(data []byte, opts ...codec.Option) ([]string, error) {
	tree, err := registry.LoadBytes(data, opts...)
	if err != nil {
		return nil, err
	}
	return listing(walkerOf(tree), false)
}

func TestCutAtEveryLength(t *testing.T) {
	eachBinaryFixture(t, func(t *testing.T, f fixture, as codec.Option, want []string) {
		for n := 0; n < len(f.data); n += stride() {
			got, err := loadAndList(f.data[:n], as, tight)
			// A MAT-file has no end mark, so a cut between two variables leaves a whole file.
			if checkKind(t, err); err == nil && (len(got) > len(want) || !slices.Equal(got, want[:len(got)]) ||
				len(got) < len(want) && !strings.HasSuffix(f.name, ".mat")) {
				t.Fatalf("cut to %d bytes, it loads as %q", n, got)
			}
		}
	})
}

// checksummed reports whether a checksum covers all that describes the tensors of a file.
func checksummed(f fixture) bool {
	const firstElement, compressed = 128, 15
	return bytes.HasPrefix(f.data, []byte("PK")) && !strings.Contains(f.name, "no_checksum") ||
		bytes.HasPrefix(f.data, []byte("MATLAB")) && len(f.data) > firstElement && f.data[firstElement] == compressed
}

func TestFlipEveryByte(t *testing.T) {
	eachBinaryFixture(t, func(t *testing.T, f fixture, as codec.Option, want []string) {
		data := bytes.Clone(f.data)
		for i := 0; i < len(data); i += stride() {
			for _, mask := range []byte{0xff, 1 << (i % 8)} {
				data[i] ^= mask
				got, err := loadAndList(data, as, tight)
				if checkKind(t, err); err == nil && checksummed(f) && !slices.Equal(got, want) {
					t.Fatalf("with byte %d xor %#x, it loads as %q instead of %q", i, mask, got, want)
				}
				data[i] ^= mask
			}
		}
	})
}

// unsteady gives half of what is asked for, and fails from an offset on.
type unsteady struct {
	data   []byte
	broken int64
}

var errBroken = errors.New("the connection broke")

func (u unsteady) ReadAt(b []byte, offset int64) (int, error) {
	if b = b[:(len(b)+1)/2]; offset+int64(len(b)) > u.broken {
		return 0, errBroken
	}
	return copy(b, u.data[offset:]), nil
}

func TestUnsteadyReaders(t *testing.T) {
	eachBinaryFixture(t, func(t *testing.T, f fixture, as codec.Option, want []string) {
		size := int64(len(f.data))
		for _, broken := range []int64{size, size / 2, 0} {
			var got []string
			opened, err := registry.OpenReaderAt(unsteady{f.data, broken}, size, as)
			if err == nil {
				got, err = listing(opened.Walk, false)
				check.OK(t, opened.Close())
			}
			if err == nil || broken == size {
				check.Equal(t, check.Must(got, err), want)
			} else {
				check.Fails(t, err, errBroken)
			}
			stream := io.MultiReader(iotest.OneByteReader(bytes.NewReader(f.data[:broken])), iotest.ErrReader(errBroken))
			if broken == size {
				stream = iotest.DataErrReader(iotest.HalfReader(bytes.NewReader(f.data)))
			}
			if tree, err := registry.Read(stream, as); err == nil || broken == size {
				check.Equal(t, check.Must(listing(walkerOf(check.Must(tree, err)), false)), want)
			} else {
				check.Fails(t, err, errBroken)
			}
		}
	})
}

var lazyFormats = []string{".pt", ".npz", ".safetensors", ".gguf", ".mat", ".h5", ".pkl"}

func weights(n int, value float32) map[string]any {
	values := make([]float32, n)
	for i := range values {
		values[i] = value + float32(i%251)
	}
	return map[string]any{"a": values[:n/2], "w": values}
}

func TestFileShrinksWhileOpen(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows does not let a mapped file shrink")
	}
	for _, extension := range lazyFormats {
		for _, opts := range [][]codec.Option{nil, {codec.Mmap()}} {
			path := filepath.Join(t.TempDir(), "x"+extension)
			check.OK(t, registry.Save(path, weights(1<<18, 0), codec.NoSync()))
			f := check.Must(registry.Open(path, opts...))
			w := check.Must(f.Tensor("w"))
			check.OK(t, os.Truncate(path, 4096))
			_, err := tensor.Values[float64](w)
			check.Fails(t, err, codec.ErrTruncated, path)
			_, err = tensor.View[float32](w)
			check.Fails(t, err, nil)
			check.Fails(t, registry.Write(io.Discard, f.Root(), codec.Format("pth")), codec.ErrTruncated)
			check.OK(t, f.Close())
		}
	}
}

func TestLengthThatSwallowsVariables(t *testing.T) {
	const firstLength = 132
	data := check.Must(written(map[string]any{"a": 1, "b": 2}, codec.Format("mat"), codec.Compress()))
	data[firstLength] = byte(len(data) - firstLength - 4)
	_, err := registry.LoadBytes(data)
	check.Fails(t, err, codec.ErrDamaged, "ends before")
}
