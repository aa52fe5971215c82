package record_test

import (
	"runtime"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/record"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
)

// viewer has a slice in each kind of place.
type viewer struct {
	Flat    []float32
	Rows    [][]float32
	Pairs   [][2]float32
	Fixed   [2][]float32
	Pointer *[]float32
	Layers  []*weight
	ByName  map[string][]float32
	Norm    any
	Tensor  *tensor.Tensor
}

var viewerKeys = []string{"flat", "rows", "pairs", "fixed", "pointer", "layers.0.weight", "by_name.a", "norm.weight", "tensor"}

// viewerTree has its own 2x2 tensor of x at each key.
func viewerTree(x float32) any {
	tree := dict()
	for _, key := range viewerKeys {
		tree.Set(key, check.Must(tensor.New([]float32{x, x, x, x}, 2, 2)))
	}
	return tree
}

func sharedViewer(t *testing.T, tree any) *viewer {
	t.Helper()
	m := &viewer{Norm: new(weight)}
	check.OK(t, record.Decode(tree, m, record.Share()))
	return m
}

func checkViewer(t *testing.T, m *viewer, x float32) {
	t.Helper()
	got := []float32{
		m.Flat[3], m.Rows[1][1], m.Pairs[1][1], m.Fixed[1][1], (*m.Pointer)[3],
		m.Layers[0].Weight[3], m.ByName["a"][3], m.Norm.(*weight).Weight[3], floats(m.Tensor)[3],
	}
	check.Equal(t, got, []float32{x, x, x, x, x, x, x, x, x})
}

func TestLoadLeavesASharedTreeAlone(t *testing.T) {
	tree := viewerTree(1)
	m := sharedViewer(t, tree)
	check.OK(t, record.Load(saved(t, "new.safetensors", viewerTree(2)), m))
	checkViewer(t, m, 2)
	checkViewer(t, sharedViewer(t, tree), 1)

	// What replaced a view is the caller's own, and is filled in place.
	own := m.Flat
	check.OK(t, record.Decode(viewerTree(3), m))
	check.Equal(t, own, []float32{3, 3, 3, 3})
}

func TestViewsOutliveTheirTree(t *testing.T) {
	tree := viewerTree(1)
	first, second := sharedViewer(t, tree), sharedViewer(t, tree)
	runtime.GC()
	runtime.GC()
	check.OK(t, record.Decode(viewerTree(2), first))
	checkViewer(t, first, 2)
	checkViewer(t, second, 1)
}

func TestLoadAfterClose(t *testing.T) {
	next := saved(t, "new.safetensors", viewerTree(2))
	for _, closed := range []bool{false, true} {
		f := check.Must(registry.Open(saved(t, "old.safetensors", viewerTree(1)), codec.Mmap()))
		m := sharedViewer(t, f)
		if closed {
			check.OK(t, f.Close())
		}
		check.OK(t, record.Load(next, m))
		checkViewer(t, m, 2)
		_ = f.Close()
	}
}

func TestLoadLeavesWhatViewGaveAlone(t *testing.T) {
	source := ramp(8)
	view := check.Must(tensor.View[float32](source))
	m := struct {
		Part    []float32
		Rows    [][]float32
		Array   *[2]float32
		Number  *float32
		Wrapped *tensor.Tensor
	}{view[:2], [][]float32{{9}, view[2:3]}, (*[2]float32)(view[3:]), &view[5], vector(view[6:]...)}
	tree := dict("part", list(vector(-1), vector(-2)), "rows", ramp(2, 1), "array", vector(-3, -4), "number", -5, "wrapped", vector(-6, -7))
	check.OK(t, record.Decode(tree, &m))
	check.Equal(t, [][]float32{m.Part, m.Rows[1], m.Array[:], {*m.Number}, floats(m.Wrapped)}, [][]float32{{-1, -2}, {1}, {-3, -4}, {-5}, {-6, -7}})
	check.Equal(t, floats(source), floats(ramp(8)))

	// The tensor itself still owns its memory.
	check.OK(t, record.Decode(check.Must(tensor.New(make([]float32, 8))), &source))
	check.Equal(t, view, make([]float32, 8))
}

func TestPartialLoadKeepsOtherViews(t *testing.T) {
	tree := list(vector(1), vector(2))
	layers := decoded[[][]float32](t, tree, record.Share())
	check.OK(t, record.Decode(dict("0", vector(7)), &layers, record.AllowMissing()))
	check.Equal(t, layers, [][]float32{{7}, {2}})
	check.Equal(t, decoded[[][]float32](t, tree), [][]float32{{1}, {2}})
}

func TestConverterGetsNoView(t *testing.T) {
	tree := dict("weight", vector(1, 2))
	m := decoded[weight](t, tree, record.Share())
	reuse := record.Converter(func(src *tensor.Tensor, dst *[]float32) error {
		*dst = append((*dst)[:0], floats(src)...)
		return nil
	})
	check.OK(t, record.Decode(dict("weight", vector(3, 4)), &m, reuse))
	check.Equal(t, [][]float32{m.Weight, decoded[weight](t, tree).Weight}, [][]float32{{3, 4}, {1, 2}})
}

func TestTensorsOfATreeAreReplaced(t *testing.T) {
	values := []float32{1, 2}
	wrapped := decoded[*tensor.Tensor](t, values)
	check.OK(t, record.Decode(vector(3, 4), &wrapped))
	check.Equal(t, [][]float32{floats(wrapped), values}, [][]float32{{3, 4}, {1, 2}})

	m := loaded[struct {
		All any            `tensor:"state"`
		W   *tensor.Tensor `tensor:"state.w"`
	}](t, saved(t, "m.pt", dict("state", dict("w", vector(1, 2)))))
	check.OK(t, record.Decode(vector(3, 4), &m.W))
	check.Equal(t, [][]float32{floats(m.W), decoded[struct{ W []float32 }](t, m.All).W}, [][]float32{{3, 4}, {1, 2}})
}
