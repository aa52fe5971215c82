package source

import (
	"cmp"
	"errors"
	"io/fs"
	"path"
	"path/filepath"
	"strings"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/scope"
)

// Siblings returns a function that opens a file beside s or, if s is a folder,
// in it, as part of the same load. It is safe for concurrent use.
//
// A sibling belongs to the version of s that was opened, or is an error: the
// folder is fixed now, and s must still be in it after each sibling has been opened.
func (s *Source) Siblings() func(name string) (*Source, error) {
	open := s.SiblingsUnder()
	return func(name string) (*Source, error) { return open(name, s.scope) }
}

// SiblingsUnder is Siblings with a scope for each.
func (s *Source) SiblingsUnder() func(name string, sc *scope.Scope) (*Source, error) {
	if s.at == nil {
		return refusing("%s cannot be found from a stream; open the file by its path, with codec.FS if need be")
	}
	if s.isolated {
		return refusing("it names the file %s, which is not opened, since the format is known only from the content; " +
			"give the file its format's extension, or name the format with codec.Format")
	}
	folder, own, shownFolder := *s.at, "", s.name
	if !s.isFolder {
		folder, own = folder.parent()
		folder = folder.fixed()
		shownFolder, _ = filepath.Split(s.name)
	}
	return func(name string, sc *scope.Scope) (*Source, error) {
		if err := CheckSibling(name); err != nil {
			return nil, err
		}
		sibling := s.related(folder.shown(shownFolder, name))
		sibling.scope = sc
		err := sibling.open(folder.child(name), true)
		if !s.isFolder && !errors.Is(err, fs.ErrClosed) && folder.child(own).replaced(s.version) {
			return nil, fault.InFile(errChanged, s.name)
		}
		if err != nil {
			return nil, fault.InFile(err, sibling.name)
		}
		if !s.isFolder {
			sibling.member = nil // a shard gives only tensors, whose reads note it
		}
		return sibling, nil
	}
}

// Isolate keeps s from opening its siblings. It is for a file whose format only its
// content tells: an upload must not choose a format that reads the files beside it.
// The members of an archive came together, so they may still name each other.
func (s *Source) Isolate() { s.isolated = s.at == nil || s.at.archive == nil }

// refusing opens no sibling. The message has a %s for the sibling's name.
func refusing(message string) func(string, *scope.Scope) (*Source, error) {
	return func(name string, _ *scope.Scope) (*Source, error) {
		return nil, cmp.Or(CheckSibling(name), fault.Unsupported(message, fault.Quote(name)))
	}
}

// shown returns the name that errors give a file in the folder p, which they call folder.
func (p place) shown(folder, name string) string {
	if p.fsys != nil {
		return path.Join(folder, name)
	}
	return joinUncleaned(folder, name)
}

var errChanged = fault.New(fault.ErrChanged, "the checkpoint changed while it was open; open it again")

// CheckSibling refuses a name from a file that leads out of that file's folder.
// Symbolic links are the user's own and are followed: model caches consist of them.
func CheckSibling(name string) error {
	if !filepath.IsLocal(name) || strings.ContainsAny(name, "\\\x00") || strings.Contains("/"+name+"/", "/../") {
		return fault.Damaged("the name %s leads outside this file's folder", fault.Quote(name))
	}
	return nil
}
