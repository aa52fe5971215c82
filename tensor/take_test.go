package tensor_test

import (
	"bytes"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
	"github.com/tensorio/tensorio/zarr"
)

// onDisk returns the tensor of a new file, and its path.
func onDisk(t *testing.T, x *tensor.Tensor, name string, save []codec.Option, open ...codec.Option) (*tensor.Tensor, string) {
	path := filepath.Join(t.TempDir(), name)
	check.OK(t, registry.Save(path, map[string]any{"x": x}, append(save, codec.NoSync())...))
	f := check.Must(registry.Open(path, open...))
	t.Cleanup(func() { f.Close() })
	return check.Must(f.Tensor("x")), path
}

// indexed is Take, done element by element.
func indexed(x *tensor.Tensor, axis int, indexes []int) (taken []float32) {
	values, run := float32s(x), 1
	for _, n := range x.Shape()[axis+1:] {
		run *= n
	}
	for sheet := range slices.Chunk(values, run*x.Shape()[axis]) {
		for _, i := range indexes {
			taken = append(taken, sheet[i*run:][:run]...)
		}
	}
	return taken
}

func TestRandomTakes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, shape := range [][]int{{200_000}, {3000, 70}, {40, 50, 60}, {30, 7000}} {
		memory := countingFrom(0, shape...)
		far, _ := inFile(t, memory, codec.Format("safetensors"))
		plain, _ := onDisk(t, memory, "x.safetensors", nil)
		mapped, _ := onDisk(t, memory, "x.pt", nil, codec.Mmap())
		chunked, _ := onDisk(t, memory, "x.zarr", []codec.Option{zarr.ChunkBytes(20_000)}, codec.WithLimits(codec.Limits{Memory: 64 << 20}))
		deflated, _ := onDisk(t, memory, "x.npz", []codec.Option{codec.Compress()})
		for _, x := range []*tensor.Tensor{memory, far, plain, mapped, chunked, deflated, check.Must(tensor.Concat(0, mapped, chunked))} {
			for range 6 {
				view := check.Must(x.Permute(random.Perm(len(shape))...))
				view = check.Must(view.Step(random.IntN(len(shape)), 1+random.IntN(2)))
				view = check.Must(view.Slice(0, random.IntN(2), view.Shape()[0]))
				view = check.Must(view.Convert([]tensor.DType{tensor.Float32, tensor.Float64}[random.IntN(2)]))
				axis := random.IntN(len(shape))
				length := view.Shape()[axis]
				indexes := make([]int, 1+random.IntN([]int{3, length/20 + 1, 2 * length}[random.IntN(3)]))
				for i := range indexes {
					indexes[i] = random.IntN(length)
				}
				taken, want := check.Must(view.Take(axis, indexes)), indexed(view, axis, indexes)
				from := random.IntN(len(want))
				rest := check.Must(check.Must(taken.Reshape(-1)).Slice(0, from, len(want)))
				if !slices.Equal(float32s(taken), want) || !slices.Equal(float32s(rest), want[from:]) {
					t.Fatalf("%d indexes along axis %d of %v are wrong", len(indexes), axis, view)
				}
			}
		}
	}
}

func TestDenseTakesNeedFewReads(t *testing.T) {
	const count = 4 << 20
	flat, r := inFile(t, countingFrom(0, count), codec.Format("safetensors"))
	fortran := check.Must(check.Must(flat.Reshape(1024, 4096)).Permute(1, 0))
	for x, n := range map[*tensor.Tensor]int{fortran: 4096, flat: 50_000} {
		before, indexes := r.Reads(), rand.Perm(x.Shape()[0])[:n]
		got := float32s(check.Must(x.Take(0, indexes)))
		check.AtMost(t, r.Reads()-before, 200)
		check.Equal(t, got[len(got)/n], float32(indexes[1]))
	}
}

func TestTakeConvertsNoRowThatItLeavesOut(t *testing.T) {
	x, _ := inFile(t, check.Must(tensor.New([]int32{1, 1000, 3})), codec.Format("safetensors"))
	narrow := check.Must(x.Convert(tensor.Int8))
	check.Equal(t, float32s(check.Must(narrow.Take(0, []int{2, 0}))), []float32{3, 1})
}

func TestTakeFromAMappedFileThatIsGone(t *testing.T) {
	if runtime.GOOS == "windows" || testing.Short() {
		t.Skip("on Windows a mapped file cannot shrink, and the emulators of short runs lose a fault's address")
	}
	x, path := onDisk(t, countingFrom(0, 100, 4096), "x.safetensors", nil, codec.Mmap())
	taken := check.Must(x.Take(0, []int{99, 0}))
	check.Equal(t, float32s(taken)[4096], 0)
	check.OK(t, os.Truncate(path, 100))
	_, err := tensor.Values[float32](taken)
	check.Fails(t, err, codec.ErrTruncated, "x.safetensors")
}

func TestBatchesOfManyGoroutinesShareTheirChunks(t *testing.T) {
	var file bytes.Buffer
	noise := make([]float32, 1<<20)
	for i := range noise {
		noise[i] = rand.Float32()
	}
	check.OK(t, registry.Write(&file, map[string]any{"x": check.Must(tensor.New(noise, 1024, 1024))}, codec.Format("hdf5"), codec.Compress()))
	r := &check.CountingReader{ReaderAt: io.NewSectionReader(bytes.NewReader(file.Bytes()), 0, int64(file.Len()))}
	f := check.Must(registry.OpenReaderAt(r, int64(file.Len())))
	defer f.Close()
	x := check.Must(f.Tensor("x"))
	var workers sync.WaitGroup
	for worker := range 8 {
		workers.Go(func() {
			for first := 8 * worker; first < 1024; first += 64 {
				if got := float32s(check.Must(x.Slice(0, first, first+8))); got[0] != noise[1024*first] {
					t.Errorf("row %d starts with %v", first, got[0])
				}
			}
		})
	}
	workers.Wait()
	before := r.Bytes()
	check.Equal(t, float32s(check.Must(x.Take(0, []int{1023, 0, 500})))[2048], noise[1024*500])
	check.Equal(t, r.Bytes(), before)
}

func TestConcatInALoop(t *testing.T) {
	const n = 3000
	grow := func(n int) (appended, prepended *tensor.Tensor) {
		appended, prepended = countingFrom(0, 1, 2), countingFrom(2*(n-1), 1, 2)
		for i := 1; i < n; i++ {
			appended = check.Must(tensor.Concat(0, appended, countingFrom(2*i, 1, 2)))
			prepended = check.Must(tensor.Concat(0, countingFrom(2*(n-1-i), 1, 2), prepended))
		}
		return appended, prepended
	}
	appended, prepended := grow(n)
	check.Equal(t, float32s(appended), float32s(countingFrom(0, n, 2)))
	check.Equal(t, float32s(prepended), float32s(appended))

	// A read makes a view at each level that it goes through.
	for _, x := range []*tensor.Tensor{appended, prepended} {
		for _, row := range []int{0, n / 2, n - 1} {
			one := check.Must(x.Slice(0, row, row+1))
			check.AtMost(t, testing.AllocsPerRun(1, func() { float32s(one) }), 500)
		}
	}
}
