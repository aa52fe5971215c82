package crosscheck

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/textfile"
)

// conformanceFolder skips the test if there is none.
func conformanceFolder(t *testing.T) string {
	folder := os.Getenv("TENSORIO_CONFORMANCE")
	if folder == "" {
		t.Skip("TENSORIO_CONFORMANCE is not set")
	}
	return folder
}

func TestConformanceFilesSurviveACopy(t *testing.T) {
	folder := conformanceFolder(t)
	copied := 0
	for _, group := range []string{"public", "cases"} {
		for _, name := range filesWithTensors(t, filepath.Join(folder, group, "expected.jsonl")) {
			copied++
			t.Run(name, func(t *testing.T) {
				original := filepath.Join(folder, group, name)
				tree, err := registry.Load(original)
				check.OK(t, err)
				call(t, "compare_files", folder, original, format{file: nameOfCopy(t, original)}.save(t, tree))
			})
		}
	}
	if copied == 0 {
		t.Fatalf("%s lists no file with tensors", folder)
	}
	t.Logf("copied %d files", copied)
}

func filesWithTensors(t *testing.T, listing string) (names []string) {
	for line, err := range textfile.Lines(listing) {
		check.OK(t, err)
		leaves := check.Must(nested.Find(line, "leaves")).(*nested.List)
		if slices.ContainsFunc(leaves.Items, func(leaf any) bool { _, ok := nested.Lookup(leaf, "shape"); return ok }) {
			names = append(names, check.Must(nested.Find(line, "file")).(string))
		}
	}
	return names
}

// nameOfCopy returns a name for the format that the file is really in, whatever its own name says.
func nameOfCopy(t *testing.T, path string) string {
	if strings.HasSuffix(path, ".index.json") {
		return filepath.Base(path)
	}
	// A checkpoint also opens as a zip or as a pickle, so it comes first.
	for _, extension := range []string{".pt", ".npy", ".npz", ".safetensors", ".mat", ".pkl"} {
		if _, err := registry.Load(path, codec.Format(extension)); err == nil {
			return "copy" + extension
		}
	}
	t.Fatal("no format reads the file")
	return ""
}
