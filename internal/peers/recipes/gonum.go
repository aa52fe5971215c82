package recipes

import (
	"fmt"

	"github.com/tensorio/tensorio/tensor"
	"gonum.org/v1/gonum/mat"
)

// ToGonum shares the memory of a row-major float64 matrix, and converts any other.
func ToGonum(t *tensor.Tensor) (*mat.Dense, error) {
	shape := t.Shape()
	if len(shape) != 2 || t.Len() == 0 {
		return nil, fmt.Errorf("want a matrix that is not empty, got %v", t)
	}
	data, err := elements[float64](t)
	if err != nil {
		return nil, err
	}
	return mat.NewDense(shape[0], shape[1], data), nil
}

// FromGonum shares the memory of a Dense with no gaps between its rows, and copies
// any other matrix.
func FromGonum(m mat.Matrix) (*tensor.Tensor, error) {
	rows, cols := m.Dims()
	dense, ok := m.(*mat.Dense)
	if !ok || dense.RawMatrix().Stride != cols {
		dense = mat.DenseCopyOf(m)
	}
	return tensor.New(dense.RawMatrix().Data[:rows*cols], rows, cols)
}
