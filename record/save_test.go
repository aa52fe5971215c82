package record_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/record"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
)

var noSync = record.With(codec.NoSync())

type batchNorm struct {
	RunningMean       []float32
	NumBatchesTracked int64
}

type saveable struct {
	Layers []linear
	BN     batchNorm
	LMHead [][]float32 `tensor:"out.weight,transpose"`
	Cube   []float32   `tensor:",shape=*x1x2,permute=2x0x1"`
	Scale  float32
	Absent *linear `tensor:",optional"`
}

func newSaveable() saveable {
	return saveable{
		Layers: []linear{{Weight: [][]float32{{1, 2}}}, {[][]float32{{3}}, []float32{4}}},
		BN:     batchNorm{[]float32{5}, 6}, LMHead: [][]float32{{1, 2, 3}, {4, 5, 6}}, Cube: []float32{1, 2, 3, 4, 5, 6}, Scale: 0.1,
	}
}

func TestSaveToEveryFormat(t *testing.T) {
	m := newSaveable()
	for _, extension := range []string{".pt", ".pkl", ".npz", ".safetensors", ".mat", ".json", ".yaml", ".safetensors.index.json"} {
		path := filepath.Join(t.TempDir(), "m"+extension)
		check.OK(t, record.Save(path, &m, noSync))
		check.Equal(t, loaded[saveable](t, path), m)
	}
}

func listing(tree any) (lines []string) {
	for key, value := range tree.(*nested.Dict).All() {
		lines = append(lines, fmt.Sprint(key, " ", value))
	}
	return lines
}

func TestStateDictIsFlat(t *testing.T) {
	check.Equal(t, listing(check.Must(record.Encode(newSaveable()))), []string{
		"layers.0.weight float32[1 2]", "layers.1.weight float32[1 1]", "layers.1.bias float32[1]", "bn.running_mean float32[1]",
		"bn.num_batches_tracked int64[]", "out.weight float32[3 2]", "cube float32[1 2 3]", "scale float32[]",
	})
	check.Equal(t, listing(check.Must(record.Encode([]weight{{}}, record.Remap("^", "module."), record.CastFloats(tensor.BF16)))),
		[]string{"module.0.weight bfloat16[0]"})

	type checkpoint struct {
		Epoch int
		Model struct{ FC1 weight }
		State map[int]weight
	}
	tree := check.Must(record.Encode(checkpoint{Epoch: 3, State: map[int]weight{2: {}}}, record.TopLevelKey("a.b")))
	inner := check.Must(nested.Find(tree, "a.b")).(*nested.Dict)
	check.Equal(t, slices.Collect(inner.Keys()), []any{"epoch", "model", "state"})
	check.Equal(t, listing(check.Must(nested.Find(inner, "model"))), []string{"fc1.weight float32[0]"})
	check.Equal(t, slices.Collect(check.Must(nested.Find(inner, "state")).(*nested.Dict).Keys()), []any{int64(2)})
}

func TestSaveConfig(t *testing.T) {
	type config struct {
		TokenIDs []int
		Theta    float32 `tensor:"rope.theta"`
		Pad      *int
		HTTPHost string
		When     time.Time
	}
	c := config{[]int{1}, 0.1, nil, "h", time.Date(2020, 1, 2, 0, 0, 0, 0, time.UTC)}
	path := filepath.Join(t.TempDir(), "c.json")
	check.OK(t, record.Save(path, c, noSync))
	check.Equal(t, strings.Join(strings.Fields(string(check.Must(os.ReadFile(path)))), ""),
		`{"token_ids":[1],"rope":{"theta":0.1},"pad":null,"http_host":"h","when":"2020-01-02T00:00:00Z"}`)
	check.Equal(t, loaded[config](t, path), c)
	for _, extension := range []string{".pt", ".npz", ".yaml"} {
		check.OK(t, record.Save(path+extension, dict("config", c), noSync))
		check.Equal(t, loaded[config](t, path+extension, record.TopLevelKey("config")), c)
	}
}

func TestSaveWithAdapter(t *testing.T) {
	type model struct {
		Value   Matrix `tensor:",transpose"`
		Pointer *Matrix
		Wrapper struct{ Matrix }
	}
	w := Matrix{ramp(1, 2)}
	m := model{w, &w, struct{ Matrix }{w}}
	adapter := record.With(registry.Adapter("", func(m *Matrix) (any, error) { return m.t, nil }))
	check.Equal(t, listing(check.Must(record.Encode(m, adapter))), []string{"value float32[2 1]", "pointer float32[1 2]", "wrapper float32[1 2]"})
	_, err := record.Encode(m)
	check.Fails(t, err, codec.ErrType, `"value"`, "Matrix has no adapter")
	_, err = record.Encode(struct{ Matrix }{w})
	check.Fails(t, err, codec.ErrType, "has no adapter")
}

func TestSaveFails(t *testing.T) {
	type shaped struct {
		W [][]float32 `tensor:",shape=2x2"`
	}
	type flat struct {
		W []float32 `tensor:",transpose"`
	}
	type twice struct {
		A weight
		B []float32 `tensor:"a.weight"`
	}
	cycle := new(linked)
	cycle.Next = cycle
	path := filepath.Join(t.TempDir(), "m.safetensors")
	check.Fails(t, record.Save(path, shaped{[][]float32{{1}}}), codec.ErrShape, "m.safetensors", `"w"`, "[1 1]", "[2 2]")
	check.Fails(t, record.Save(path, flat{[]float32{1}}), codec.ErrShape, "needs a shape")
	check.Fails(t, record.Save(path, shaped{[][]float32{{1}, {}}}), codec.ErrShape, `"w"`, "differ in length")
	check.Fails(t, record.Save(path, twice{}), codec.ErrAmbiguous, "a.weight")
	check.Fails(t, record.Save(path, cycle), codec.ErrType, "contains itself")
	check.Fails(t, record.Save(path, struct{ C chan int }{}), codec.ErrType, `"c"`, "chan int")
	check.Fails(t, record.Save(path, struct{ Name string }{}), codec.ErrType, `"name"`)
	check.Fails(t, registry.Save(path, linear{}), codec.ErrType, "record_test.linear", "record.Save")
	_, err := os.Stat(path)
	check.Fails(t, err, os.ErrNotExist)
}
