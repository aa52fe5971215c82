package recipes

import (
	"fmt"

	"github.com/tensorio/tensorio/tensor"
	gorgonia "gorgonia.org/tensor"
)

// ToGorgonia shares the memory of a row-major tensor of T, and converts any other.
func ToGorgonia[T float32 | float64 | int32 | int64](t *tensor.Tensor) (*gorgonia.Dense, error) {
	if t.Len() == 0 {
		return nil, fmt.Errorf("want a tensor that is not empty, got %v", t)
	}
	data, err := elements[T](t)
	if err != nil {
		return nil, err
	}
	return gorgonia.New(gorgonia.WithShape(t.Shape()...), gorgonia.WithBacking(data)), nil
}

// FromGorgonia shares the memory of a row-major Dense of T. It copies a slice or a
// transpose.
func FromGorgonia[T float32 | float64 | int32 | int64](d *gorgonia.Dense) (*tensor.Tensor, error) {
	if d.DataOrder().IsColMajor() {
		return nil, fmt.Errorf("want a row-major tensor, got %v", d.DataOrder())
	}
	switch data := d.Materialize().Data().(type) {
	case []T:
		return tensor.New(data, d.Shape()...)
	case T:
		return tensor.Scalar(data).Reshape(d.Shape()...)
	}
	return nil, fmt.Errorf("want %v, got %v", tensor.DTypeOf[T](), d.Dtype())
}
