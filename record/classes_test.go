package record_test

import (
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/pickle"
	"github.com/tensorio/tensorio/record"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
)

// secondRow is a class whose result holds a view where no walk can find it.
type secondRow struct{}

func (secondRow) Call(args ...any) (any, error) {
	row, err := args[0].(*tensor.Tensor).Slice(0, 1, 2)
	return func() *tensor.Tensor { return row }, err
}

func TestLoadReadsTheTensorsInsideAClassResult(t *testing.T) {
	const width = 1 << 17
	values := make([]float32, 2*width)
	values[width] = 7
	matrix := check.Must(tensor.New(values, 2, width))
	path := filepath.Join(t.TempDir(), "x.pkl")
	check.OK(t, pickle.Save(path, map[string]any{
		"row":      &nested.Object{Class: nested.Global{Module: "m", Name: "Row"}, Args: nested.Tuple{matrix}},
		"same":     matrix,
		"unwanted": make([]float32, 4*width),
	}))
	var read int64
	var dst struct{ Row any }
	check.OK(t, record.Load(path, &dst, record.Keep("^row"),
		record.With(pickle.Class("m", "Row", secondRow{}), codec.Progress(func(done, _ int64) { read = done }))))
	check.Equal(t, check.Must(tensor.Values[float32](dst.Row.(func() *tensor.Tensor)()))[0], 7)
	check.Equal(t, read, 8*width)
}

// boxed is a format whose one tensor is in the tree, and also inside a value of its own.
type boxed struct{}

func (boxed) Name() string         { return "boxed" }
func (boxed) Extensions() []string { return []string{".boxed"} }

func (boxed) Decode(src *codec.Source) (any, error) {
	t, err := src.Tensor(0, tensor.Uint8, 2)
	return map[string]any{"w": t, "box": [1]*tensor.Tensor{t}}, err
}

var registerBoxed = sync.OnceValue(func() error { return registry.Register(boxed{}) })

func TestLoadReadsTheTensorsInsideACodecsValue(t *testing.T) {
	check.OK(t, registerBoxed())
	path := filepath.Join(t.TempDir(), "x.boxed")
	check.OK(t, os.WriteFile(path, []byte{1, 2}, 0o600))
	var dst struct {
		W   []uint8
		Box any
	}
	check.OK(t, record.Load(path, &dst))
	check.Equal(t, check.Must(tensor.Values[uint8](dst.Box.([1]*tensor.Tensor)[0])), dst.W)
}
