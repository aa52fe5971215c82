package crosscheck

import (
	"bytes"
	"flag"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/peers/python"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
)

var hdf5Seeds = flag.Int("hdf5-seeds", 50, "how many random HDF5 files to read")

func TestRandomHDF5Files(t *testing.T) {
	folder := t.TempDir()
	_, err := python.Run(t.Context(), "hdf5files.py", folder, "0", strconv.Itoa(*hdf5Seeds))
	check.OK(t, err)
	for seed := range *hdf5Seeds {
		t.Run(strconv.Itoa(seed), func(t *testing.T) {
			stem := filepath.Join(folder, strconv.Itoa(seed))
			want := check.Must(registry.Load(stem + ".pkl")).(*nested.List).Items
			random := rand.New(rand.NewPCG(uint64(seed), 0))
			f, err := registry.Open(stem + ".h5")
			check.OK(t, err)
			defer f.Close()
			compareHDF5(t, f.Root(), want[0].(*nested.Dict), random)
			loaded, err := registry.Load(stem + ".h5")
			check.OK(t, err)
			compareHDF5(t, loaded, want[0].(*nested.Dict), random)
			compareHDF5(t, codec.Metadata(loaded), want[1].(*nested.Dict), random)
		})
	}
}

func TestRandomVirtualDatasets(t *testing.T) {
	folder := t.TempDir()
	_, err := python.Run(t.Context(), "hdf5virtual.py", folder, "0", strconv.Itoa(*hdf5Seeds))
	check.OK(t, err)
	for seed := range *hdf5Seeds {
		t.Run(strconv.Itoa(seed), func(t *testing.T) {
			stem := filepath.Join(folder, strconv.Itoa(seed))
			random := rand.New(rand.NewPCG(uint64(seed), 0))
			f, err := registry.Open(stem + ".h5")
			check.OK(t, err)
			defer f.Close()
			loaded, err := registry.Load(stem + ".h5")
			check.OK(t, err)
			for name, want := range check.Must(registry.Load(stem + ".pkl")).(*nested.Dict).All() {
				for _, tree := range []any{f.Root(), loaded} {
					got := check.Must(nested.Find(tree, name.(string))).(*tensor.Tensor)
					if err := compareViews(got, want.(*tensor.Tensor), random); err != nil {
						t.Errorf("%s: %v", name, err)
					}
				}
			}
		})
	}
}

// compareHDF5 wants the leaves that h5py read, in its order.
func compareHDF5(t *testing.T, tree any, want *nested.Dict, random *rand.Rand) {
	var paths []any
	check.OK(t, nested.Walk(tree, func(path string, leaf any) error {
		expected, _ := want.Get(path)
		switch leaf := leaf.(type) {
		case *nested.Dict, *nested.Object: // an empty group, or a named datatype
			return nil
		case *tensor.Tensor:
			if err := compareViews(leaf, expected.(*tensor.Tensor), random); err != nil {
				t.Errorf("%s: %v", path, err)
			}
		default:
			check.Equal(t, leaf, expected)
		}
		paths = append(paths, path)
		return nil
	}))
	check.Equal(t, len(paths), want.Len())
	for path := range want.Keys() {
		if len(paths) == 0 || paths[0] != path {
			t.Fatalf("%s is not where h5py has it", path)
		}
		paths = paths[1:]
	}
}

// compareViews compares two tensors whole, and then ever smaller views of them.
func compareViews(got, want *tensor.Tensor, random *rand.Rand) error {
	for range 6 {
		expected := check.Must(tensor.Bytes(want))
		read, err := tensor.Bytes(got)
		if err != nil {
			return err
		}
		var streamed bytes.Buffer
		if _, err := got.WriteTo(&streamed); err != nil {
			return err
		}
		if got.String() != want.String() || !bytes.Equal(read, expected) || !bytes.Equal(streamed.Bytes(), expected) {
			return fmt.Errorf("the view %s differs from h5py's %s", got, want)
		}
		if want.Len() < 2 {
			break
		}
		view := randomView(want.Shape(), random)
		got, want = check.Must(view(got)), check.Must(view(want))
	}
	return nil
}

func randomView(shape []int, random *rand.Rand) func(*tensor.Tensor) (*tensor.Tensor, error) {
	axis, axes := random.IntN(len(shape)), random.Perm(len(shape))
	from, step := random.IntN(shape[axis]/2+1), 1+random.IntN(3)
	to := shape[axis] - random.IntN((shape[axis]-from)/2+1)
	switch random.IntN(8) {
	case 0, 1:
		return func(t *tensor.Tensor) (*tensor.Tensor, error) { return t.Permute(axes...) }
	case 2:
		return func(t *tensor.Tensor) (*tensor.Tensor, error) { return t.Reshape(-1) }
	}
	return func(t *tensor.Tensor) (*tensor.Tensor, error) {
		return check.Must(t.Slice(axis, from, to)).Step(axis, step)
	}
}
