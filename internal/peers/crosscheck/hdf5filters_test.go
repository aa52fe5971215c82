package crosscheck

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/tensorio/tensorio/internal/peers/python"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/registry"
)

func TestRandomHDF5Filters(t *testing.T) {
	t.Setenv("TENSORIO_PYTHON", os.Getenv("TENSORIO_ARRAYS_PYTHON"))
	folder := t.TempDir()
	_, err := python.Run(t.Context(), "hdf5filters.py", folder, strconv.Itoa(*hdf5Seeds))
	check.OK(t, err)
	for seed := range *hdf5Seeds {
		t.Run(strconv.Itoa(seed), func(t *testing.T) {
			stem := filepath.Join(folder, strconv.Itoa(seed))
			f, err := registry.Open(stem + ".h5")
			check.OK(t, err)
			defer f.Close()
			compareHDF5(t, f.Root(), check.Must(registry.Load(stem+".pkl")).(*nested.Dict), rand.New(rand.NewPCG(uint64(seed), 0)))
		})
	}
}
