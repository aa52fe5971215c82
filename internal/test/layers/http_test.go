package layers

import (
	"go/parser"
	"go/token"
	"io/fs"
	"path"
	"strings"
	"testing"

	"github.com/tensorio/tensorio/internal/test/check"
)

// A program that imports the library links net/http only if it asks for httpfs.
func TestOnlyHTTPFSSpeaksHTTP(t *testing.T) {
	for name := range sourceFiles(t) {
		if pkg := path.Dir(name); pkg == "httpfs" || matches("cmd/...", pkg) || matches("examples/...", pkg) || pkg == "internal/test/hub" {
			continue
		}
		file := check.Must(parser.ParseFile(token.NewFileSet(), name, check.Must(fs.ReadFile(root, name)), parser.ImportsOnly))
		for _, spec := range file.Imports {
			if imported := strings.Trim(spec.Path.Value, "\"`"); matches("net/http/...", imported) || imported == module+"/httpfs" {
				t.Errorf("%s imports %s", name, imported)
			}
		}
	}
}
