package hdf5_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/tensorio/tensorio/hdf5"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

func TestFilters(t *testing.T) {
	tree, err := hdf5.Load("../testdata/filters/plugins.h5")
	check.OK(t, err)
	check.Equal(t, tree.(*nested.Dict).Len(), 16)
	check.OK(t, nested.Walk(tree, func(name string, leaf any) error {
		t.Run(name, func(t *testing.T) {
			want := make([]float64, 299)
			for i := range want {
				want[i] = float64(i/3*5 - 400)
				if strings.HasPrefix(name, "float") {
					want[i] /= 4
				}
			}
			check.Equal(t, check.Must(tensor.Values[float64](leaf.(*tensor.Tensor))), want)
		})
		return nil
	}))
}

func TestRefusedFiltersAreNamed(t *testing.T) {
	f := check.Must(hdf5.Open("../testdata/filters/bad_refused.h5"))
	defer f.Close()
	for name, leaf := range f.Root().(*nested.Dict).All() {
		_, err := tensor.Bytes(leaf.(*tensor.Tensor))
		check.Fails(t, err, errors.ErrUnsupported, fmt.Sprintf("%q, which is not supported", name))
	}
}
