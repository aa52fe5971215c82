// Package recipes holds the code of docs/recipes.md, which joins tensorio to other
// libraries. It is there to be copied, so that none of them is a dependency.
package recipes

import "github.com/tensorio/tensorio/tensor"

// elements shares t's memory if its dtype and layout allow, and otherwise copies.
func elements[T tensor.Element](t *tensor.Tensor) ([]T, error) {
	if shared, err := tensor.View[T](t); err == nil {
		return shared, nil
	}
	return tensor.Values[T](t)
}
