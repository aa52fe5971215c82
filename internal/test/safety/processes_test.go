//go:build linux

package safety_test

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/npy"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
)

const roleVariable = "TENSORIO_TEST_ROLE"

// roles are what this binary does, with a path, when a test starts it again.
var roles = map[string]func(path string){
	// A saver saves each version that it is sent, and then answers.
	"saver": func(path string) {
		for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
			n := check.Must(strconv.Atoi(lines.Text()))
			check.Must(0, registry.Save(path, smallModel(n), registry.ShardSize(int64(400*(1+n%2))), codec.NoSync()))
			fmt.Println(n)
		}
	},
	"appender": func(path string) {
		var running sync.WaitGroup
		for range 4 {
			running.Go(func() {
				for range 25 {
					check.Must(0, npy.Append(path, []int32{1}, codec.NoSync()))
				}
			})
		}
		running.Wait()
	},
	"printer": func(path string) {
		check.Must(0, registry.Save(path, "saved\n", codec.Format("txt")))
	},
	"few descriptors": func(path string) {
		check.Must(0, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 256, Max: 256}))
		model := map[string][]int32{}
		for i := range int32(1000) {
			model[fmt.Sprint(i)] = []int32{i}
		}
		check.Must(0, registry.Save(path, model, registry.ShardSize(1), codec.NoSync()))
		mapped := check.Must(registry.Open(path, codec.Mmap()))
		for _, tree := range []any{check.Must(registry.Load(path)), mapped.Root()} {
			sum := int32(0)
			for _, v := range tree.(*nested.Dict).All() {
				sum += check.Must(tensor.View[int32](v.(*tensor.Tensor)))[0]
			}
			fmt.Println(sum)
		}
		check.Must(0, registry.Save(path, mapped.Root(), codec.NoSync()))
		_, err := tensor.Bytes(check.Must(mapped.Tensor("999")))
		fmt.Println(errors.Is(err, codec.ErrChanged))
	},
}

func init() {
	if role := roles[os.Getenv(roleVariable)]; role != nil {
		role(os.Args[1])
		os.Exit(0)
	}
}

func inRole(t *testing.T, role, path string) *exec.Cmd {
	if testing.Short() {
		t.Skip("an emulated binary cannot start itself")
	}
	cmd := exec.Command(os.Args[0], path)
	cmd.Env = append(os.Environ(), roleVariable+"="+role)
	cmd.Stderr = os.Stderr
	return cmd
}

func smallModel(version int) map[string][]int32 {
	values := slices.Repeat([]int32{int32(version)}, 100)
	return map[string][]int32{"a": values, "b": values, "c": values, "d": values}
}

// loadVersion returns the one version that all of the checkpoint has.
func loadVersion(path string) (int, error) {
	tree, err := registry.Load(path)
	if err != nil {
		return 0, err
	}
	var all []int
	for _, v := range tree.(*nested.Dict).All() {
		all = append(all, check.Must(tensor.Values[int](v.(*tensor.Tensor)))...)
	}
	if len(all) != 400 || slices.Min(all) != slices.Max(all) {
		return 0, fmt.Errorf("the checkpoint mixes versions: %v", slices.Compact(all))
	}
	return all[0], nil
}

type saver struct {
	*exec.Cmd
	orders  io.WriteCloser
	answers *bufio.Scanner
}

func startSaver(t *testing.T, path string) saver {
	cmd := inRole(t, "saver", path)
	s := saver{cmd, check.Must(cmd.StdinPipe()), bufio.NewScanner(check.Must(cmd.StdoutPipe()))}
	check.OK(t, cmd.Start())
	s.order(0) // so that a kill comes during a save, and not during the start
	s.answers.Scan()
	return s
}

func (s saver) order(version int) { check.Must(fmt.Fprintln(s.orders, version)) }

func (s saver) kill() {
	_ = s.Process.Kill()
	_ = s.Wait()
}

func TestTwoSavingProcessesBesideAReader(t *testing.T) {
	rounds := 20
	if *thorough {
		rounds = 1000
	}
	path := filepath.Join(t.TempDir(), "model.safetensors.index.json")
	steady, victim := startSaver(t, path), startSaver(t, path)
	defer steady.kill()
	defer func() { victim.kill() }()

	var done atomic.Bool
	var reader sync.WaitGroup
	var whole, changed int
	reader.Go(func() {
		for !done.Load() {
			switch _, err := loadVersion(path); {
			case err == nil:
				whole++
			case errors.Is(err, codec.ErrChanged):
				changed++
			default:
				t.Error(err)
			}
		}
	})
	defer reader.Wait()
	defer done.Store(true)

	r := rand.New(rand.NewPCG(7, 8))
	lasted := time.Millisecond
	for round := 1; round <= rounds && !t.Failed(); round++ {
		start, killed := time.Now(), round%5 == 0
		steady.order(4 * round)
		victim.order(4*round + 1 + round%2)
		if killed {
			time.Sleep(time.Duration(r.Float64() * float64(lasted)))
			victim.kill()
		}
		if !steady.answers.Scan() || !killed && !victim.answers.Scan() {
			t.Fatal("a save failed")
		}
		lasted = time.Since(start)
		version, err := loadVersion(path)
		check.OK(t, err)
		check.Equal(t, version/4, round)
		if killed {
			victim = startSaver(t, path)
		}
	}
	done.Store(true)
	reader.Wait()
	t.Logf("the reader got a whole checkpoint %d times, and ErrChanged %d times", whole, changed)
}

func TestAppendsTakeTurns(t *testing.T) {
	folder := t.TempDir()
	path := filepath.Join(folder, "rows.npy")
	first, second := inRole(t, "appender", path), inRole(t, "appender", path)
	check.OK(t, errors.Join(first.Start(), second.Run(), first.Wait()))
	check.Equal(t, check.Must(tensor.Values[int](check.Must(npy.Load(path)).(*tensor.Tensor))), slices.Repeat([]int{1}, 200))
	check.Equal(t, len(check.Must(os.ReadDir(folder))), 1)
}

func TestASaveToStandardOutputWritesToTheDescriptor(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log")
	check.OK(t, os.WriteFile(path, []byte("earlier\n"), 0o600))
	log := check.Must(os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0))
	defer log.Close()
	for _, name := range []string{"/dev/stdout", "/dev/fd/1"} {
		cmd := inRole(t, "printer", name)
		cmd.Stdout = log
		check.OK(t, cmd.Run())
	}
	check.Equal(t, string(check.Must(os.ReadFile(path))), "earlier\nsaved\nsaved\n")
}

func TestAThousandShardsWithFewDescriptors(t *testing.T) {
	out := check.Must(inRole(t, "few descriptors", filepath.Join(t.TempDir(), "model.safetensors.index.json")).Output())
	check.Equal(t, strings.Fields(string(out)), []string{"499500", "499500", "true"})
}

func TestShardsDoNotReplaceAPipe(t *testing.T) {
	path := filepath.Join(t.TempDir(), "model.safetensors")
	check.OK(t, syscall.Mkfifo(path, 0o600))
	check.Fails(t, registry.Save(path, smallModel(1), registry.ShardSize(1)), errors.ErrUnsupported, "several files")
	check.Equal(t, check.Must(os.Lstat(path)).Mode().Type(), os.ModeNamedPipe)
}

func TestAFileThatIsMountedByItself(t *testing.T) {
	folder := t.TempDir()
	outside, path := filepath.Join(folder, "outside"), filepath.Join(folder, "mounted.txt")
	check.OK(t, errors.Join(os.WriteFile(outside, []byte("old"), 0o600), os.WriteFile(path, nil, 0o600)))
	if err := syscall.Mount(outside, path, "", syscall.MS_BIND, ""); err != nil {
		t.Skip("mounting needs privileges: ", err)
	}
	defer func() { check.OK(t, syscall.Unmount(path, 0)) }()
	check.Fails(t, registry.Save(path, "new"), syscall.EBUSY, "mounted.txt", "mount its folder")
	check.Equal(t, string(check.Must(os.ReadFile(outside))), "old")
}
