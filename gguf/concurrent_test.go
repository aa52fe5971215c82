package gguf_test

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"runtime"
	"sync"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/gguf"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

func TestConcurrentSplitSavesNeverMix(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows replaces no open file")
	}
	folder := t.TempDir()
	save := func(version float32) {
		model := map[string][]float32{}
		for i := range 8 {
			model[fmt.Sprint("w", i)] = []float32{version}
		}
		if err := gguf.Save(filepath.Join(folder, "m.gguf"), model, gguf.ShardSize(1), codec.NoSync()); err != nil {
			t.Error(err)
		}
	}
	load := func() error {
		tree, err := gguf.Load(filepath.Join(folder, "m-00001-of-00008.gguf"))
		if err != nil {
			return err
		}
		versions := map[float32]bool{}
		for _, v := range tree.(*nested.Dict).All() {
			versions[check.Must(tensor.Values[float32](v.(*tensor.Tensor)))[0]] = true
		}
		check.Equal(t, len(versions), 1)
		return nil
	}
	for range 50 {
		var running sync.WaitGroup
		running.Go(func() { save(1) })
		running.Go(func() { save(2) })
		if err := load(); err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, codec.ErrChanged) {
			t.Error(err)
		}
		running.Wait()
		check.OK(t, load())
	}
}
