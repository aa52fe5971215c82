//go:build linux

package main

import (
	"hash/crc32"
	"math/rand/v2"
	"path/filepath"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/engine/mem"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/record"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
)

// These are the works that read parts of a tensor.

func digestOf(values []float32) digester { return func() uint32 { return sumOf("", values) } }

func onlyTensor(tree any) (found *tensor.Tensor) {
	must(0, nested.Walk(tree, func(_ string, leaf any) error {
		found = leaf.(*tensor.Tensor)
		return nil
	}))
	return found
}

func openTensor(path string, opts ...codec.Option) *tensor.Tensor {
	return onlyTensor(must(registry.Open(path, opts...)).Root())
}

func take(t *tensor.Tensor, rows []int) digester {
	return digestOf(must(tensor.Values[float32](must(t.Take(0, rows)))))
}

// distantRows are the ones that peers.py takes too.
func distantRows() []int {
	rows := make([]int, 256)
	for i := range rows {
		rows[i] = i * 40503 % 65536
	}
	return rows
}

func takeRows(path string, opts ...codec.Option) digester {
	return take(openTensor(path, opts...), distantRows())
}

func takeMapped(path string) func() digester {
	t, rows := openTensor(path, codec.Mmap()), distantRows()
	return func() digester { return take(t, rows) }
}

func takeMappedInto(path string) func() digester {
	t, rows := openTensor(path, codec.Mmap()), distantRows()
	batch := make([]float32, len(rows)*t.Shape()[1])
	return func() digester { return must(digestOf(batch), tensor.ReadInto(batch, must(t.Take(0, rows)))) }
}

// copyMapped is the floor for takeMappedInto: nothing but the copies.
func copyMapped(path string) func() digester {
	t, rows := openTensor(path, codec.Mmap()), distantRows()
	all, width := must(tensor.View[float32](t)), t.Shape()[1]
	batch := make([]float32, len(rows)*width)
	return func() digester {
		for i, row := range rows {
			copy(batch[i*width:][:width], all[row*width:])
		}
		return digestOf(batch)
	}
}

var readBatches = unprepared(func(path string) (last digester) {
	const size = 256
	t := openTensor(path)
	for first := 0; first < t.Shape()[0]; first += size {
		last = digestOf(must(tensor.Values[float32](must(t.Slice(0, first, first+size)))))
	}
	return last
})

// besideLoad compares a Take of n rows with loading the tensor and indexing it.
func besideLoad(key, title, file string, n int) work {
	withRows := func(run func(path string, rows []int) digester) job {
		return func(path string) func() digester {
			rows := rand.New(rand.NewPCG(1, 2)).Perm(openTensor(path).Shape()[0])[:n]
			return func() digester { return run(path, rows) }
		}
	}
	index := func(path string, rows []int) digester {
		t := onlyTensor(must(registry.Load(path)))
		all := must(tensor.View[float32](t))
		width := len(all) / t.Shape()[0]
		taken := make([]float32, 0, width*len(rows))
		for _, row := range rows {
			taken = append(taken, all[row*width:][:width]...)
		}
		return digestOf(taken)
	}
	return work{key: key, title: title, file: file, sides: []side{
		{name: ours, run: withRows(func(path string, rows []int) digester { return take(openTensor(path), rows) })},
		{name: "load and index", run: withRows(index)},
	}}
}

const tenth = "ten times a tenth"

// scaling compares a work on n pieces with ten on a tenth of them. If it is linear, they take the same time.
func scaling(key, title string, n int, run func(piece *tensor.Tensor, n int) digester) work {
	repeated := func(times int) job {
		return func(path string) func() digester {
			piece := must(onlyTensor(must(registry.Load(path))).Reshape(1, -1))
			return func() (last digester) {
				for range times {
					last = run(piece, n/times)
				}
				return last
			}
		}
	}
	return work{key: key, title: title, file: "small.npy", sides: []side{{name: ours, run: repeated(1)}, {name: tenth, run: repeated(10)}}}
}

func ownCopy(t *tensor.Tensor) *tensor.Tensor {
	return must(tensor.New(must(tensor.Values[float32](t)), t.Shape()...))
}

func takeFromJoin(piece *tensor.Tensor, n int) digester {
	pieces := make([]*tensor.Tensor, n)
	for i := range pieces {
		pieces[i] = ownCopy(piece)
	}
	return take(must(tensor.Concat(0, pieces...)), rand.New(rand.NewPCG(1, 2)).Perm(n))
}

func concatInLoop(piece *tensor.Tensor, n int) digester {
	joined := piece
	for range n - 1 {
		joined = must(tensor.Concat(0, joined, ownCopy(piece)))
	}
	return digestOf(must(tensor.Values[float32](joined)))
}

func readChunks(path string, opts ...codec.Option) digester {
	sum := uint32(0)
	for values, err := range tensor.Chunks[float32](openTensor(path, opts...)) {
		sum = crc32.Update(sum, crc32.IEEETable, mem.Bytes(must(values, err)))
	}
	return func() uint32 { return sum }
}

func saveCopy(path string, opts ...codec.Option) digester {
	f := must(registry.Open(path, opts...))
	must(0, registry.Save(filepath.Join(*folder, savedName+filepath.Ext(path)), f.Root(), codec.NoSync()))
	return must(func() uint32 { return 0 }, f.Close())
}

func readOne(path string, opts ...codec.Option) digester {
	var values []float32
	must(0, record.Load(path, &values, record.TopLevelKey("d637"), record.With(opts...)))
	return digestOf(values)
}
