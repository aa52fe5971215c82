package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tensorio/tensorio/internal/test/check"
)

// listedLeaf is a line of "ls --json --sha256".
type listedLeaf struct {
	Path   *string // nil if any will do
	Shape  []int
	SHA256 string
}

// sample is a file, and the tensors that it is known to have.
type sample struct {
	File   string
	Flags  []string
	Leaves []listedLeaf
}

func jsonLines[T any](t *testing.T, data []byte) (values []T) {
	for line := range bytes.Lines(data) {
		var v T
		check.OK(t, json.Unmarshal(line, &v))
		values = append(values, v)
	}
	return values
}

func output(t *testing.T, program string, args ...string) []byte {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.Command(program, args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s %s: %v\n%s", program, args[0], err, &stderr)
	}
	return out
}

func TestGeneratedCodeLoadsFixtures(t *testing.T) {
	needCommand(t)
	var samples []sample
	for _, name := range []string{
		"command/tiny.ckpt", "command/odd_keys.pt", "command/grid.npy", "command/printed.npz", "tensortest/verdicts.pt",
		"pth/checkpoint.ckpt", "pth/module.pt", "pth/script.pt", "pth/quantized.pt", "safetensors/model.safetensors.index.json",
	} {
		path := filepath.Join(fixtures, name)
		samples = append(samples, sample{path, nil, jsonLines[listedLeaf](t, output(t, "tensorio", "ls", "--json", "--sha256", path))})
	}
	checkGenerated(t, samples)
}

func TestGeneratedCodeLoadsConformanceFiles(t *testing.T) {
	folder := os.Getenv("TENSORIO_CONFORMANCE")
	if folder == "" {
		t.Skip("TENSORIO_CONFORMANCE does not name the folder of the conformance files")
	}
	needCommand(t)
	for _, sets := range []string{"*", "more/*", "more/public/*", "wider/*"} {
		for _, list := range check.Must(filepath.Glob(filepath.Join(folder, sets, "expected.jsonl"))) {
			set := filepath.Dir(list)
			t.Run(filepath.ToSlash(check.Must(filepath.Rel(folder, set))), func(t *testing.T) {
				samples := jsonLines[sample](t, check.Must(os.ReadFile(list)))
				for i := range samples {
					if samples[i].File == "diffusion" && len(samples[i].Flags) == 0 {
						forgetRoundedHashes(samples[i].Leaves)
					}
					samples[i].File = filepath.Join(set, samples[i].File)
					for j, flag := range samples[i].Flags {
						samples[i].Flags[j] = strings.ReplaceAll(flag, "{dir}", set)
					}
				}
				checkGenerated(t, samples)
			})
		}
	}
}

// forgetRoundedHashes is for a text encoder that is stored as float32, and that was hashed
// after transformers had rounded it to its config's float16. We give what is stored.
func forgetRoundedHashes(leaves []listedLeaf) {
	for i, leaf := range leaves {
		if strings.HasPrefix(*leaf.Path, "text_encoder.") {
			leaves[i].SHA256 = ""
		}
	}
}

// checkGenerated makes one program of what gen prints for each file, and wants it to find every hash.
func checkGenerated(t *testing.T, samples []sample) {
	samples = slices.DeleteFunc(samples, func(s sample) bool {
		if slices.Contains(s.Flags, "--sha256=false") { // it can be listed, but not read
			return true
		}
		return !slices.ContainsFunc(s.Leaves, func(l listedLeaf) bool { return l.SHA256 != "" || l.Shape != nil })
	})
	if len(samples) == 0 {
		t.Skip("no file has a tensor")
	}
	folder := t.TempDir()
	command := []string{"run"}
	add := func(source []byte) {
		command = append(command, filepath.Join(folder, fmt.Sprintf("file%d.go", len(command))))
		check.OK(t, os.WriteFile(command[len(command)-1], source, 0o666))
	}
	var calls strings.Builder
	for i, s := range samples {
		flags := slices.DeleteFunc(s.Flags, func(flag string) bool { return flag == "--all" }) // which only ls has
		add(output(t, "tensorio", append([]string{"gen", s.File, "--package", "main", "--type", fmt.Sprintf("File%dOf", i)}, flags...)...))
		fmt.Fprintf(&calls, "report(LoadFile%dOf(%q))\n", i, s.File)
	}
	add(fmt.Appendf(nil, "package main\nfunc main() {\n%s}\n", &calls))
	add(check.Must(os.ReadFile("testdata/report.go")))
	results := jsonLines[struct {
		Error  string
		Hashes map[string][]string
	}](t, output(t, "go", command...))
	if len(results) != len(samples) {
		t.Fatalf("%d results for %d files", len(results), len(samples))
	}
	compared := 0
	for i, s := range samples {
		if results[i].Error != "" {
			t.Errorf("%s: %s", s.File, results[i].Error)
			continue
		}
		for _, want := range s.Leaves {
			if want.SHA256 == "" && want.Shape == nil {
				continue
			}
			found := false
			for path, hashes := range results[i].Hashes {
				found = found || (want.Path == nil || *want.Path == path) && (want.SHA256 == "" || slices.Contains(hashes, want.SHA256))
			}
			compared++
			if !found {
				t.Errorf("%s: no field has the tensor %s", s.File, check.Must(json.Marshal(want)))
			}
		}
	}
	t.Logf("compared %d tensors of %d files", compared, len(samples))
}
