package manual_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/record"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
)

// These are the snippets that belong to no package's examples.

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

	const folder = "examples/llama/model" // as Hugging Face lays it out: shards, an index, config.json
	err := errors.Join(
		record.Load(folder, &config, record.FromMetadata()),
		record.Load(folder, &m, record.TopLevelKey("model"), record.Keep(`embed|mlp`)))

	check.OK(t, err)
	check.Equal(t, config.NumAttentionHeads, 4)
	check.Equal(t, m.Embed.DType(), tensor.BF16)
	check.Equal(t, len(m.Layers[2].MLP.DownProj.Weight), config.HiddenSize)
}

func convert() error {
	tree, err := registry.Load("features.npz") // any format, read now, nothing to close
	if err != nil {
		return err
	}
	return registry.Save("out/features.pt", tree) // any format; Python opens it
}

func TestConvert(t *testing.T) {
	t.Chdir(t.TempDir())
	check.OK(t, registry.Save("features.npz", map[string][]int8{"x": {1}}))
	check.OK(t, convert())
	check.Equal(t, fmt.Sprint(check.Must(registry.Load("out/features.pt"))), "{'x': int8[1]}")
}

func someRows() ([]float32, error) {
	f, err := registry.Open("model.safetensors.index.json", codec.Mmap()) // reads only the index
	if err != nil {
		return nil, err
	}
	defer f.Close()
	t, err := f.Tensor("lm_head.weight")
	if err != nil {
		return nil, err
	}
	rows, err := t.Slice(0, 1000, 2000) // still nothing read
	if err != nil {
		return nil, err
	}
	return tensor.Values[float32](rows) // reads just those rows, bfloat16 to float32
}

func TestSomeRows(t *testing.T) {
	t.Chdir(t.TempDir())
	head := make([][1]tensor.BFloat16, 3000)
	head[1001][0] = tensor.NewBFloat16(1.5)
	check.OK(t, registry.Save("model.safetensors.index.json", map[string]any{"lm_head.weight": head}))
	check.Equal(t, check.Must(someRows())[:3], []float32{0, 1.5, 0})
}

type Vector struct{}

func (Vector) Name() string         { return "vector" }
func (Vector) Extensions() []string { return []string{".vec"} }

func (Vector) Decode(src *codec.Source) (any, error) {
	var length uint16
	if err := binary.Read(src.Reader(), binary.LittleEndian, &length); err != nil {
		return nil, fmt.Errorf("%w: no length", codec.ErrTruncated)
	}
	return src.Tensor(2, tensor.Float32, int(length)) // checks the length against the file
}

func TestVector(t *testing.T) {
	path, formats := filepath.Join(t.TempDir(), "x.vec"), check.Must(registry.New(Vector{}))
	check.OK(t, os.WriteFile(path, []byte{1, 0, 0, 0, 0xc0, 0x3f}, 0o600))
	check.Equal(t, check.Must(tensor.Values[float32](check.Must(formats.Load(path)).(*tensor.Tensor))), []float32{1.5})
	check.OK(t, os.Truncate(path, 5))
	_, err := formats.Load(path)
	check.Fails(t, err, codec.ErrTruncated, "x.vec")
}

func Example_globals() {
	path := root + "testdata/pickle/array.pkl"
	globals, err := registry.Globals(path) // loads no tensor
	fmt.Println(globals, err)
	_, err = registry.Load(path, codec.KnownGlobalsOnly())
	fmt.Println(err)
	// Output:
	// [array._array_reconstructor array.array] <nil>
	// ../../../testdata/pickle/array.pkl: at byte 42: the file names the Python global "array._array_reconstructor", which codec.KnownGlobalsOnly refuses
}

func Example_limits() {
	path := root + "testdata/pickle/arrays5.pkl"
	_, err := registry.Load(path, codec.WithLimits(codec.Limits{Memory: 1 << 10, Depth: 50}))
	fmt.Println(errors.Is(err, codec.ErrLimit))
	// Output: true
}
