// Package views reads random views of tensors from every kind of storage,
// in every way, and compares the values with a plain reference.
package views

import (
	"bytes"
	"compress/zlib"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/npz"
	"github.com/tensorio/tensorio/safetensors"
	"github.com/tensorio/tensorio/tensor"
)

func TestRandomViewsHaveTheirValues(t *testing.T) {
	all := counting([]int{12, 20, 30})
	files := writeFiles(t, all)
	for seed := range uint64(100) {
		trial(t, seed, all, files)
	}
}

// view is a tensor, the values that it must have, and the steps that made it.
type view struct {
	*tensor.Tensor
	want  []int32
	steps string
}

// gather returns the reference values of t, each of which at finds from its index.
func gather(t *tensor.Tensor, steps string, at func(index []int) int32) view {
	shape := t.Shape()
	index, scratch := make([]int, len(shape)), make([]int, len(shape))
	want := make([]int32, t.Len())
	for i := range want {
		copy(scratch, index)
		want[i] = at(scratch)
		for k := len(shape) - 1; k >= 0; k-- {
			if index[k]++; index[k] < shape[k] {
				break
			}
			index[k] = 0
		}
	}
	return view{t, want, steps}
}

func flat(shape, index []int) (i int) {
	for k, n := range shape {
		i = i*n + index[k]
	}
	return i
}

// change applies one random step to v. Other is the tensor that it may be joined with.
func (v view) change(r *rand.Rand, other view) view {
	shape := v.Shape()
	axis := r.IntN(len(shape))
	step := func(what ...any) string { return fmt.Sprintf("%s %v", v.steps, what) }
	along := func(t *tensor.Tensor, steps string, source func(i int) int) view {
		return gather(t, steps, func(index []int) int32 {
			index[axis] = source(index[axis])
			return v.want[flat(shape, index)]
		})
	}
	switch r.IntN(8) {
	case 0:
		from := r.IntN(shape[axis]/2 + 1)
		to := shape[axis] - r.IntN(shape[axis]-from)
		return along(check.Must(v.Slice(axis, from, to)), step("slice", axis, from, to), func(i int) int { return from + i })
	case 1:
		n := 2 + r.IntN(2)
		return along(check.Must(v.Step(axis, n)), step("step", axis, n), func(i int) int { return i * n })
	case 2:
		indexes := make([]int, 1+r.IntN(shape[axis]))
		for i := range indexes {
			indexes[i] = r.IntN(shape[axis])
		}
		return along(check.Must(v.Take(axis, indexes)), step("take", axis, len(indexes)), func(i int) int { return indexes[i] })
	case 3:
		axes, source := r.Perm(len(shape)), make([]int, len(shape))
		return gather(check.Must(v.Permute(axes...)), step("permute", axes), func(index []int) int32 {
			for k, axis := range axes {
				source[axis] = index[k]
			}
			return v.want[flat(shape, source)]
		})
	case 4:
		r.Shuffle(len(shape), func(i, j int) { shape[i], shape[j] = shape[j], shape[i] })
		return view{check.Must(v.Reshape(shape...)), v.want, step("reshape", shape)}
	case 5:
		to := []tensor.DType{tensor.Int32, tensor.Int64, tensor.Float64}[r.IntN(3)]
		return view{check.Must(v.Convert(to)), v.want, step("convert", to)}
	case 6:
		if !slices.Equal(other.Shape(), shape) {
			other = v
		}
		joined := check.Must(tensor.Concat(axis, v.Tensor, check.Must(other.Convert(v.DType()))))
		return gather(joined, step("concat", axis, other.steps), func(index []int) int32 {
			if index[axis] < shape[axis] {
				return v.want[flat(shape, index)]
			}
			index[axis] -= shape[axis]
			return other.want[flat(shape, index)]
		})
	}
	unit := []int{1, shape[len(shape)-1]}[r.IntN(2)]
	plusOne := check.Must(tensor.Compute(shape, unit, func(p *tensor.Pass) (tensor.Fill[int32], error) {
		read, err := tensor.Reader[int32](p, v.Tensor)
		return func(dst []int32, first int64) error {
			err := read(dst, first)
			for i := range dst {
				dst[i]++
			}
			return err
		}, err
	}, v.Tensor))
	return gather(plusOne, step("compute", unit), func(index []int) int32 { return v.want[flat(shape, index)] + 1 })
}

var ways = []struct {
	name string
	read func(*tensor.Tensor) ([]int32, error)
}{
	{"Values", tensor.Values[int32]},
	{"Chunks", func(t *tensor.Tensor) (all []int32, _ error) {
		for chunk, err := range tensor.Chunks[int32](t) {
			if err != nil {
				return nil, err
			}
			all = append(all, chunk...)
		}
		return all, nil
	}},
	{"a save", func(t *tensor.Tensor) ([]int32, error) {
		var file bytes.Buffer
		if err := safetensors.Write(&file, map[string]any{"a": check.Must(t.Slice(0, 0, 1)), "b": t}); err != nil {
			return nil, err
		}
		f := check.Must(safetensors.OpenReaderAt(bytes.NewReader(file.Bytes()), int64(file.Len())))
		defer f.Close()
		return tensor.Values[int32](check.Must(f.Tensor("b")))
	}},
}

// remote is a reader that the library takes for a server. It calls onRead before each read.
type remote struct {
	io.ReaderAt
	onRead func()
}

func (r remote) ReadAt(b []byte, offset int64) (int, error) {
	r.onRead()
	return r.ReaderAt.ReadAt(b, offset)
}

// stored is a file whose tensor x counts up from 0.
type stored struct {
	format codec.Decoder
	path   string
}

func counting(shape []int) view {
	values := make([]int32, shape[0]*shape[1]*shape[2])
	for i := range values {
		values[i] = int32(i)
	}
	return view{check.Must(tensor.New(values, shape...)), values, "memory"}
}

// grid is a format of deflated chunks, which keeps its index in memory.
type grid struct{ codec.Grid }

func (grid) Name() string         { return "grid" }
func (grid) Extensions() []string { return []string{".grid"} }

func (g grid) Decode(src *codec.Source) (any, error) {
	x, err := src.TensorOfChunks(g.Grid)
	root := new(nested.Dict)
	root.Set("x", x)
	return root, err
}

// writeGrid stores all in chunks that split its first and last axes.
func writeGrid(t *testing.T, path string, all view) stored {
	shape := all.Shape()
	chunkShape := []int{shape[0] / 3, shape[1], shape[2] / 2}
	var file bytes.Buffer
	var chunks []codec.Chunk
	for i := range 6 {
		row, column := i/2*chunkShape[0], i%2*chunkShape[2]
		box := check.Must(check.Must(all.Slice(0, row, row+chunkShape[0])).Slice(2, column, column+chunkShape[2]))
		offset := int64(file.Len())
		z := zlib.NewWriter(&file)
		check.OK(t, binary.Write(z, binary.LittleEndian, check.Must(tensor.Values[int32](box))))
		check.OK(t, z.Close())
		chunks = append(chunks, codec.Chunk{Offset: offset, Size: int64(file.Len()) - offset, Filters: []codec.Filter{codec.ZlibFilter()}})
	}
	check.OK(t, os.WriteFile(path, file.Bytes(), 0o600))
	find := func(_ context.Context, number int64) (codec.Chunk, error) { return chunks[number], nil }
	return stored{grid{codec.Grid{DType: tensor.Int32, Shape: shape, ChunkShape: chunkShape, Find: find}}, path}
}

func writeFiles(t *testing.T, all view) []stored {
	dir := t.TempDir()
	files := []stored{
		{safetensors.Codec{}, filepath.Join(dir, "plain.safetensors")},
		{npz.Codec{}, filepath.Join(dir, "plain.npz")},
		{npz.Codec{}, filepath.Join(dir, "deflated.npz")},
		writeGrid(t, filepath.Join(dir, "chunks.grid"), all),
	}
	tree := map[string]any{"x": all.Tensor}
	check.OK(t, safetensors.Save(files[0].path, tree))
	check.OK(t, npz.Save(files[1].path, tree))
	check.OK(t, npz.Save(files[2].path, tree, codec.Compress()))
	return files
}

// trial opens the files with random options, and reads random views of them from several goroutines.
func trial(t *testing.T, seed uint64, all view, files []stored) {
	r := rand.New(rand.NewPCG(seed, 0))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	opts := []codec.Option{codec.Context(ctx), codec.Workers(1 + r.IntN(4)), codec.Requests(1 + r.IntN(16))}
	var allowed error
	cancels := r.IntN(5) == 0
	switch {
	case cancels:
		allowed = context.Canceled
	case r.IntN(3) == 0:
		allowed = codec.ErrLimit
		opts = append(opts, codec.WithLimits(codec.Limits{Memory: 256<<10 + r.Int64N(8*all.Len())}))
	}
	started := make(chan struct{})
	onRead := func() {
		select {
		case <-started:
			if cancels && rand.IntN(20) == 0 {
				cancel()
			}
			time.Sleep(time.Duration(rand.IntN(20)) * time.Microsecond)
		default:
		}
	}
	bases := []view{all}
	for range 3 {
		file := files[r.IntN(len(files))]
		where := "local"
		var f *codec.File
		if r.IntN(2) == 0 {
			f = check.Must(codec.Open(file.format, file.path, opts...))
		} else {
			input := check.Must(os.Open(file.path))
			defer input.Close()
			f, where = check.Must(codec.OpenReaderAt(file.format, remote{input, onRead}, check.Must(input.Stat()).Size(), opts...)), "remote"
		}
		defer f.Close()
		bases = append(bases, view{check.Must(f.Tensor("x")), all.want, where + " " + filepath.Base(file.path)})
	}
	close(started)
	var running sync.WaitGroup
	for range 3 {
		v := bases[r.IntN(len(bases))]
		for range r.IntN(5) {
			v = v.change(r, bases[r.IntN(len(bases))])
		}
		for _, way := range ways {
			running.Go(func() {
				got, err := way.read(v.Tensor)
				switch {
				case err != nil && !errors.Is(err, allowed):
					t.Errorf("seed %d, %s of %s: %v", seed, way.name, v.steps, err)
				case err == nil && !slices.Equal(got, v.want):
					i := 0
					for i < min(len(got), len(v.want)) && got[i] == v.want[i] {
						i++
					}
					t.Errorf("seed %d, %s of %s: from element %d, got %v, want %v", seed, way.name, v.steps, i, got[i:min(i+4, len(got))], v.want[i:min(i+4, len(v.want))])
				}
			})
		}
	}
	running.Wait()
}
