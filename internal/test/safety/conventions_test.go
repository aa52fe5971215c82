package safety_test

import (
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/registry"
)

// folderOf returns a folder "x" of a config and weights, whose names start with prefix.
func folderOf(prefix string, config, weights []byte) fstest.MapFS {
	return fstest.MapFS{"x/" + prefix + "config.json": {Data: config}, "x/" + prefix + "model.safetensors": {Data: weights}}
}

// addFolders seeds f with the config and the weights of each such folder in a folder of testdata.
func addFolders(f *testing.F, folder, prefix string) {
	files := check.Must(filepath.Glob(filepath.Join(testdata, folder, "*", prefix+"model.safetensors")))
	check.AtLeast(f, len(files), 1)
	for _, file := range files {
		config := filepath.Join(filepath.Dir(file), prefix+"config.json")
		f.Add(check.Must(os.ReadFile(config)), check.Must(os.ReadFile(file)))
	}
}

// exerciseModel wants a model to give the same tensors when it is opened and loaded, and saves it both ways.
func exerciseModel(t *testing.T, path string, opts ...codec.Option) {
	f, err := registry.Open(path, opts...)
	if checkKind(t, err); err != nil {
		return
	}
	defer f.Close()
	want, err := listing(f.Walk, false)
	if checkKind(t, err); err != nil {
		return
	}
	tree, err := registry.Load(path, opts...)
	if checkKind(t, err); err == nil {
		check.Equal(t, mustList(tree), want)
	}
	for _, save := range [][]codec.Option{{tight}, {tight, codec.Densify()}} {
		_, err = written(f.Root(), append(save, codec.Format("safetensors"))...)
		checkKind(t, err)
	}
}

func FuzzQuantizedFolder(f *testing.F) {
	addFolders(f, "quantized", "")
	f.Fuzz(func(t *testing.T, config, weights []byte) {
		exerciseModel(t, "x", codec.FS(folderOf("", config, weights)), tight)
	})
}

func FuzzAdapter(f *testing.F) {
	addFolders(f, "adapters", "adapter_")
	f.Fuzz(func(t *testing.T, config, weights []byte) {
		for _, base := range []string{"layers", "llama", "gpt2"} {
			exerciseModel(t, filepath.Join(testdata, "adapters", base), codec.LoRAFrom(folderOf("adapter_", config, weights), "x"), tight)
		}
	})
}
