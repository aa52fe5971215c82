package safety_test

import (
	"bufio"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/file/atomicfile"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/npy"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
	"github.com/tensorio/tensorio/zarr"
)

const (
	victimVariable = "TENSORIO_TEST_VICTIM"
	modelSize      = 1 << 17
	rowSize        = 1 << 14
)

// TestMain makes this binary, when it is started as a victim, save until it is killed.
func TestMain(m *testing.M) {
	path := os.Getenv(victimVariable)
	if path == "" {
		os.Exit(m.Run())
	}
	version := check.Must(strconv.Atoi(os.Args[1]))
	for {
		version++
		fmt.Println(version) // the one that is about to be saved
		check.Must(0, saveVersion(path, version))
	}
}

func saveVersion(path string, version int) error {
	switch filepath.Ext(path) {
	case ".npy":
		return npy.Append(path, [][]int32{slices.Repeat([]int32{int32(version)}, rowSize)})
	case "": // a model folder, whose config changes with its weights
		config := codec.WithMetadata(map[string]int{"version": version})
		return registry.Save(path, modelOf(version), config, registry.ShardSize(int64(modelSize*(2+version%3*3))))
	case ".zarr":
		return registry.Save(path, modelOf(version), zarr.ChunkBytes(modelSize/2))
	case ".json": // the number of shards changes too
		return registry.Save(path, modelOf(version), registry.ShardSize(int64(modelSize*(2+version%3*2))))
	}
	return registry.Save(path, modelOf(version))
}

func modelOf(version int) map[string]any {
	model := map[string]any{}
	for i := range 4 {
		model[fmt.Sprint("w", i)] = slices.Repeat([]int32{int32(version)}, modelSize/2)
	}
	return model
}

// versionAt returns the version that path holds, having checked that all of it is that version.
func versionAt(t *testing.T, path string) int {
	t.Helper()
	tree, err := registry.Load(path)
	check.OK(t, err)
	if rows, ok := tree.(*tensor.Tensor); ok {
		for i, n := range check.Must(tensor.Values[int](rows)) {
			if n != i/rowSize {
				t.Fatalf("row %d holds %d", i/rowSize, n)
			}
		}
		return rows.Shape()[0] - 1
	}
	f := check.Must(registry.Open(path))
	defer f.Close()
	version := check.Must(tensor.Values[int](check.Must(f.Tensor("w0"))))[0]
	if filepath.Ext(path) == "" {
		inConfig, _ := codec.Metadata(tree).Get("version")
		check.Equal[any](t, inConfig, int64(version))
		check.Equal(t, string(check.Must(os.ReadFile(path+"notes.txt"))), "mine")
	}
	want := check.Must(written(modelOf(version), codec.Format("pth")))
	check.Equal(t, mustList(tree), check.Must(openAndList(want, true)))
	return version
}

// kill starts a victim, kills it at a random moment, and returns the last version that it began.
func kill(t *testing.T, path string, version int, r *rand.Rand) int {
	t.Helper()
	victim := exec.Command(os.Args[0], strconv.Itoa(version))
	victim.Env, victim.Stderr = append(os.Environ(), victimVariable+"="+path), os.Stderr
	begun := bufio.NewScanner(check.Must(victim.StdoutPipe()))
	check.OK(t, victim.Start())
	// The first save tells how long one takes, so that the kills spread over all of the next.
	begun.Scan()
	start := time.Now()
	if !begun.Scan() {
		t.Fatal("the victim failed to save")
	}
	last := begun.Text()
	time.Sleep(time.Duration(r.Float64() * 1.2 * float64(time.Since(start))))
	check.OK(t, victim.Process.Kill())
	for begun.Scan() {
		last = begun.Text()
	}
	check.Fails(t, victim.Wait(), nil)
	return check.Must(strconv.Atoi(last))
}

func TestKilledSaves(t *testing.T) {
	if testing.Short() {
		t.Skip("an emulated binary cannot start itself")
	}
	kills := 3
	if *thorough {
		kills = 200
	}
	names := []string{"model.pt", "rows.npy", "model.safetensors.index.json"}
	if atomicfile.Exchange(t.TempDir(), t.TempDir()) == nil { // or else a kill may leave the old model in a subfolder
		names = append(names, "folder/", "model.zarr")
	}
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			path, r := t.TempDir()+"/"+name, rand.New(rand.NewPCG(5, 6))
			check.OK(t, saveVersion(path, 0))
			check.OK(t, os.WriteFile(filepath.Join(filepath.Dir(path), "notes.txt"), []byte("mine"), 0o666))
			version, old := 0, 0
			for range kills {
				begun := kill(t, path, version, r)
				if version = versionAt(t, path); version == begun-1 {
					old++
				} else if version != begun {
					t.Fatalf("killed while saving version %d, the path holds version %d", begun, version)
				}
			}
			t.Logf("%d kills left the old file %d times, and the new one %d times", kills, old, kills-old)
		})
	}
}
