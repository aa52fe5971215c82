package crosscheck

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/matfile"
	"github.com/tensorio/tensorio/nested"
)

// MATLAB cannot be run here, so the check that its own files pass stands in for it.
func TestSomeOfMATLABsObjectsAreStoredAsMATLABWould(t *testing.T) {
	folder := os.Getenv("TENSORIO_CONFORMANCE")
	if folder == "" {
		t.Skip("TENSORIO_CONFORMANCE is not set")
	}
	paths := check.Must(filepath.Glob(filepath.Join(folder, "wider", "objects", "public", "*.mat")))
	check.AtLeast(t, len(paths), 1)
	for _, path := range paths {
		lines := call(t, "digest_objects", path)
		for i := range lines {
			for _, kept := range [][]string{lines[i : i+1], slices.Concat(lines[:i], lines[i+1:])} {
				part := check.Must(matfile.Load(path)).(*nested.Dict)
				for _, line := range lines {
					if name, _, _ := strings.Cut(line, " "); !slices.Contains(kept, line) {
						part.Delete(name)
					}
				}
				got := call(t, "digest_objects", format{file: "part.mat"}.save(t, part))
				check.Equal(t, strings.Join(got, "\n"), strings.Join(kept, "\n"))
			}
		}
	}
}
