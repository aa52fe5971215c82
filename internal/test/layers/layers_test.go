package layers

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/tensorio/tensorio/internal/test/check"
)

const module = "github.com/tensorio/tensorio"

var root = os.DirFS("../../..")

// layers lists the packages, lowest first. A package may import from its own
// row and from the rows before it. "x/..." is x and all below it; the longest match counts.
var layers = [][]string{
	{"internal/core/...", "internal/python/pyrepr"},
	{"internal/compress/..."},
	{"internal/engine/..."},
	{"tensor", "internal/tree/walk"},
	{"nested"},
	{"internal/tree/..."},
	{"internal/file/..."},
	{"internal/python/..."},
	{"internal/convention/datafile"},
	{"codec"},
	{"internal/npyfile", "internal/hdf5file", "internal/hdf5write"},
	{"npy", "npz", "pickle", "pth", "safetensors", "gguf", "matfile", "hdf5", "onnx", "zarr", "netcdf", "vectors", "textfile"},
	{"internal/convention/..."},
	{"registry/...", "httpfs"},
	{"record/...", "tensortest"},
	{".", "cmd/...", "examples/..."},
	{"internal/test/..."},
}

// publicOnly lists the packages that show what a user can write with the public API. They may
// import each other, package lazy, and the decompressors, which are plain functions from bytes to bytes.
var publicOnly = []string{"safetensors", "gguf", "onnx", "hdf5", "zarr", "netcdf", "vectors", "internal/hdf5file", "internal/hdf5write", "registry/internal/distcp", "httpfs", "cmd/...", "examples/..."}

func TestImportsPointDown(t *testing.T) {
	for file, imports := range sourceFiles(t) {
		from := layerOf(path.Dir(file))
		if from < 0 {
			t.Errorf("%s: its package is not in the table of layers", file)
			continue
		}
		for _, imported := range imports {
			if layerOf(imported) > from {
				t.Errorf("%s imports %s, which is in a higher layer", file, imported)
			}
		}
	}
}

func TestPublicOnly(t *testing.T) {
	for file, imports := range sourceFiles(t) {
		if !isPublicOnly(path.Dir(file)) {
			continue
		}
		for _, imported := range imports {
			if imported == "internal/core/budget" && path.Dir(file) == "internal/hdf5file" {
				continue // for the table of costs, which are plain numbers
			}
			isPlumbing := matches("internal/compress/...", imported) || imported == "internal/engine/filter" || imported == "internal/core/lazy"
			if matches("internal/...", imported) && !isPublicOnly(imported) && !isPlumbing {
				t.Errorf("%s imports %s, but may use only the public API", file, imported)
			}
		}
	}
}

func isPublicOnly(pkg string) bool {
	return slices.ContainsFunc(publicOnly, func(pattern string) bool { return matches(pattern, pkg) })
}

func TestInternalHasFewFolders(t *testing.T) {
	const maxFolders = 12
	entries := check.Must(fs.ReadDir(root, "internal"))
	folders := slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return !e.IsDir() })
	if len(folders) > maxFolders {
		t.Errorf("internal/ has %d folders, more than %d; nest the new one in its layer", len(folders), maxFolders)
	}
}

func matches(pattern, pkg string) bool {
	folder, recursive := strings.CutSuffix(pattern, "/...")
	return pkg == folder || recursive && strings.HasPrefix(pkg, folder+"/")
}

// layerOf returns the row of a package, or -1.
func layerOf(pkg string) int {
	found := -1
	longest := 0
	for row, patterns := range layers {
		for _, pattern := range patterns {
			length := len(strings.TrimSuffix(pattern, "/..."))
			if matches(pattern, pkg) && length > longest {
				found = row
				longest = length
			}
		}
	}
	return found
}

// sourceFiles maps each Go file that is not a test to the module's packages that it imports.
// It parses the files itself, so that it also sees those for other platforms.
func sourceFiles(t *testing.T) map[string][]string {
	files := map[string][]string{}
	check.OK(t, fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && isOutsideModule(name):
			return fs.SkipDir
		case !entry.IsDir() && strings.HasSuffix(name, ".go") && !strings.HasSuffix(name, "_test.go"):
			files[name] = importsOf(name)
		}
		return nil
	}))
	if len(files["codec/codec.go"]) == 0 {
		t.Fatal("found no imports in codec/codec.go; are root and module right?")
	}
	return files
}

func isOutsideModule(folder string) bool {
	_, err := fs.Stat(root, path.Join(folder, "go.mod"))
	name := path.Base(folder)
	return err == nil || name == "testdata" || name[0] == '.' || name[0] == '_'
}

func importsOf(name string) (imports []string) {
	source := check.Must(fs.ReadFile(root, name))
	file := check.Must(parser.ParseFile(token.NewFileSet(), name, source, parser.ImportsOnly))
	for _, spec := range file.Imports {
		if pkg, ok := strings.CutPrefix(strings.Trim(spec.Path.Value, "\"`"), module+"/"); ok {
			imports = append(imports, pkg)
		}
	}
	return imports
}
