package source

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/storage"
)

var errFolder = errors.New("this is a folder; open it with package registry or record, or name a file in it")

// IsFolder reports whether s is a folder, which has no bytes. Its files are its siblings.
func (s *Source) IsFolder() bool { return s.isFolder }

// OnSystem reports whether s has a path on this machine, and not in an fs.FS or an archive.
func (s *Source) OnSystem() bool { return s.at != nil && s.at.onSystem() }

func (s *Source) becomeFolder(at place) {
	at = at.fixed()
	s.at = &at
	s.isFolder = true
	s.stream = &stream{r: readerFunc(func([]byte) (int, error) { return 0, errFolder }), scope: s.scope}
}

// PathOrPrefix is Path, but treats a name that an fs.FS cannot open as a folder.
// In an object store or on a web server, a folder is only a prefix of names.
func PathOrPrefix(name string) Input {
	return func(s *Source) error {
		err := Path(name)(s)
		mayBePrefix := errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission)
		if s.scope.FS == nil || !mayBePrefix || !fs.ValidPath(name) {
			return err
		}
		s.becomeFolder(*s.at)
		s.absent = err
		return nil
	}
}

// Child is Sibling for the search of a folder. It does not compare the file's version with those of others.
func (s *Source) Child(name string) (*Source, error) { return s.newSiblings().open(name, s.scope) }

// Subfolder returns a folder in or beside s, without checking that it exists.
func (s *Source) Subfolder(name string) (*Source, error) {
	if err := s.mayOpen(name); err != nil {
		return nil, err
	}
	set := s.newSiblings()
	sub := s.related(set.folder.shown(set.shownFolder, name))
	sub.becomeFolder(set.folder.child(name))
	return sub, nil
}

// Entry returns a file or folder in the folder s as the input of another load, which must end before that of s.
func (s *Source) Entry(name string) Input {
	return func(entry *Source) error {
		entry.name = s.at.shown(s.name, name)
		return entry.open(s.at.child(name), false)
	}
}

// List returns what is directly in the folder s, with a slash after each folder.
func (s *Source) List() ([]string, error) {
	if s.absent != nil {
		return nil, s.absent
	}
	return s.at.list(s.scope.Context, s.load)
}

// AsFolder returns the named folder of the archive that s is.
func (s *Source) AsFolder(archive Archive, name string) (*Source, error) {
	const maxDepth = 3 // an archive can hold itself
	at := place{archive: archive, path: name, depth: 1, inLocalArchive: s.IsLocal()}
	if s.at != nil {
		at.depth += s.at.depth
	}
	if at.depth > maxDepth {
		return nil, fault.Unsupported("archives are nested more than %d deep; unpack them first", maxDepth)
	}
	s.scope.Origin.PassOver("the archive's other contents")
	folder := s.related(s.name)
	folder.becomeFolder(at)
	return folder, nil
}

// openMember makes a file or a folder of an archive the input.
func (s *Source) openMember(at place) error {
	member, err := at.archive.Open(at.path)
	if errors.Is(err, fs.ErrNotExist) && len(at.archive.List(at.path)) > 0 {
		s.becomeFolder(at)
		return nil
	}
	if err != nil {
		return err
	}
	return s.useStorage(member)
}

// Part returns a range of s as a file of its own, which is decoded under sc.
func (s *Source) Part(offset, size int64, sc *scope.Scope) (*Source, error) {
	f, err := s.File()
	if err != nil {
		return nil, err
	}
	bytes, err := f.Stretch(offset, size)
	if err != nil {
		return nil, err
	}
	part := s.related(s.name)
	part.scope = sc
	part.at = s.at
	part.isolated = s.isolated
	return part, part.useStorage(storage.New(bytes.Backing(), size, sc))
}

// useStorage makes a member of a file the input: a stream if it is compressed.
func (s *Source) useStorage(member *storage.Storage) error {
	s.member = member
	if member.Access() != storage.Sequential {
		var err error
		s.file, err = member.AsFile(s.name)
		return err
	}
	if err := s.scope.Limits.CheckExpansion(member.Size(), member.Stored()); err != nil {
		return err
	}
	r, err := member.NewReader()
	if err != nil {
		return err
	}
	return Stream(r)(s)
}

// mayOpen returns an error unless s may open a sibling of that name.
func (s *Source) mayOpen(name string) error {
	if err := CheckSibling(name); err != nil {
		return err
	}
	switch {
	case s.at == nil:
		return fault.Unsupported("%s cannot be found from a stream; open the file by its path, with codec.FS if need be", fault.Quote(name))
	case s.isolated:
		return fault.Unsupported("it names the file %s, which is not opened, since the format is known only from the content; "+
			"give the file its format's extension, or name the format with %w", fault.Quote(name), fault.Cure("codec.Format"))
	}
	return context.Cause(s.load.ctx)
}

// Isolate keeps s from opening its siblings. It is for a file whose format only its
// content tells: an upload must not choose a format that reads the files beside it.
// The members of an archive came together, so they may still name each other.
func (s *Source) Isolate() { s.isolated = s.at == nil || s.at.archive == nil }

// CheckSibling refuses a name from a file that leads out of that file's folder.
// Symbolic links are the user's own and are followed: model caches consist of them.
func CheckSibling(name string) error {
	if !filepath.IsLocal(name) || strings.ContainsAny(name, "\\\x00") || strings.Contains("/"+name+"/", "/../") {
		return fault.Damaged("the name %s leads outside this file's folder", fault.Quote(name))
	}
	return nil
}
