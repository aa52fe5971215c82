package source

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/options"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/parallel"
	"github.com/tensorio/tensorio/internal/tree/metadata"
)

// siblings opens the files beside a source or, if that is a folder, in it, as part
// of the same load. It is safe for concurrent use.
//
// They are all of one version of their folder, or the error is ErrChanged: once a file is
// open, all that were opened before it must still be in place. A sample of them would
// not do, since a new save may leave an index and some shards as they were.
type siblings struct {
	owner       *Source
	folder      place
	shownFolder string

	// These two are written only while the owner is being decoded.
	pinned map[string]*version // the files that are opened on demand, with their versions if they are on a disk
	files  map[string]Lazy[*Source]

	turn     chan struct{}       // a mutex for snapshot, whose wait a context can end
	snapshot map[string]*version // of the pinned files; see pinAll

	shared sync.Map // of *Source by name: what Sibling has opened with random access

	// For closed files.
	spooled sync.Map // of Lazy[*storage.File] by name: an archive's large compressed members
	recheck recheck
	changed atomic.Bool

	mu     sync.Mutex
	opened []*version
}

// maxRechecked is the most files that an open checks one by one, which costs a request for each pair.
const maxRechecked = 4

func (s *Source) newSiblings() *siblings {
	set := &siblings{owner: s, shownFolder: s.name, pinned: map[string]*version{}, files: map[string]Lazy[*Source]{}, turn: make(chan struct{}, 1)}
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

func (s *Source) ownSiblings() *siblings {
	s.load.mu.Lock()
	defer s.load.mu.Unlock()
	if s.siblings == nil {
		s.siblings = s.newSiblings()
	}
	return s.siblings
}

// OnSibling is a setting. It gets the name of each file that a decoder opens, perhaps concurrently.
type OnSibling func(name string)

// report passes over what a recognizer opens, since its format may not be the one that is read.
func (s *Source) report(name string) {
	if on := options.Get[OnSibling](&s.scope.Options); on != nil && s.hasDecoder {
		on(name)
	}
}

// Sibling opens a file beside s or, if s is a folder, in it. It is safe for concurrent use.
// A file with random access is opened once, since a format may ask for it at every read.
func (s *Source) Sibling(name string) (*Source, error) {
	if err := s.mayOpen(name); err != nil {
		return nil, err
	}
	set := s.ownSiblings()
	first, ok := set.shared.Load(name)
	if !ok {
		sibling, err := set.open(name, s.scope)
		if err != nil {
			return nil, err
		}
		if sibling.Streaming() {
			s.report(sibling.name)
			return sibling, nil
		}
		first, _ = set.shared.LoadOrStore(name, sibling)
	}
	sibling := *first.(*Source) // a copy, since a decoder changes it
	sibling.tracker = s.tracker
	if !s.isFolder {
		sibling.metadata = new(metadata.Table)
	}
	s.report(sibling.name)
	return &sibling, nil
}

// LazySibling returns what decode makes of a sibling, which is opened at the first use.
func LazySibling[T any](s *Source, name string, decode func(*Source) (T, error)) Lazy[T] {
	set := s.ownSiblings()
	set.pin(name)
	return NewLazy(s.scope, func(sc *scope.Scope) (none T, err error) {
		sibling, err := set.open(name, sc)
		if err != nil {
			return none, err
		}
		s.report(sibling.name)
		return decode(sibling)
	})
}

// LazyFile returns a sibling with random access, which all callers share.
func (s *Source) LazyFile(name string) Lazy[*Source] {
	files := s.ownSiblings().files
	if files[name] == nil {
		files[name] = LazySibling(s, name, func(file *Source) (*Source, error) {
			_, err := file.File() // a stream is buffered here, once
			return file, err
		})
	}
	return files[name]
}

// pin notes a file that may be opened after the decoding. On a disk, where that costs no request, it also notes its version.
func (set *siblings) pin(name string) {
	if len(set.opened) == 0 || CheckSibling(name) != nil {
		return
	}
	set.pinned[name] = nil
	if fsys, ok := set.folder.fsys.(fs.StatFS); ok && hasIdentity(set.opened[0].info) {
		if info, err := fsys.Stat(set.folder.child(name).path); err == nil { // or else open has the error
			set.pinned[name] = &version{info: info}
		}
	}
}

func (set *siblings) open(name string, sc *scope.Scope) (*Source, error) {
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

// check returns an error unless v, which is nil if the open failed, is of the set's
// version. before is the number of files that the set had when that open began.
func (set *siblings) check(name string, v *version, before int, sc *scope.Scope) error {
	l := set.owner.load
	earlier := set.add(v)
	if v != nil && len(earlier) > before { // another file may have been opened later than v
		earlier = append(earlier, v)
	}
	if l.checkLater(earlier[max(0, len(earlier)-2):]) { // earlier opens have deferred the rest
		return nil
	}
	switch pinned, isPinned := set.pinned[name]; {
	case !isPinned: // there may be millions of such files, so only the first is checked again
		return l.check(sc, earlier[:min(len(earlier), 1)])
	case pinned != nil:
		return cmp.Or(pinned.compare(v, sc), l.check(sc, earlier[:1])) // a shard that has been read may be deleted
	case len(earlier) > maxRechecked:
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

// pinAll returns the versions of all the pinned files, which it asks for once.
func (set *siblings) pinAll(sc *scope.Scope) (map[string]*version, error) {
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
	names := slices.Collect(maps.Keys(set.pinned))
	snapshot := map[string]*version{}
	_ = parallel.Do(sc.InFlight(), len(names), func(i int) error {
		if v, err := set.folder.child(names[i]).version(l, sc); err == nil { // or else open has the error
			set.mu.Lock()
			defer set.mu.Unlock()
			snapshot[names[i]] = v
		}
		return nil
	})
	// The folder may have been replaced before those requests, or between them.
	if err := l.check(sc, slices.AppendSeq(set.add(nil), maps.Values(snapshot))); err != nil {
		return nil, err
	}
	set.snapshot = snapshot
	return snapshot, nil
}

// add notes v, unless it is nil, and returns the versions that were noted before it.
func (set *siblings) add(v *version) (earlier []*version) {
	set.mu.Lock()
	defer set.mu.Unlock()
	earlier = slices.Clip(set.opened)
	if v != nil {
		set.opened = append(set.opened, v)
	}
	return earlier
}
