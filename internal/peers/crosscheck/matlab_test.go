package crosscheck

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/matfile"
	"github.com/tensorio/tensorio/nested"
)

// The tests have no MATLAB, so our files must pass a check that MATLAB's own pass.
func TestSomeOfMATLABsObjectsAreStoredAsMATLABWould(t *testing.T) {
	paths := check.Must(filepath.Glob(filepath.Join(conformanceFolder(t), "wider", "objects", "public", "*.mat")))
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
