package record_test

import (
	"path/filepath"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/matfile"
	"github.com/tensorio/tensorio/npy"
	"github.com/tensorio/tensorio/npz"
	"github.com/tensorio/tensorio/pickle"
	"github.com/tensorio/tensorio/pth"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/safetensors"
)

type samples struct{ values []float32 }

var errSamplesAdapter = registry.RegisterAdapter("", func(s samples) (any, error) { return s.values, nil })

func TestEachFormatsSaveUsesARegisteredAdapter(t *testing.T) {
	check.OK(t, errSamplesAdapter)
	v := samples{[]float32{1, 2}}
	path := filepath.Join(t.TempDir(), "v.npy")
	check.OK(t, npy.Save(path, v))
	check.Equal(t, loaded[[]float32](t, path), v.values)
	for name, save := range map[string]func(string, any, ...codec.Option) error{
		"v.npz": npz.Save, "v.pkl": pickle.Save, "v.pt": pth.Save, "v.safetensors": safetensors.Save, "v.mat": matfile.Save,
	} {
		path := filepath.Join(t.TempDir(), name)
		check.OK(t, save(path, map[string]any{"weight": v}))
		check.Equal(t, loaded[weight](t, path).Weight, v.values)
	}
}
