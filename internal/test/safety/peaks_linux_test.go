package safety_test

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/record"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
)

const (
	workVariable = "TENSORIO_TEST_WORK"
	memoryLimit  = 48 << 20
	allowedPeak  = 2*memoryLimit + 64<<20
)

// A work is a call of the library or, after "tensorio", a command line. FILE stands for the input.
var works = []string{
	"load", "record layers", "record remapped", "record bytes", "record rows", "record any", "decode layers", "decode rows",
	"save npz", "save npy", "save mat", "save pth", "save pkl", "save json", "save yaml", "save safetensors", "save gguf", "save hdf5",
	"tensorio ls FILE", "tensorio ls --fold FILE", "tensorio show FILE", "tensorio diff FILE FILE", "tensorio verify FILE",
	"tensorio gen FILE", "tensorio convert FILE FILE.pt", "tensorio convert --tensors-only FILE FILE.safetensors",
}

// TestPeaks loads each input at a size that is past the limit, and then does all
// the works on about the largest that opens. It logs each peak.
func TestPeaks(t *testing.T) {
	command, wanted := buildCommand(t), readOutcomes(t)
	for _, input := range costlyInputs {
		t.Run(input.name, func(t *testing.T) {
			t.Parallel()
			path := filepath.Join(t.TempDir(), input.name)
			for n := input.n; ; n /= 2 {
				check.OK(t, os.WriteFile(path, []byte(input.make(n)), 0o600))
				if n == input.n {
					wanted.check(t, input.name, "load at full size", checkPeak(t, command, "load", path, memoryLimit, allowedPeak))
				}
				f, err := registry.Open(path, codec.WithLimits(codec.Limits{Memory: memoryLimit}))
				if err == nil {
					check.OK(t, f.Close())
				} else if !errors.Is(err, codec.ErrLimit) && input.name != "members.tar.gz" { // which has no one file to open
					t.Fatal(err)
				}
				if n == 1 || !errors.Is(err, codec.ErrLimit) {
					break
				}
			}
			for _, work := range works {
				t.Run(work, func(t *testing.T) {
					wanted.check(t, input.name, work, checkPeak(t, command, work, path, memoryLimit, allowedPeak))
				})
			}
		})
	}
}

func TestPeaksWithTheDefaultLimits(t *testing.T) {
	command, wanted := buildCommand(t), readOutcomes(t)
	worksOf := map[string][]string{
		"rank64.pt":          {"load"},
		"keymerge.yaml":      {"load"},
		"keyalias.yaml":      {"load"},
		"bytes.pkl":          {"record bytes"},
		"layers.json.gz":     {"record layers"},
		"doubleddicts.pkl":   {"record layers"},
		"dotted.safetensors": {"record remapped"},
		"aliases.yaml":       {"save mat", "save hdf5", "tensorio diff FILE FILE", "tensorio ls --fold FILE"},
		"strings.pkl":        {"save npz", "save npy", "save mat", "save hdf5"},
		"deep.pkl":           {"save npz", "save hdf5", "tensorio ls --fold FILE"},
		"doubled.pkl":        {"save npz", "save hdf5"},
		"integer.pt":         {"save json"},
	}
	for _, input := range costlyInputs {
		for _, work := range worksOf[input.name] {
			t.Run(input.name+" "+work, func(t *testing.T) {
				path := filepath.Join(t.TempDir(), input.name)
				check.OK(t, os.WriteFile(path, []byte(input.make(input.n)), 0o600))
				wanted.check(t, input.name+" with the default limits", work, checkPeak(t, command, work, path, 0, 1<<30))
			})
		}
	}
}

// TestPeaksOfLargeCompressedParts has inputs whose members or chunks are large, or too many to keep.
func TestPeaksOfLargeCompressedParts(t *testing.T) {
	const limit, allowed = 64 << 20, 2*64<<20 + 64<<20
	const exceeds = "exceeds Memory"
	const diff, verify, convert = "tensorio diff FILE FILE", "tensorio verify FILE", "tensorio convert FILE FILE.safetensors"
	const concat = convert + " --concat all=a,b,c,d,e,f,g,h,i,j,k,l"
	command := buildCommand(t)
	member := saved(check.Must(tensor.New(make([]float32, 8<<20), 2048, 4096)), "npy")
	paths := map[string]string{
		"rows.npz":    onDisk(t, "rows.npz", deflatedMembers(12, func(int) string { return member })),
		"fortran.npz": onDisk(t, "fortran.npz", deflatedMembers(12, func(int) string { return inFortranOrder(member) })),
	}
	for _, c := range []struct {
		input, work string
		limit       int64
		want        string
	}{
		{"rows.npz", concat + "@1", limit, succeeds},
		{"rows.npz", concat + "@1", 0, succeeds},
		{"fortran.npz", concat + "@0", limit, succeeds},
		{"fortran.npz", concat + "@1", limit, exceeds}, // each row of the result needs all the members whole
		{"deflated.h5", diff, limit, succeeds},
		{"deflated.h5", convert, limit, succeeds},
		{"shuffled.h5", diff, limit, succeeds},
		{"shuffled.h5", verify, limit, succeeds},
		{"lzf.h5", diff, limit, succeeds},
		{"lzf_columns.h5", diff, limit, exceeds}, // LZF is decoded a whole chunk at a time
		{"zstd.tar", convert, limit, succeeds},
		{"zstd.tar", convert, 0, succeeds},
		{"zstd.tar", verify, limit, succeeds},
		{"zstd.tar", diff, limit, succeeds},
		{"zstd.tar", "load", limit, exceeds},
	} {
		if paths[c.input] == "" {
			paths[c.input] = unpacked(t, c.input)
		}
		t.Run(fmt.Sprint(c.input, " ", c.work, " ", c.limit>>20), func(t *testing.T) {
			check.Equal(t, checkPeak(t, command, c.work, paths[c.input], c.limit, allowed), c.want)
		})
	}
}

func buildCommand(t *testing.T) string {
	t.Helper()
	if !*thorough {
		t.Skip("needs -thorough")
	}
	command := filepath.Join(t.TempDir(), "tensorio")
	if out, err := exec.Command("go", "build", "-o", command, "../../../cmd/tensorio").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return command
}

var peakLine = regexp.MustCompile(`peak (\d+): (.*)`)

// checkPeak does a work in a new process, and returns its outcome.
func checkPeak(t *testing.T, command, work, path string, limit, allowed int64) string {
	t.Helper()
	child := exec.Command(os.Args[0], "-test.run=^TestWork$")
	child.Env = append(os.Environ(), "GOGC=100", "GOMEMLIMIT=off", fmt.Sprintf("%s=%s\n%s\n%s\n%d", workVariable, command, work, path, limit))
	out, err := child.CombinedOutput()
	found := peakLine.FindSubmatch(out)
	if err != nil || found == nil {
		t.Fatalf("%s: %v: %.2000s", work, err, out)
	}
	peak := check.Must(strconv.ParseInt(string(found[1]), 10, 64))
	t.Logf("%s: %d MiB, %.1f s of CPU: %.160s", work, peak>>20, (child.ProcessState.UserTime() + child.ProcessState.SystemTime()).Seconds(), found[2])
	if peak > allowed {
		t.Errorf("%s: the peak is %d MiB, more than %d", work, peak>>20, allowed>>20)
	}
	return outcomeOf(check.Must(strconv.Unquote(string(found[2]))))
}

// TestWork is the child of checkPeak.
func TestWork(t *testing.T) {
	parts := strings.Split(os.Getenv(workVariable), "\n")
	if len(parts) != 4 {
		t.Skip("it is for a child process")
	}
	command, words, path := parts[0], strings.Fields(parts[1]), parts[2]
	limit := check.Must(strconv.ParseInt(parts[3], 10, 64))
	var peak int64
	var err error
	if words[0] == "tensorio" {
		peak, err = runCommand(command, words[1:], path, limit)
	} else {
		peak, err = runCall(words, path, codec.WithLimits(codec.Limits{Memory: limit}))
	}
	message := ""
	if err != nil {
		message = strings.ReplaceAll(err.Error(), path, "")
	}
	fmt.Printf("peak %d: %.4000q\n", peak, message)
}

// runCommand is called in a small process, since Linux starts a child's peak at its parent's.
func runCommand(command string, args []string, path string, limit int64) (int64, error) {
	for i := range args {
		args[i] = strings.Replace(args[i], "FILE", path, 1)
	}
	if limit > 0 {
		args = append(args, fmt.Sprint("--limit=Memory=", limit))
	}
	var messages strings.Builder
	cmd := exec.Command(command, args...)
	cmd.Stderr = &messages
	err := cmd.Run()
	if err != nil {
		err = fmt.Errorf("%w: %s", err, messages.String())
	}
	if err != nil && cmd.ProcessState.ExitCode() != 1 {
		panic(err)
	}
	return int64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) << 10, err //nolint:unconvert // it has 32 bits on some machines
}

func runCall(words []string, path string, limits codec.Option) (peak int64, err error) {
	switch words[0] {
	case "load":
		_, err = registry.Load(path, limits)
		return highWater(), err
	case "record":
		dst, opts := destination(words[1])
		err = record.Load(path, dst, append(opts, record.With(limits))...)
		return highWater(), err
	}
	// These count only what they allocate, and the open has no limit for them to inherit.
	f, err := registry.Open(path)
	if err != nil {
		return 0, err
	}
	defer f.Close()
	debug.FreeOSMemory()
	var open runtime.MemStats
	runtime.ReadMemStats(&open)
	check.Must(0, os.WriteFile("/proc/self/clear_refs", []byte("5"), 0)) // starts the peak again
	if words[0] == "save" {
		err = registry.Write(io.Discard, f.Root(), codec.Format(words[1]), limits)
	} else {
		dst, opts := destination(words[1])
		err = record.Decode(f, dst, append(opts, record.With(limits))...)
	}
	return max(0, highWater()-2*int64(open.HeapAlloc)), err // the collector lets garbage grow with all that is live
}

func destination(name string) (any, []record.Option) {
	type model struct {
		Layers []struct{ Weight, Bias []float32 }
	}
	switch name {
	case "layers":
		return new(model), nil
	case "remapped":
		return new(model), []record.Option{record.Remap(`^`, "x.")}
	case "bytes":
		return new(map[string][][]byte), nil
	case "rows":
		return new(map[string][]float64), nil
	}
	return new(map[string]any), nil
}

// highWater returns the most memory that this process has had resident.
func highWater() int64 {
	status := check.Must(os.ReadFile("/proc/self/status"))
	kibibytes := regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]
	return check.Must(strconv.ParseInt(string(kibibytes), 10, 64)) << 10
}
