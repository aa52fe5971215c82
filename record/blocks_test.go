package record_test

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/record"
	"github.com/tensorio/tensorio/tensor"
	"github.com/tensorio/tensorio/tensortest"
)

const blocksFile = "../testdata/gguf/blocks.gguf"

// loadQ4K loads the tensor q4_k into a field of type T.
func loadQ4K[T any](t *testing.T, v T, opts ...record.Option) (T, error) {
	t.Helper()
	m := struct {
		W T `tensor:"q4_k"`
	}{v}
	err := record.Load(blocksFile, &m, append(opts, record.AllowUnused())...)
	return m.W, err
}

func TestBlocksIntoFields(t *testing.T) {
	var all map[string]*tensor.Tensor
	check.OK(t, record.Load(blocksFile, &all))
	decoded := all["q4_k_decoded"]
	want := check.Must(tensor.Values[float32](decoded))

	check.Equal(t, len(check.Must(tensor.View[uint8](check.Must(all["q4_k"].Blocks())))), 2*144)
	check.Equal(t, check.Must(tensortest.Compare(all["q4_k"], decoded, tensortest.IgnoreDType())).String(), "equal")
	if c := check.Must(tensortest.Compare(all["q4_k"], all["q8_0"], tensortest.IgnoreDType())); c.OK() {
		t.Errorf("got %v, want a difference", c)
	}

	check.Equal(t, check.Must(loadQ4K[[]float32](t, nil)), want)
	check.Equal(t, slices.Concat(check.Must(loadQ4K(t, [][]float32{make([]float32, 256), make([]float32, 256)}))...), want)
	check.Equal(t, check.Must(loadQ4K[[]float64](t, nil)), check.Must(tensor.Values[float64](decoded)))
	check.Equal(t, check.Must(tensor.View[float32](check.Must(loadQ4K[*tensor.Tensor](t, nil, record.CastFloats(tensor.Float32))))), want)
	own := make([]float32, 512)
	check.Must(loadQ4K(t, check.Must(tensor.New(own, 2, 256))))
	check.Equal(t, own, want)

	type wrapped struct{ v float32 }
	each := check.Must(loadQ4K[[]wrapped](t, nil, record.Converter(func(v float32, dst *wrapped) error { dst.v = v; return nil })))
	check.Equal(t, each[300].v, want[300])

	_, err := loadQ4K[[]byte](t, nil)
	check.Fails(t, err, codec.ErrType, "call Blocks")
	_, err = loadQ4K[[]float32](t, nil, record.ExactDTypes())
	check.Fails(t, err, codec.ErrType, "q4_k")

	var turned struct {
		W *tensor.Tensor `tensor:"q4_k,transpose"`
	}
	check.OK(t, record.Load(blocksFile, &turned, record.AllowUnused()))
	check.Equal(t, check.Must(tensor.Values[float32](turned.W)), check.Must(tensor.Values[float32](check.Must(decoded.Permute(1, 0)))))

	// The transposition is undone, so the blocks are whole again.
	path := filepath.Join(t.TempDir(), "m.gguf")
	check.OK(t, record.Save(path, turned))
	var saved map[string]*tensor.Tensor
	check.OK(t, record.Load(path, &saved))
	check.Equal(t, check.Must(tensor.Bytes(saved["q4_k"])), check.Must(tensor.Bytes(all["q4_k"])))
}
