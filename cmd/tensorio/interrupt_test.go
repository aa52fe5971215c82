//go:build unix

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
)

func TestInterruptLeavesNothing(t *testing.T) {
	needCommand(t)
	// An empty sparse matrix is a small file, and takes long to write dense.
	none := tensor.Sparse{Layout: tensor.COO, Indices: check.Must(tensor.New([]int64{}, 2, 0)), Values: check.Must(tensor.New([]float32{}))}
	in := filepath.Join(t.TempDir(), "vast.pt")
	folder := t.TempDir()
	check.OK(t, registry.Save(in, check.Must(tensor.NewSparse(none, 1<<15, 1<<15))))

	cmd := exec.Command("tensorio", "convert", "--densify", "--limit", "ExpandedBytes=none", in, filepath.Join(folder, "dense.npy.gz"))
	check.OK(t, cmd.Start())
	for start := time.Now(); len(check.Must(os.ReadDir(folder))) == 0 && time.Since(start) < time.Minute; {
		time.Sleep(time.Millisecond)
	}
	check.OK(t, cmd.Process.Signal(os.Interrupt))
	check.Fails(t, cmd.Wait(), nil, "exit status 130")
	check.Equal(t, len(check.Must(os.ReadDir(folder))), 0)
}
