package onnx_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/onnx"
	"github.com/tensorio/tensorio/registry"
)

const neighbour = "external.onnx.data"

// besideItsData writes a model that has external data under the given name, and returns its path.
func besideItsData(t *testing.T, name string) string {
	folder := t.TempDir()
	model := check.Must(os.ReadFile(testdata + "external.onnx"))
	if filepath.Ext(name) == ".gz" {
		var compressed bytes.Buffer
		w := gzip.NewWriter(&compressed)
		check.Must(w.Write(model))
		check.OK(t, w.Close())
		model = compressed.Bytes()
	}
	check.OK(t, os.WriteFile(filepath.Join(folder, name), model, 0o666))
	check.OK(t, os.WriteFile(filepath.Join(folder, neighbour), check.Must(os.ReadFile(testdata+neighbour)), 0o666))
	return filepath.Join(folder, name)
}

func TestAModelKnownByItsContentReadsNoNeighbour(t *testing.T) {
	for _, name := range []string{"upload.bin", "x.npy", "upload", "x.gz", "x.npy.gz", "x.json", "x.onnx.index.json"} {
		path := besideItsData(t, name)
		_, err := registry.Load(path)
		check.Fails(t, err, errors.ErrUnsupported, name, neighbour, "codec.Format")
		_, err = registry.Load(filepath.Dir(path), codec.Member(name))
		check.Fails(t, err, errors.ErrUnsupported, name, neighbour)
	}
}

func TestAShardKnownByItsContentReadsNoNeighbour(t *testing.T) {
	index := filepath.Join(filepath.Dir(besideItsData(t, "upload.bin")), "model.bin.index.json")
	check.OK(t, os.WriteFile(index, []byte(`{"weight_map": {"w": "upload.bin"}}`), 0o666))
	_, err := registry.Load(index)
	check.Fails(t, err, errors.ErrUnsupported, neighbour)
}

func TestAModelThatTheCallerVouchesForReadsItsData(t *testing.T) {
	want := listing(t, check.Must(onnx.Load(testdata+"external.onnx")))
	upload := besideItsData(t, "upload.bin")
	for _, tree := range []any{
		check.Must(registry.Load(besideItsData(t, "x.ONNX"))),
		check.Must(registry.Load(besideItsData(t, "x.onnx.gz"))),
		check.Must(registry.Load(upload, codec.Format("onnx"))),
		check.Must(registry.Load(filepath.Dir(upload))),
		check.Must(onnx.Load(upload)),
	} {
		check.Equal(t, listing(t, tree), want)
	}
}

func TestASplitGGUFKnownByItsContentReadsNoNeighbour(t *testing.T) {
	folder := t.TempDir()
	model := map[string][]float32{"a": {1}, "b": {2}}
	check.OK(t, registry.Save(filepath.Join(folder, "x.gguf"), model, registry.ShardSize(1), codec.NoSync()))
	part := func(n string) string { return filepath.Join(folder, "x-0000"+n+"-of-00002") }
	for _, n := range []string{"1", "2"} {
		check.OK(t, os.Rename(part(n)+".gguf", part(n)+".bin"))
	}
	_, err := registry.Load(part("1") + ".bin")
	check.Fails(t, err, errors.ErrUnsupported, "x-00002-of-00002.bin")
	check.Must(registry.Load(part("1")+".bin", codec.Format("gguf")))
}
