//go:build linux

package main

import (
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/engine/mem"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/record"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
)

// sumOf digests a tensor. A side's digest is the sum of these, as in peers.py.
func sumOf(name string, values []float32) uint32 {
	return crc32.Update(crc32.ChecksumIEEE([]byte(name)), crc32.IEEETable, mem.Bytes(values))
}

func sumOfText(format string, args ...any) uint32 {
	return crc32.ChecksumIEEE(fmt.Appendf(nil, format, args...))
}

// unprepared makes a job of work that is all timed.
func unprepared(run func(path string) digester) job {
	return func(path string) func() digester { return func() digester { return run(path) } }
}

// loader is one of our ways to load a file.
type loader func(path string, opts ...codec.Option) digester

func loading(load loader, opts ...codec.Option) job {
	return unprepared(func(path string) digester { return load(path, opts...) })
}

var (
	loadModel   = loading(readModel)
	loadTensors = loading(readTensors)
)

func readModel(path string, opts ...codec.Option) digester {
	type linear struct{ Weight []float32 }
	var model struct{ Layers []struct{ Up, Down linear } }
	must(0, record.Load(path, &model, record.With(opts...)))
	return func() (sum uint32) {
		for i, layer := range model.Layers {
			sum += sumOf(fmt.Sprintf("layers.%d.up.weight", i), layer.Up.Weight) + sumOf(fmt.Sprintf("layers.%d.down.weight", i), layer.Down.Weight)
		}
		return sum
	}
}

// readFolder loads the model folder that the file is in.
func readFolder(path string, opts ...codec.Option) digester {
	return readModel(filepath.Dir(path), opts...)
}

// readStore loads the Zarr array that the file describes.
func readStore(path string, opts ...codec.Option) digester {
	return readTensors(filepath.Dir(path), opts...)
}

func readTensors(path string, opts ...codec.Option) digester {
	// View fails unless the values are already row-major and native.
	return digestTree(must(registry.Load(path, opts...)), tensor.View[float32])
}

var loadStream = unprepared(func(path string) digester {
	f := must(os.Open(path))
	defer f.Close()
	return digestTree(must(registry.Read(struct{ io.Reader }{f})), tensor.Values[float32])
})

func digestTree(tree any, values func(*tensor.Tensor) ([]float32, error)) digester {
	return func() (sum uint32) {
		err := nested.Walk(tree, func(name string, leaf any) error {
			sum += sumOf(name, must(values(leaf.(*tensor.Tensor))))
			return nil
		})
		return must(sum, err)
	}
}

func readInto(path string) func() digester {
	values := must(tensor.View[float32](must(registry.Load(path)).(*tensor.Tensor)))
	clear(values)
	return func() digester {
		f := must(registry.Open(path))
		must(0, tensor.ReadInto(values, f.Root().(*tensor.Tensor)))
		return must(func() uint32 { return sumOf("", values) }, f.Close())
	}
}

const dictFormat = "%v %v %.3f %v"

var loadDicts = unprepared(func(path string) digester {
	list := must(registry.Load(path)).(*nested.List)
	return func() (sum uint32) {
		for _, item := range list.Items {
			var fields []any
			for _, value := range item.(*nested.Dict).All() {
				fields = append(fields, value)
			}
			sum += sumOfText(dictFormat, fields...)
		}
		return sum
	}
})

var list = unprepared(func(path string) digester {
	type entry struct {
		name  string
		dtype tensor.DType
		shape []int
	}
	var entries []entry
	f := must(registry.Open(path))
	must(0, f.Walk(func(name string, leaf any) error {
		t := leaf.(*tensor.Tensor)
		entries = append(entries, entry{name, t.DType(), t.Shape()})
		return nil
	}))
	must(0, f.Close())
	return func() (sum uint32) {
		for _, e := range entries {
			sum += sumOfText("%s %s %v", e.name, e.dtype, e.shape)
		}
		return sum
	}
})

const savedName = "saved"

func saveAs(extension string, options ...codec.Option) job {
	options = append(options, codec.NoSync())
	return func(path string) func() digester {
		tree := must(registry.Load(path))
		return func() digester {
			err := registry.Save(filepath.Join(filepath.Dir(path), savedName+extension), tree, options...)
			return must(func() uint32 { return 0 }, err)
		}
	}
}

var mergeAndSave = unprepared(func(path string) digester {
	dir := filepath.Dir(path)
	f := must(registry.Open(path, codec.LoRA(filepath.Join(dir, filepath.Dir(adapterFile)))))
	must(0, registry.Save(filepath.Join(dir, savedName+".safetensors"), f.Root(), codec.NoSync()))
	return must(func() uint32 { return 0 }, f.Close())
})
