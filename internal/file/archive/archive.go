// Package archive shows a zip or a tar archive as a folder.
package archive

import (
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/engine/storage"
	"github.com/tensorio/tensorio/internal/file/source"
	"github.com/tensorio/tensorio/internal/file/tarfile"
	"github.com/tensorio/tensorio/internal/file/zipfile"
)

// HasSignature reports whether a file that starts with head is an archive.
func HasSignature(head []byte) bool { return zipfile.HasSignature(head) || tarfile.HasSignature(head) }

// Open returns the archive in as a folder, less any folders that wrap all of it. A zip
// in which a name repeats is an error, unless mayRepeat, which may be nil, accepts that folder.
func Open(in *source.Source, mayRepeat func(folder *source.Source) bool) (*source.Source, error) {
	head, err := in.Head()
	if err != nil {
		return nil, err
	}
	a := &members{byName: map[string]member{}, checkNames: func() error { return nil }}
	if tarfile.HasSignature(head) {
		err = a.addTar(in)
	} else {
		err = a.addZip(in)
	}
	if err != nil {
		return nil, err
	}
	a.names = slices.Sorted(maps.Keys(a.byName))
	folder, err := in.AsFolder(a, a.wrapper())
	if err == nil && a.repeats != nil && (mayRepeat == nil || !mayRepeat(folder)) {
		return nil, a.repeats
	}
	return folder, err
}

// members is a source.Archive.
type members struct {
	byName map[string]member
	names  []string // sorted

	repeats    error
	checkNames func() error
}

type member struct {
	open func() (*storage.Storage, error)
	link string // the name of the member that it stands for, if open is nil
}

// add leaves out what macOS adds. Of two members with one name the later wins, as when tar unpacks them.
func (a *members) add(name string, m member) {
	name = clean(name)
	if base := path.Base(name); !zipfile.InMacFolder(name) && base != ".DS_Store" && !strings.HasPrefix(base, "._") {
		a.byName[name] = m
	}
}

// clean returns a name that stays inside the archive.
func clean(name string) string { return path.Clean("/" + name)[1:] }

func (a *members) addZip(in *source.Source) error {
	z, err := zipfile.ReadWithRepeats(in)
	if err != nil {
		return err
	}
	a.repeats = z.Repeats
	a.checkNames = sync.OnceValue(func() (err error) {
		for i := 0; i < len(z.Entries) && err == nil; i++ {
			err = z.CheckName(&z.Entries[i])
		}
		return err
	})
	for i := range z.Entries {
		a.add(z.Entries[i].Name, member{open: func() (*storage.Storage, error) { return z.Storage(&z.Entries[i]) }})
	}
	return nil
}

func (a *members) addTar(in *source.Source) error {
	listing, err := tarfile.Read(in)
	if err != nil {
		return err
	}
	f, err := in.File()
	if err != nil {
		return err
	}
	for _, e := range listing.Entries {
		switch e.Kind {
		case tarfile.File:
			a.add(e.Name, member{open: func() (*storage.Storage, error) { return f.Stretch(e.Offset, e.Size) }})
		case tarfile.HardLink:
			a.add(e.Name, member{link: clean(e.Link)})
		case tarfile.SymbolicLink:
			a.add(e.Name, member{link: path.Join(path.Dir(clean(e.Name)), e.Link)})
		case tarfile.Sparse:
			a.add(e.Name, member{open: func() (*storage.Storage, error) {
				return nil, fault.Unsupported("tar has left the holes out of this file; unpack the archive first")
			}})
		}
	}
	return listing.Err
}

// wrapper returns the deepest folder that holds all the members, or ".".
func (a *members) wrapper() string {
	if len(a.names) == 0 {
		return "."
	}
	first, last := a.names[0], a.names[len(a.names)-1]
	same := 0
	for same < min(len(first), len(last)) && first[same] == last[same] {
		same++
	}
	return path.Dir(first[:same] + "x")
}

func (a *members) Open(name string) (*storage.Storage, error) {
	const maxLinks = 40
	for range maxLinks {
		m, ok := a.byName[name]
		if !ok {
			return nil, fs.ErrNotExist
		}
		if m.open != nil {
			return m.open()
		}
		name = m.link
	}
	return nil, fault.Damaged("the archive's links form a loop")
}

func (a *members) CheckNames() error { return a.checkNames() }

func (a *members) List(folder string) []string {
	prefix := strings.TrimPrefix(folder+"/", "./")
	first, _ := slices.BinarySearch(a.names, prefix)
	var names []string
	for _, name := range a.names[first:] {
		rest, inside := strings.CutPrefix(name, prefix)
		if !inside {
			break
		}
		if end := strings.IndexByte(rest, '/'); end >= 0 {
			rest = rest[:end+1]
		}
		names = append(names, rest)
	}
	return slices.Compact(names)
}
