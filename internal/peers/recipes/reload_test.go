package recipes

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/record"
	"github.com/tensorio/tensorio/registry"
)

func TestReloadServesWholeVersions(t *testing.T) {
	const versions = 200
	type model struct{ A, B, C []int32 }
	folder := t.TempDir()
	save := func(version int32) error {
		w := slices.Repeat([]int32{version}, 256)
		return record.Save(filepath.Join(folder, "model.safetensors"), model{w, w, w}, record.With(registry.ShardSize(1024), codec.NoSync()))
	}
	var served Served[model]
	check.OK(t, errors.Join(save(0), served.Reload(folder)))
	first := served.Model()

	saved := make(chan error, 1)
	go func() {
		var err error
		for version := range int32(versions) {
			err = errors.Join(err, save(version+1))
		}
		saved <- err
	}()
	for len(saved) == 0 {
		if err := served.Reload(folder); err != nil && !errors.Is(err, codec.ErrChanged) {
			t.Error(err)
		}
		if m := served.Model(); !slices.Equal(m.A, m.B) || !slices.Equal(m.A, m.C) {
			t.Errorf("a model mixes the versions %d, %d and %d", m.A[0], m.B[0], m.C[0])
		}
	}
	check.OK(t, errors.Join(<-saved, served.Reload(folder)))
	check.Equal(t, first.C[0], 0)

	check.OK(t, os.Truncate(check.Must(filepath.Glob(filepath.Join(folder, "model-00003-*")))[0], 100))
	check.Fails(t, served.Reload(folder), codec.ErrTruncated)
	check.Equal(t, served.Model().C[0], versions)
}
