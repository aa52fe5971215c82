package source

import (
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/tensorio/tensorio/internal/core/fault"
)

// Siblings returns a function that opens a file that s names, as part of the
// same load. It is safe for concurrent use, and outlasts a change of the working folder.
func (s *Source) Siblings() func(name string) (*Source, error) {
	folder, _ := filepath.Split(s.name) // not cleaned, which would be wrong for ".." after a link
	fixed := folder
	if working, err := os.Getwd(); err == nil && isRelative(s.name) {
		fixed = working + string(filepath.Separator) + folder
	}
	return func(name string) (*Source, error) {
		if err := CheckSibling(name); err != nil {
			return nil, err
		}
		if !s.hasPath {
			return nil, fault.Unsupported("%s cannot be found from a stream; open the file by its path, with codec.FS if need be", fault.Quote(name))
		}
		shown, opened := folder+filepath.FromSlash(name), fixed+filepath.FromSlash(name)
		if s.Scope().FS != nil {
			shown = path.Join(path.Dir(s.name), name)
			opened = shown
		}
		sibling := &Source{scope: s.scope, load: s.load}
		return sibling, fault.InFile(sibling.usePath(opened, shown), shown)
	}
}

// isRelative also reports false for Windows paths such as C:x and \x.
func isRelative(name string) bool {
	return filepath.VolumeName(name) == "" && !strings.HasPrefix(filepath.ToSlash(name), "/")
}

// CheckSibling refuses a name from a file that leads out of that file's folder.
// Symbolic links are the user's own and are followed: model caches consist of them.
func CheckSibling(name string) error {
	if !filepath.IsLocal(name) || strings.ContainsAny(name, "\\\x00") || strings.Contains("/"+name+"/", "/../") {
		return fault.Damaged("the name %s leads outside this file's folder", fault.Quote(name))
	}
	return nil
}
