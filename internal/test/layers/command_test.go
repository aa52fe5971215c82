package layers

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tensorio/tensorio/internal/test/check"
)

// binaryFormats lists the packages of the formats. Package textfile is not
// among them, because the flag --indent is its option.
var binaryFormats = []string{"npy", "npz", "pickle", "pth", "safetensors", "gguf", "matfile", "hdf5", "onnx", "zarr"}

// The command asks the registry and a format's traits, so that a new format needs no change in it.
func TestTheCommandNamesNoFormat(t *testing.T) {
	formatName := regexp.MustCompile(`(?i)\b(` + strings.Join(binaryFormats, "|") + `|yaml|jsonl)s?\b|\.(json|pt|pkl|mat|h5)\b`)
	for name := range sourceFiles(t) {
		if !matches("cmd/...", path.Dir(name)) {
			continue
		}
		ast.Inspect(parse(name), func(node ast.Node) bool {
			if literal, ok := node.(*ast.BasicLit); ok && formatName.MatchString(literal.Value) {
				t.Errorf("%s names a format in %s", name, literal.Value)
			}
			return !isHelp(node)
		})
	}
}

// isHelp reports whether node is a command's description or a flag's definition, which may give examples.
func isHelp(node ast.Node) bool {
	switch node := node.(type) {
	case *ast.KeyValueExpr:
		key, ok := node.Key.(*ast.Ident)
		return ok && slices.Contains([]string{"Long", "Example"}, key.Name)
	case *ast.CallExpr:
		method, ok := node.Fun.(*ast.SelectorExpr)
		return ok && strings.HasSuffix(method.Sel.Name, "Var")
	}
	return false
}

// A program that imports the library, tensortest included, links nothing that only tests or the command need.
func TestTheLibraryImportsNoTestOrCommandPackage(t *testing.T) {
	unwanted := []string{
		"testing/...", "flag", module + "/internal/test/...", module + "/cmd/...",
		"github.com/spf13/...", "github.com/rogpeppe/...", "golang.org/x/term",
	}
	for name := range sourceFiles(t) {
		if pkg := path.Dir(name); matches("cmd/...", pkg) || matches("examples/...", pkg) || matches("internal/test/...", pkg) {
			continue
		}
		for _, spec := range parse(name).Imports {
			imported := strings.Trim(spec.Path.Value, "\"`")
			if slices.ContainsFunc(unwanted, func(pattern string) bool { return matches(pattern, imported) }) {
				t.Errorf("%s imports %s", name, imported)
			}
		}
	}
}

func parse(name string) *ast.File {
	return check.Must(parser.ParseFile(token.NewFileSet(), name, check.Must(fs.ReadFile(root, name)), parser.SkipObjectResolution))
}
