package manual_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"testing"
	"time"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/gguf"
	"github.com/tensorio/tensorio/httpfs"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/npy"
	"github.com/tensorio/tensorio/pth"
	"github.com/tensorio/tensorio/record"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/safetensors"
	"github.com/tensorio/tensorio/tensor"
)

// These are the snippets that belong to no package's examples.

// listing returns the keys, dtypes and shapes of a file.
func listing(path string) string { return fmt.Sprint(check.Must(registry.Load(path))) }

func TestStructOfTheREADME(t *testing.T) {
	t.Chdir(root)

	type Linear struct{ Weight [][]float32 }
	var config struct{ HiddenSize, NumAttentionHeads int }
	var m struct {
		Embed  *tensor.Tensor `tensor:"embed_tokens.weight"` // keeps the file's dtype
		Layers []struct {
			MLP struct{ GateProj, UpProj, DownProj Linear } // layers.0.mlp.up_proj.weight, ...
		}
	}

	const folder = "examples/llama/model" // a Hugging Face model: shards, an index, config.json
	err := errors.Join(
		record.Load(folder, &config, record.FromMetadata()),
		record.Load(folder, &m, record.TopLevelKey("model"), record.Keep(`embed|mlp`)))

	check.OK(t, err)
	check.Equal(t, config.NumAttentionHeads, 4)
	check.Equal(t, m.Embed.DType(), tensor.BF16)
	check.Equal(t, len(m.Layers[2].MLP.DownProj.Weight), config.HiddenSize)
}

func convert() error {
	f, err := registry.Open("features.npz")
	if err != nil {
		return err
	}
	defer f.Close()
	return registry.Save("out/features.pt", f.Root(), codec.CastFloats(tensor.BF16))
}

func TestConvert(t *testing.T) {
	t.Chdir(t.TempDir())
	check.OK(t, registry.Save("features.npz", map[string][]float32{"x": {1}}))
	check.OK(t, convert())
	check.Equal(t, listing("out/features.pt"), "{'x': bfloat16[1]}")
}

func addOne(from ...*tensor.Tensor) (*tensor.Tensor, error) {
	return tensor.Compute(from[0].Shape(), 1, func(p *tensor.Pass) (tensor.Fill[float32], error) {
		read, err := tensor.Reader[float32](p, from[0])
		return func(tile []float32, first int64) error {
			err := read(tile, first)
			for i := range tile {
				tile[i]++
			}
			return err
		}, err
	}, from...)
}

func TestComputeOnTheWay(t *testing.T) {
	t.Chdir(t.TempDir())
	check.OK(t, registry.Save("in.npz", map[string][]float32{"a.norm.weight": {1, 2}, "a.fc.weight": {3}}))
	f := check.Must(registry.Open("in.npz"))
	defer f.Close()

	tree, err := record.Select(f, record.Derive("norm.weight", addOne, "norm.weight"))

	check.OK(t, err)
	check.OK(t, registry.Save("out.safetensors", tree))
	var saved map[string][]float32
	check.OK(t, record.Load("out.safetensors", &saved))
	check.Equal(t, saved, map[string][]float32{"a.norm.weight": {2, 3}, "a.fc.weight": {3}})
}

func someRows() ([]float32, error) {
	f, err := registry.Open("model.safetensors.index.json")
	if err != nil {
		return nil, err
	}
	defer f.Close()
	t, err := f.Tensor("lm_head.weight") // opens only its shard
	if err != nil {
		return nil, err
	}
	rows, err := t.Slice(0, 1000, 2000) // reads nothing
	if err != nil {
		return nil, err
	}
	return tensor.Values[float32](rows) // reads those rows, and converts them
}

func TestSomeRows(t *testing.T) {
	t.Chdir(t.TempDir())
	head := make([][1]tensor.BFloat16, 3000)
	head[1001][0] = tensor.NewBFloat16(1.5)
	check.OK(t, registry.Save("model.safetensors.index.json", map[string]any{"lm_head.weight": head}))
	check.Equal(t, check.Must(someRows())[:3], []float32{0, 1.5, 0})
}

func openOverHTTP(folderURL string) (*codec.File, error) {
	folder, err := httpfs.New(folderURL, nil) // https://HOST/ORG/MODEL/resolve/main
	if err != nil {
		return nil, err
	}
	return registry.Open("model.safetensors", codec.FS(folder))
}

func TestSafetensorsOverHTTP(t *testing.T) {
	t.Chdir(t.TempDir())
	weights := map[string]any{"fc.weight": [][]float32{{1, 2}, {3, 4}}, "fc.bias": []float32{0, 1}}
	err := safetensors.Save("model.safetensors", weights, safetensors.WithMetadata(map[string]string{"format": "pt"}))
	check.OK(t, err)

	server := httptest.NewServer(http.FileServer(http.Dir(".")))
	defer server.Close()
	f := check.Must(openOverHTTP(server.URL))
	defer f.Close()
	check.Equal(t, check.Must(tensor.Values[float32](check.Must(f.Tensor("fc.bias")))), []float32{0, 1})
}

func readUpload(ctx context.Context, upload io.Reader) (any, error) {
	formats, err := registry.New(safetensors.Codec{}, pth.Codec{})
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	return formats.Read(upload, codec.Context(ctx), codec.WithLimits(codec.Limits{Memory: 1 << 30}))
}

func TestUploads(t *testing.T) {
	upload := func(format string) (any, error) {
		var file bytes.Buffer
		check.OK(t, registry.Write(&file, map[string][]float32{"x": {1}}, codec.Format(format)))
		return readUpload(t.Context(), &file)
	}
	check.Equal(t, fmt.Sprint(check.Must(upload("pth"))), "{'x': float32[1]}")
	_, err := upload("gguf")
	check.Fails(t, err, codec.ErrUnknownFormat)
}

func TestAppend(t *testing.T) {
	path := filepath.Join(t.TempDir(), "rows.npy")
	for range 2 {
		err := npy.Append(path, [][]float32{{1, 2, 3, 4}, {5, 6, 7, 8}})
		check.OK(t, err)
	}
	check.Equal(t, listing(path), "float32[4 4]")
}

func TestQuantize(t *testing.T) {
	t.Chdir(t.TempDir())
	weights := map[string]any{"output.weight": [4][64]float32{}, "output_norm.weight": make([]float32, 64)}
	keys := map[string]any{"general.architecture": "llama", "llama.context_length": 4096}
	err := gguf.Save("model.gguf", weights, codec.WithMetadata(keys), codec.CastFloats(tensor.Q8_0))
	check.OK(t, err)
	check.Equal(t, listing("model.gguf"), "{'output.weight': q8_0[4 64], 'output_norm.weight': float32[64]}")
}

func TestKeras(t *testing.T) {
	t.Chdir(root)
	type Dense struct {
		Kernel [][]float32 `tensor:"vars.0"`
		Bias   []float32   `tensor:"vars.1"`
	}
	var model struct {
		Hidden Dense `tensor:"dense"`
		Output Dense `tensor:"dense_1"`
	}
	err := record.Load("testdata/hdf5/model.keras", &model, record.TopLevelKey("layers"))
	check.OK(t, err)
	check.Equal(t, len(model.Output.Kernel), len(model.Hidden.Bias))
}

func TestConverter(t *testing.T) {
	type Vector struct{ data []float64 }
	toVector := record.Converter(func(t *tensor.Tensor, v *Vector) (err error) {
		v.data, err = tensor.Values[float64](t)
		return err
	})
	var v Vector
	check.OK(t, record.Decode(check.Must(tensor.New([]float32{1, 2})), &v, toVector))
	check.Equal(t, v.data, []float64{1, 2})
}

func TestFrames(t *testing.T) {
	t.Chdir(root)
	var rows []struct {
		Price float64
		City  *string // nil if it is missing
	}
	err := record.Load("testdata/datafile/table.h5", &rows, record.TopLevelKey("df"))
	check.OK(t, err)
	check.Equal(t, *rows[2].City, "Łódź")
}
