package record_test

import (
	"errors"
	"fmt"
	"sync"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/record"
	"github.com/tensorio/tensorio/tensor"
)

// Matrix keeps its tensor, as a wrapper that copies nothing would.
type Matrix struct{ t *tensor.Tensor }

func toMatrix(t *tensor.Tensor, m *Matrix) error {
	if m.t = t; len(t.Shape()) != 2 {
		return errors.New("not a matrix")
	}
	return nil
}

func TestConverter(t *testing.T) {
	type model struct {
		Value   Matrix  `tensor:"w,transpose"`
		Pointer *Matrix `tensor:"w"`
		Wrapper struct{ Matrix }
		List    []Matrix
	}
	path := saved(t, "m.safetensors", dict("w", ramp(2, 2), "wrapper", ramp(1, 1), "list.0", ramp(1, 2)))
	m := loaded[model](t, path, record.Converter(toMatrix))
	check.Equal(t, [][]float32{floats(m.Value.t), floats(m.Pointer.t), floats(m.Wrapper.t), floats(m.List[0].t)}, [][]float32{{0, 2, 1, 3}, {0, 1, 2, 3}, {0}, {0, 1}})
	check.Fails(t, record.Load(path, new(model)), codec.ErrType, "Matrix", "record.Converter")
	check.Fails(t, failure[struct{ W Matrix }](dict("w", ramp(2)), record.Converter(toMatrix)), nil, "field W", "not a matrix")
	check.Fails(t, failure[Matrix]("text", record.Converter(toMatrix)), codec.ErrType, "(*tensor.Tensor, *record_test.Matrix)")
	check.Fails(t, failure[Matrix](ramp(1), record.Converter(func(int, Matrix) error { return nil })), codec.ErrType, "pointer")
}

type (
	label   string
	labeler interface{ setLabel(string) }
	clearer interface{ clear() }
	Named   struct{}
	wrapper struct{ Named }
)

func (l *label) setLabel(s string) { *l = label(s) }
func (l *label) clear()            { *l = "" }
func (Named) String() string       { return "named" }

func labeling[S, D any](name string) record.Option {
	return record.Converter(func(_ S, dst D) error {
		any(dst).(labeler).setLabel(name)
		return nil
	})
}

func TestLookupOrder(t *testing.T) {
	nearestFirst := []record.Option{
		labeling[wrapper, *label]("0"), labeling[wrapper, labeler]("1"), labeling[wrapper, any]("2"),
		labeling[Named, *label]("3"), labeling[Named, labeler]("4"), labeling[Named, any]("5"),
		labeling[fmt.Stringer, *label]("6"), labeling[fmt.Stringer, labeler]("7"), labeling[fmt.Stringer, any]("8"),
	}
	var got label
	for i := range nearestFirst {
		check.OK(t, record.Convert(wrapper{}, &got, nearestFirst[i:]...))
		check.Equal(t, string(got), fmt.Sprint(i))
		check.Equal(t, decoded[label](t, wrapper{}, nearestFirst[i:]...), got)
	}
	check.Fails(t, record.Convert(1, &got, nearestFirst[0]), codec.ErrType, "from int to *record_test.label", "(record_test.wrapper, *record_test.label)")
	tied := []record.Option{labeling[string, labeler]("a"), labeling[string, clearer]("b")}
	check.Fails(t, record.Convert("", &got, tied...), codec.ErrAmbiguous, "labeler", "clearer")
	check.Fails(t, failure[label]("", tied...), codec.ErrAmbiguous)
	check.Equal(t, decoded[label](t, "built in", labeling[string, any]("default")), "built in")
}

type celsius float64

var registerCelsius = sync.OnceValue(func() (errs [4]error) {
	var wg sync.WaitGroup
	for i := range errs {
		wg.Go(func() {
			errs[i] = record.RegisterConverter(func(s string, c *celsius) error {
				_, err := fmt.Sscanf(s, "%gC", (*float64)(c))
				return err
			})
			_ = failure[celsius]("1C") // for the race detector
		})
	}
	wg.Wait()
	return errs
})

func TestRegisterConverter(t *testing.T) {
	refused := 0
	for _, err := range registerCelsius() {
		if err != nil {
			refused++
			check.Fails(t, err, codec.ErrAmbiguous, "already registered")
		}
	}
	check.Equal(t, refused, 3)
	check.Equal(t, decoded[[]celsius](t, list("21C", 3.0)), []celsius{21, 3})
	check.Equal(t, decoded[celsius](t, "21C", record.Converter(func(_ string, c *celsius) error { *c = -1; return nil })), -1)
}

// norm decodes itself from a group of keys.
type norm struct{ sum float32 }

func (n *norm) UnmarshalTree(tree any) error {
	return nested.Walk(tree, func(_ string, leaf any) error {
		var v float32
		err := record.Decode(leaf, &v)
		n.sum += v
		return err
	})
}

func (n *norm) MarshalTree() (any, error) { return map[string][]float32{"a": {n.sum}}, nil }

func TestUnmarshaler(t *testing.T) {
	type model struct {
		Name string `tensor:",optional"`
		N    norm
	}
	m := loaded[model](t, saved(t, "m.safetensors", dict("n.a", vector(1), "n.b.c", vector(2))))
	check.Equal(t, m.N.sum, 3)
	check.Equal(t, decoded[model](t, check.Must(record.Encode(m))), m)
	check.Fails(t, record.Decode(dict("name", "x", "n.a", vector(1, 2)), &m), codec.ErrShape, "field N")
	check.Equal(t, m, model{N: norm{3}})
	check.Fails(t, failure[struct{ *norm }](dict()), codec.ErrType, "nil")
}

type (
	layer    interface{}
	rmsNorm  struct{ Weight []float32 }
	gate     struct{ Weight []float32 }
	withBias struct{ Weight, Bias []float32 }
	block    struct{ Inner layer }
	skip     struct{ Inner, Outer layer }
)

func TestVariants(t *testing.T) {
	norms := record.Variants[layer](rmsNorm{}, &withBias{})
	tree := dict("0.weight", vector(1), "1.weight", vector(2), "1.bias", vector(3))
	want := []layer{rmsNorm{[]float32{1}}, &withBias{[]float32{2}, []float32{3}}}
	check.Equal(t, decoded[[]layer](t, tree, norms), want)
	check.Equal(t, decoded[[]layer](t, tree, norms, record.AllowMissing(), record.AllowUnused()), want)
	check.Equal(t, decoded[[]layer](t, check.Must(record.Encode(want)), norms), want)
	check.Fails(t, failure[layer](dict("scale", vector(1)), norms), codec.ErrType, "no variant", `rmsNorm lacks the key "weight"`, "withBias")
	check.Fails(t, failure[layer](dict("weight", vector(1), "x", vector(1)), norms), codec.ErrType, `no field for "x"`)
	check.Fails(t, failure[[]layer](tree, norms, record.Variants[layer](gate{})), codec.ErrAmbiguous, "rmsNorm", "gate")
	check.Fails(t, failure[layer](dict("weight", "text"), norms), codec.ErrType, "field Weight")
	check.Fails(t, failure[fmt.Stringer](dict("a.b", 1), record.Variants(1)), codec.ErrType, "interface")
	check.Fails(t, failure[labeler](dict("weight", vector(1))), codec.ErrType, "record.Variants")
	check.Equal(t, decoded[[]layer](t, list(int64(2), list(int64(3))), record.Variants[layer](0, []int{})), []layer{2, []int{3}})

	built := []any{&withBias{}}
	check.OK(t, record.Decode(dict("0.weight", vector(2), "0.bias", vector(3)), &built))
	check.Equal(t, built[0], any(want[1]))
}

func TestNestedVariantsAreNotExponential(t *testing.T) {
	var tree any = dict("weight", vector(1))
	for range 60 {
		tree = dict("inner", tree)
	}
	got := decoded[layer](t, tree, record.Variants[layer](skip{}, block{}, gate{}))
	for range 60 {
		got = got.(block).Inner
	}
	check.Equal(t, got, layer(gate{[]float32{1}}))
}
