package record_test

import (
	"path/filepath"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/pickle"
	"github.com/tensorio/tensorio/record"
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
