package recipes

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/tensorio/tensorio/record"
	"github.com/tensorio/tensorio/tensor"
)

// FoldWeightNorm has a rule for each of PyTorch's two namings.
var FoldWeightNorm = []record.Option{
	record.Derive("weight", foldNorm, "weight_g", "weight_v"),
	record.Derive("weight", foldNorm, "parametrizations.weight.original0", "parametrizations.weight.original1"),
}

// foldNorm returns g * v / |v|, with one norm for each element of g.
func foldNorm(from ...*tensor.Tensor) (*tensor.Tensor, error) {
	g, errG := tensor.Values[float32](from[0])
	v, errV := tensor.Values[float32](from[1])
	if err := errors.Join(errG, errV); err != nil {
		return nil, err
	}
	shape := from[1].Shape()
	axis := slices.Index(from[0].Shape(), len(g)) // the one that g spans
	if len(v) == 0 || len(g) != 1 && (axis < 0 || axis >= len(shape) || shape[axis] != len(g)) {
		return nil, fmt.Errorf("the shapes %v do not fit", from)
	}
	stride := 1
	for i := axis + 1; i < len(shape); i++ {
		stride *= shape[i]
	}
	squares := make([]float64, len(g))
	for i, x := range v {
		squares[i/stride%len(g)] += float64(x) * float64(x)
	}
	for i := range v {
		at := i / stride % len(g)
		v[i] *= g[at] / float32(math.Sqrt(squares[at]))
	}
	return tensor.New(v, shape...)
}
