package registry_test

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/record"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
)

// farReader counts requests. Large ones wait until a given number of them are in flight.
type farReader struct {
	data     []byte
	together int
	gate     chan struct{}
	delay    time.Duration

	mu                             sync.Mutex
	requests, inFlight, mostAtOnce int
	bytes                          int
}

func newFarReader(data []byte, together int) *farReader {
	return &farReader{data: data, together: together, gate: make(chan struct{})}
}

func (r *farReader) ReadAt(b []byte, offset int64) (int, error) {
	r.mu.Lock()
	r.requests++
	r.bytes += len(b)
	r.inFlight++
	if r.inFlight > r.mostAtOnce {
		r.mostAtOnce = r.inFlight
		if r.mostAtOnce == r.together {
			close(r.gate)
		}
	}
	r.mu.Unlock()
	defer func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.inFlight--
	}()
	if len(b) >= 1<<19 {
		select {
		case <-r.gate:
		case <-time.After(time.Minute): // so that a fault is a failure and not a hang
			return 0, fmt.Errorf("%d requests were never in flight", r.together)
		}
	}
	time.Sleep(r.delay)
	return bytes.NewReader(r.data).ReadAt(b, offset)
}

// layers returns n tensors of the given length, each with its own values.
func layers(n, length int) map[string][]float32 {
	model := map[string][]float32{}
	for i := range n {
		values := make([]float32, length)
		for k := range values {
			values[k] = float32((i + k) % 251)
		}
		model[fmt.Sprint("w", i)] = values
	}
	return model
}

func fileOf(v any, format string, opts ...codec.Option) []byte {
	var b bytes.Buffer
	check.Must(0, registry.Write(&b, v, append(opts, codec.Format(format))...))
	return b.Bytes()
}

func readFar(t *testing.T, r *farReader, opts ...codec.Option) map[string][]float32 {
	f := check.Must(registry.OpenReaderAt(r, int64(len(r.data)), opts...))
	defer f.Close()
	var got map[string][]float32
	check.OK(t, record.Decode(f, &got))
	return got
}

func sameLayers(t *testing.T, got, want map[string][]float32) {
	t.Helper()
	if !maps.EqualFunc(got, want, slices.Equal) {
		t.Error("the tensors differ")
	}
}

func TestFarReadsAreLargeAndMany(t *testing.T) {
	model := layers(20, 1<<19)
	for name, data := range map[string][]byte{
		"safetensors": fileOf(model, "safetensors"),
		"pt":          fileOf(model, "pt"),
		"bfloat16":    fileOf(model, "pt", codec.CastFloats(tensor.BF16)),
		"npz":         fileOf(model, "npz"),
		"gguf":        fileOf(model, "gguf"),
	} {
		t.Run(name, func(t *testing.T) {
			r := newFarReader(data, 16)
			sameLayers(t, readFar(t, r, codec.Workers(2)), model)
			check.Equal(t, r.mostAtOnce, 16)
			check.Equal(t, r.requests < 64 && r.bytes < len(data)+1<<19, true)
		})
	}
}

func TestTheBoundOnRequests(t *testing.T) {
	model := layers(8, 1<<19)
	data := fileOf(model, "pt")
	for _, c := range []struct {
		opts []codec.Option
		want int
	}{
		{[]codec.Option{codec.Workers(1)}, 1},
		{[]codec.Option{codec.Workers(8), codec.Requests(3)}, 3},
		{[]codec.Option{codec.Workers(1), codec.Requests(4)}, 4},
		{[]codec.Option{codec.WithLimits(codec.Limits{Memory: 17 << 20})}, 1},
	} {
		r := newFarReader(data, c.want)
		sameLayers(t, readFar(t, r, c.opts...), model)
		check.Equal(t, r.mostAtOnce, c.want)
	}
}

func TestTinyTensorsTakeFewRequests(t *testing.T) {
	model := layers(20_000, 16)
	for _, format := range []string{"pt", "npz"} {
		r := newFarReader(fileOf(model, format), 1)
		sameLayers(t, readFar(t, r), model)
		check.Equal(t, r.requests < 12, true)
	}
}

func TestColumnsThatMakeAMatrixTakeFewRequests(t *testing.T) {
	const rows, columns = 1000, 2048
	fused := check.Must(tensor.New(layers(1, rows*3*columns)["w0"], rows, 3*columns))
	data := fileOf(map[string]any{"qkv": fused}, "pt")
	r := newFarReader(data, 1)
	f := check.Must(registry.OpenReaderAt(r, int64(len(data))))
	defer f.Close()
	var got map[string][]float32
	check.OK(t, record.Decode(f, &got, record.Split(`qkv`, 1, "q", "k", "v")))
	want := map[string][]float32{}
	for i, name := range []string{"q", "k", "v"} {
		want[name] = check.Must(tensor.Values[float32](check.Must(fused.Slice(1, i*columns, (i+1)*columns))))
	}
	sameLayers(t, got, want)
	check.Equal(t, r.requests < 24 && r.bytes < 3*len(data), true) // once more for the checksum
}

func TestChecksumsOfSplitTensorsKeepTheBoundOnRequests(t *testing.T) {
	data := fileOf(layers(2, 1<<18), "pt")
	r := newFarReader(data, 1)
	r.delay = 5 * time.Millisecond
	f := check.Must(registry.OpenReaderAt(r, int64(len(data)), codec.Workers(4), codec.Requests(1)))
	defer f.Close()
	var got map[string][]float32
	check.OK(t, record.Decode(f, &got, record.Split("w0", 0, "a", "b"), record.Split("w1", 0, "c", "d")))
	check.Equal(t, len(got), 4)
	check.Equal(t, r.mostAtOnce, 1)
}

func TestALargeMemberDoesNotSlowItsSmallNeighbours(t *testing.T) {
	model := layers(500, 16)
	model["w250"] = make([]float32, 3<<20)
	r := newFarReader(fileOf(model, "npz"), 1)
	f := check.Must(registry.OpenReaderAt(r, int64(len(r.data))))
	defer f.Close()
	check.Equal(t, r.requests < 12 && r.bytes < 1<<20, true)
}

func TestMembersThatAreSmallOnAverageAreFetchedTogether(t *testing.T) {
	for _, larger := range []string{"w0", "w25", "w9"} { // first, middle and last
		model := layers(40, 1000)
		model[larger] = make([]float32, 100_000)
		r := newFarReader(fileOf(model, "npz"), 1)
		f := check.Must(registry.OpenReaderAt(r, int64(len(r.data))))
		check.Equal(t, r.requests < 6, true)
		check.OK(t, f.Close())
	}
}

func TestAnOpenArchiveKeepsNoneOfItsMembers(t *testing.T) {
	r := newFarReader(fileOf(layers(100, 16), "npz"), 1)
	f := check.Must(registry.OpenReaderAt(r, int64(len(r.data))))
	defer f.Close()
	opening := r.requests
	check.OK(t, record.Decode(f, new(map[string][]float32)))
	check.Equal(t, r.requests, opening+1)
}

func TestASaveKeepsTheBoundOnRequests(t *testing.T) {
	data := fileOf(layers(1, 1<<22), "safetensors")
	r := newFarReader(data, 1)
	r.delay = 10 * time.Millisecond
	f := check.Must(registry.OpenReaderAt(r, int64(len(data)), codec.Workers(4), codec.Requests(1)))
	defer f.Close()
	check.Equal(t, bytes.Equal(fileOf(f.Root(), "safetensors"), data), true)
	check.Equal(t, r.mostAtOnce, 1)
}

func TestFarBlocksAndDeflatedMembers(t *testing.T) {
	model := layers(3, 3<<20)
	matrices := map[string]any{}
	for name, values := range model {
		matrices[name] = check.Must(tensor.New(values, 3<<10, 1<<10))
	}
	for _, data := range [][]byte{fileOf(model, "npz", codec.Compress()), fileOf(matrices, "gguf", codec.CastFloats("q8_0"))} {
		r := newFarReader(data, 1)
		sameLayers(t, readFar(t, r), tensorsOf(check.Must(registry.LoadBytes(data))))
		check.Equal(t, r.requests < 32, true)
	}
}

func TestAFarChecksumIsVerified(t *testing.T) {
	data := fileOf(layers(2, 1<<21), "pt")
	data[len(data)/4]++
	f := check.Must(registry.OpenReaderAt(newFarReader(data, 1), int64(len(data))))
	defer f.Close()
	check.Fails(t, record.Decode(f, new(map[string][]float32)), codec.ErrDamaged, "checksum")
}

func TestBypassingTheCacheReadsTheSame(t *testing.T) {
	model := layers(3, 3<<19+1)
	model["small"] = []float32{1, 2, 3}
	for _, name := range []string{"x.pt", "x.safetensors", "x.mat"} {
		path := filepath.Join(t.TempDir(), name)
		check.OK(t, registry.Save(path, model, codec.NoSync()))
		sameLayers(t, tensorsOf(check.Must(registry.Load(path, codec.BypassCache()))), model)
	}
}

func TestALongStreamIsNotHeldBesideItsTensors(t *testing.T) {
	model := layers(4, 1<<22)
	data := fileOf(model, "pt")
	temporary := t.TempDir()
	for _, variable := range []string{"TMPDIR", "TMP"} {
		t.Setenv(variable, temporary)
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	tree := check.Must(registry.Read(struct{ io.Reader }{bytes.NewReader(data)}))
	runtime.ReadMemStats(&after)
	check.Equal(t, after.TotalAlloc-before.TotalAlloc < uint64(len(data))+48<<20, true)
	sameLayers(t, tensorsOf(tree), model)
	check.Equal(t, len(check.Must(os.ReadDir(temporary))), 0)

	check.OK(t, os.Remove(temporary)) // with nowhere to write, memory serves
	check.Equal(t, check.Must(registry.Read(bytes.NewReader(data))).(*nested.Dict).Len(), 4)
}
