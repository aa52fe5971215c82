package registry_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/npy"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
)

// savedLongAgo saves n copies of a value, with a time that any later write changes.
func savedLongAgo(t *testing.T, name string, value float32, n int) string {
	path := filepath.Join(t.TempDir(), name)
	var tree any = slices.Repeat([]float32{value}, n)
	if filepath.Ext(name) != ".npy" {
		tree = map[string]any{"w": tree}
	}
	check.OK(t, registry.Save(path, tree, codec.NoSync()))
	check.OK(t, os.Chtimes(path, time.Time{}, time.Now().Add(-time.Hour)))
	return path
}

func firstTwo(f *codec.File) ([]float32, error) {
	w, ok := f.Root().(*tensor.Tensor)
	if !ok {
		w = check.Must(f.Tensor("w"))
	}
	return tensor.Values[float32](check.Must(w.Slice(0, 0, 2)))
}

func TestAFileThatIsOverwrittenInPlace(t *testing.T) {
	for _, name := range []string{"x.npy", "x.npz", "x.pt", "x.safetensors", "x.gguf"} {
		for size, n := range map[string]int{"smaller": 50_000, "same": 100_000, "larger": 200_000} {
			t.Run(name+"/"+size, func(t *testing.T) {
				path := savedLongAgo(t, name, 1, 100_000)
				f := check.Must(registry.Open(path))
				defer f.Close()
				check.Equal(t, check.Must(firstTwo(f)), []float32{1, 1})
				check.OK(t, os.WriteFile(path, check.Must(os.ReadFile(savedLongAgo(t, name, 2, n))), 0o600))
				_, err := firstTwo(f)
				check.Fails(t, err, codec.ErrChanged, name)
			})
		}
	}
}

func TestAnOpenFileMayBeAppendedTo(t *testing.T) {
	path := savedLongAgo(t, "x.npy", 1, 2)
	f := check.Must(registry.Open(path))
	defer f.Close()
	done := make(chan error, 1)
	go func() {
		var err error
		for i := 0; i < 50 && err == nil; i++ {
			err = npy.Append(path, []float32{2}, codec.NoSync())
		}
		done <- err
	}()
	for ended := false; !ended; {
		ended = len(done) > 0
		check.Equal(t, check.Must(firstTwo(f)), []float32{1, 1})
	}
	check.OK(t, <-done)

	path = savedLongAgo(t, "x.pkl", 1, 100_000)
	before := check.Must(os.ReadFile(path))
	check.OK(t, registry.Save(path, map[string]any{"w": check.Must(tensor.New(slices.Repeat([]float32{1}, 100_000), 100_000))}))
	log := check.Must(registry.Open(path))
	defer log.Close()
	check.OK(t, os.WriteFile(path, append(check.Must(os.ReadFile(path)), before...), 0o600))
	check.Equal(t, check.Must(firstTwo(log)), []float32{1, 1})
}
