//go:build unix

package main

import (
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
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

func TestInterruptEndsAStalledDownload(t *testing.T) {
	needCommand(t)
	in := filepath.Join(t.TempDir(), "in.safetensors")
	check.OK(t, registry.Save(in, map[string][]float32{"a": make([]float32, 1<<20), "b": make([]float32, 1<<20)}))
	for _, c := range []struct {
		presses int
		flags   []string
	}{{1, nil}, {50, nil}, {1, []string{"--concat", "all=a,b", "--cast", "float16"}}} {
		stalled := make(chan struct{}, 100)
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if strings.HasPrefix(r.Header.Get("Range"), "bytes=0-") {
				http.ServeFile(w, r, in)
				return
			}
			stalled <- struct{}{}
			<-r.Context().Done()
		}))
		folder := t.TempDir()
		cmd := exec.Command("tensorio", append([]string{"convert", server.URL + "/in.safetensors", filepath.Join(folder, "out.pt")}, c.flags...)...)
		check.OK(t, cmd.Start())
		<-stalled
		for range c.presses {
			_ = cmd.Process.Signal(os.Interrupt) // it may have ended
			time.Sleep(10 * time.Microsecond)
		}
		giveUp := time.AfterFunc(10*time.Second, func() { _ = cmd.Process.Kill() })
		err := cmd.Wait()
		if !giveUp.Stop() || err == nil {
			t.Errorf("%v: got %v, want the command to end at the signal", c, err)
		}
		check.Equal(t, check.Must(filepath.Glob(filepath.Join(folder, "*"))), nil)
		server.Close()
	}
}
