package recipes

import (
	"errors"

	"github.com/tensorio/tensorio/record"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
	"gonum.org/v1/gonum/mat"
)

// RegisterGonum lets every load fill a mat.Dense, and every save write a mat.Matrix.
func RegisterGonum() error {
	return errors.Join(
		record.RegisterConverter(func(t *tensor.Tensor, dst *mat.Dense) error {
			m, err := ToGonum(t)
			if err == nil {
				*dst = *m
			}
			return err
		}),
		registry.RegisterAdapter("", func(m mat.Matrix) (any, error) { return FromGonum(m) }),
	)
}
