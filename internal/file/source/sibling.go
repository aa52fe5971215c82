package source

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/parallel"
	"github.com/tensorio/tensorio/internal/tree/metadata"
)

// SiblingSet opens the files beside a source or, if that is a folder, in it, as part
// of the same load. It is safe for concurrent use.
//
// The files of a set are of one version of their folder, or the error is ErrChanged: once a file
// is open, all that were opened before it must still be in place. No sample of them would do,
// since a new save may leave an index and some shards as they were.
type SiblingSet struct {
	owner       *Source
	folder      place
	shownFolder string
	names       []string            // that Pin was given, off a disk
	pinned      map[string]*version // on a disk

	turn     chan struct{}       // a mutex for snapshot, whose wait a context can end
	snapshot map[string]*version // of names; see pinAll

	mu     sync.Mutex
	opened []*version
}

// maxRechecked is the most files that an open checks one by one, which costs a request for each pair.
const maxRechecked = 4

// SiblingSet starts a set, and fixes its folder.
func (s *Source) SiblingSet() *SiblingSet {
	set := &SiblingSet{owner: s, shownFolder: s.name, turn: make(chan struct{}, 1)}
	switch {
	case s.at == nil:
	case s.isFolder:
		set.folder = *s.at
	default:
		folder, own := s.at.parent()
		set.folder = folder.fixed()
		set.shownFolder, _ = filepath.Split(s.name)
		if s.version != nil {
			set.opened = []*version{{at: set.folder.child(own), info: s.version.info, file: s.version.file}}
		}
	}
	return set
}

// Siblings returns the Open of a new set, under the scope of s.
func (s *Source) Siblings() func(name string) (*Source, error) {
	set := s.SiblingSet()
	return func(name string) (*Source, error) { return set.Open(name, s.scope) }
}

// Pin names a file that may be opened after the load has been decoded. Its version is
// noted at once only on a disk, where that costs no request. Call it before the set is shared.
func (set *SiblingSet) Pin(name string) {
	if len(set.opened) == 0 || CheckSibling(name) != nil {
		return
	}
	if !hasIdentity(set.opened[0].info) {
		set.names = append(set.names, name)
		return
	}
	if info, err := set.folder.child(name).stat(); err == nil { // or else Open has the error
		if set.pinned == nil {
			set.pinned = map[string]*version{}
		}
		set.pinned[name] = &version{info: info}
	}
}

// Open opens the named file under sc.
func (set *SiblingSet) Open(name string, sc *scope.Scope) (*Source, error) {
	s := set.owner
	if err := s.mayOpen(name); err != nil {
		return nil, err
	}
	sibling := s.related(set.folder.shown(set.shownFolder, name))
	sibling.scope = sc
	before := len(set.add(nil))
	err := sibling.open(set.folder.child(name), true)
	if err == nil || errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		if err := set.check(name, sibling.version, before, sc); err != nil {
			return nil, fault.InFile(err, s.name)
		}
	}
	if err != nil {
		return nil, fault.InFile(err, sibling.name)
	}
	if !s.isFolder {
		sibling.member = nil // a shard gives only tensors, whose reads note it
		sibling.metadata = new(metadata.Table)
	}
	return sibling, nil
}

// check returns an error unless a file is of the set's version. For one that could not
// be opened, v is nil. When its open began, the set had before files.
func (set *SiblingSet) check(name string, v *version, before int, sc *scope.Scope) error {
	l := set.owner.load
	earlier := set.add(v)
	if v != nil && len(earlier) > before { // another file may have been opened later than v
		earlier = append(earlier, v)
	}
	if l.checkLater(earlier[max(0, len(earlier)-2):]) { // the others have been noted
		return nil
	}
	if pinned := set.pinned[name]; pinned != nil {
		return cmp.Or(pinned.compare(v, sc), l.check(sc, earlier[:1])) // a shard that has been read may be deleted
	}
	if len(earlier) > maxRechecked && len(set.names) > 0 {
		snapshot, err := set.pinAll(sc)
		if err != nil {
			return err
		}
		if pinned := snapshot[name]; pinned != nil {
			return pinned.compare(v, sc)
		}
	}
	return l.check(sc, earlier)
}

// pinAll returns the versions of all the files that Pin named, which it asks for once.
func (set *SiblingSet) pinAll(sc *scope.Scope) (map[string]*version, error) {
	select {
	case set.turn <- struct{}{}:
		defer func() { <-set.turn }()
	case <-sc.Context.Done():
		return nil, sc.Canceled()
	}
	if set.snapshot != nil {
		return set.snapshot, nil
	}
	l := set.owner.load
	versions := make([]*version, len(set.names))
	_ = parallel.Do(sc.InFlight(), len(versions), func(i int) error {
		if v, err := set.folder.child(set.names[i]).version(l, sc); err == nil { // or else Open has the error
			versions[i] = v
		}
		return nil
	})
	snapshot := map[string]*version{}
	for i, v := range versions {
		if v != nil {
			snapshot[set.names[i]] = v
		}
	}
	// The folder may have been replaced before those requests, or between them.
	if err := l.check(sc, slices.AppendSeq(set.add(nil), maps.Values(snapshot))); err != nil {
		return nil, err
	}
	set.snapshot = snapshot
	return snapshot, nil
}

// add notes v, unless it is nil, and returns the versions that were noted before it.
func (set *SiblingSet) add(v *version) (earlier []*version) {
	set.mu.Lock()
	defer set.mu.Unlock()
	earlier = slices.Clip(set.opened)
	if v != nil {
		set.opened = append(set.opened, v)
	}
	return earlier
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

// shown returns the name that errors give a file in the folder p, which they call folder.
func (p place) shown(folder, name string) string {
	if p.fsys != nil {
		return path.Join(folder, name)
	}
	return joinUncleaned(folder, name)
}

// CheckSibling refuses a name from a file that leads out of that file's folder.
// Symbolic links are the user's own and are followed: model caches consist of them.
func CheckSibling(name string) error {
	if !filepath.IsLocal(name) || strings.ContainsAny(name, "\\\x00") || strings.Contains("/"+name+"/", "/../") {
		return fault.Damaged("the name %s leads outside this file's folder", fault.Quote(name))
	}
	return nil
}
