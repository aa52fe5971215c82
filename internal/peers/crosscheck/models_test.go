package crosscheck

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"

	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/registry"
)

const repository = "../../.."

// copyOf loads a checkpoint and saves it again.
func copyOf(t *testing.T, path string) string {
	t.Helper()
	tree, err := registry.Load(path)
	check.OK(t, err)
	return format{file: "copy.pt"}.save(t, tree)
}

func TestWholeModuleStillTrains(t *testing.T) {
	for _, legacy := range []bool{false, true} {
		t.Run(fmt.Sprint("legacy=", legacy), func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "module.pt")
			call(t, "save_module", path, legacy)
			call(t, "check_module", copyOf(t, path))
		})
	}
}

func TestTrainingResumesFromACopy(t *testing.T) {
	call(t, "resume_digits", copyOf(t, filepath.Join(repository, "examples", "digits", "checkpoint.pt")))
}

// runExample runs an example from the repository's root, and wants its logits to match PyTorch's.
func runExample(t *testing.T, name string, args ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "go", append([]string{"run", "./examples/" + name}, args...)...)
	cmd.Dir = repository
	out, err := cmd.CombinedOutput()
	match := regexp.MustCompile(`PyTorch's logits: (\S+)`).FindSubmatch(out)
	if err != nil || match == nil {
		t.Fatalf("%s: %v\n%s", name, err, out)
	}
	if matches := check.Must(strconv.ParseFloat(string(match[1]), 64)) < 1e-4; !matches {
		t.Errorf("%s differs from PyTorch:\n%s", name, out)
	}
}

func TestPyTorchAcceptsWhatDigitsSaves(t *testing.T) {
	for _, name := range []string{"digits.pt", "digits.safetensors"} {
		path := filepath.Join(t.TempDir(), name)
		runExample(t, "digits", "-save", path)
		call(t, "check_digits", path)
	}
}

func TestLlamaGoesThroughItsStruct(t *testing.T) {
	theirs, ours := filepath.Join(t.TempDir(), "float32.pt"), filepath.Join(t.TempDir(), "again.pt")
	call(t, "save_llama", theirs)
	runExample(t, "llama", "-weights", theirs, "-save", ours)
	call(t, "check_llama", ours)

	runExample(t, "llama", "-save", ours) // from the shards, which have no lm_head
	call(t, "check_llama", ours)
}
