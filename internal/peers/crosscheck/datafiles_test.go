package crosscheck

import (
	"flag"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
)

var dataSeeds = flag.Int("data-seeds", 40, "how many random files of each of NetCDF, xarray, pandas and AnnData to read")

// spelled has the dtype, the shape and the bytes of each tensor of a tree, and each other leaf but nil and an empty container.
func spelled(t *testing.T, tree any) map[string]string {
	leaves := map[string]string{}
	check.OK(t, nested.Walk(tree, func(path string, leaf any) error {
		x, isTensor := leaf.(*tensor.Tensor)
		if _, isContainer := nested.Children(leaf); !isTensor && !isContainer && leaf != nil {
			leaves[path] = nested.Repr(leaf)
		} else if isTensor {
			data, err := tensor.Bytes(x)
			leaves[path] = fmt.Sprintf("%s%v %x", x.DType(), x.Shape(), data)
			return err
		}
		return nil
	}))
	return leaves
}

func TestRandomDataFiles(t *testing.T) {
	folder := t.TempDir()
	runArrays(t, "datafiles.py", "write", folder, *dataSeeds)
	references := check.Must(filepath.Glob(filepath.Join(folder, "*.pkl")))
	check.AtLeast(t, len(references), *dataSeeds)
	for _, reference := range references {
		path := strings.TrimSuffix(reference, ".pkl")
		t.Run(filepath.Base(path), func(t *testing.T) {
			want := spelled(t, check.Must(registry.Load(reference)))
			f, err := registry.Open(path)
			check.OK(t, err)
			defer f.Close()
			loaded, err := registry.Load(path)
			check.OK(t, err)
			for how, tree := range map[string]any{"opened": f.Root(), "loaded": loaded} {
				got := spelled(t, tree)
				for path := range want {
					check.Equal(t, path+" "+got[path], path+" "+want[path])
				}
				check.Equal(t, slices.Sorted(maps.Keys(got)), slices.Sorted(maps.Keys(want)))
				if filepath.Ext(path) != ".nc" {
					check.OK(t, registry.Save(filepath.Join(folder, how, filepath.Base(path)), tree, codec.NoSync()))
				}
			}
		})
	}
	runArrays(t, "datafiles.py", "read", folder, *dataSeeds)
}
