package layers

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/tensorio/tensorio/internal/test/check"
)

// Package record imports package registry, and so every format. The linker
// drops them only as long as no variable's initializer leads to their code.
func TestAProgramLinksOnlyTheFormatsThatItUses(t *testing.T) {
	program := filepath.Join(t.TempDir(), "small")
	if output, err := exec.Command("go", "build", "-o", program, "./testdata/small").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	binary := check.Must(os.ReadFile(program))
	t.Logf("the program has %d bytes", len(binary))

	// A program has the names of its functions, for its stack traces.
	decoder := regexp.MustCompile(regexp.QuoteMeta(module) + `/([\w/]+)\.(?:\(\*)?(?:Codec|YAML)\)?\.Decode\b`)
	var linked []string
	for _, match := range decoder.FindAllSubmatch(binary, -1) {
		linked = append(linked, string(match[1]))
	}
	slices.Sort(linked)
	check.Equal(t, slices.Compact(linked), []string{"safetensors"})
}
