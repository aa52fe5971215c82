package source

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"sync"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/parallel"
	"github.com/tensorio/tensorio/internal/engine/storage"
)

var errChanged = fault.New(fault.ErrChanged, "the checkpoint changed while it was open; open it again")

// version is a file as it was when it was opened.
type version struct {
	at   place
	info fs.FileInfo
	file *storage.File // its bytes or, for a stream, the first of them; nil for a file of the system
}

// maxCompared is how much of a file's start is compared, if its description may hide a change.
const maxCompared = 64 << 10

// check returns errChanged if the file has been replaced, changed or removed.
func (v *version) check(l *load, sc *scope.Scope) error {
	current, err := v.at.version(l, sc)
	if errors.Is(err, fs.ErrNotExist) {
		return errChanged
	}
	if err != nil {
		return err
	}
	return v.compare(current, sc)
}

// compare returns errChanged unless other, which may be nil, is the same version.
func (v *version) compare(other *version, sc *scope.Scope) error {
	if other == nil || !sameVersion(v.info, other.info) {
		return errChanged
	}
	if !isVague(v.info) || v.file == nil || other.file == nil {
		return nil
	}
	n := min(v.file.Size(), other.file.Size(), maxCompared)
	a, b := make([]byte, n), make([]byte, n)
	r := storage.Request{Scope: sc}
	if err := cmp.Or(v.file.FillFor(r, a, 0), other.file.FillFor(r, b, 0)); err != nil || bytes.Equal(a, b) {
		return err
	}
	return errChanged
}

// version returns the version of the file that is at p, and leaves nothing open.
func (p place) version(l *load, sc *scope.Scope) (*version, error) {
	return ask(sc.Context, l, p.fsys, func(fsys fs.FS) (*version, error) {
		if fsys, ok := fsys.(fs.StatFS); ok {
			if info, err := fsys.Stat(p.path); err != nil || !isVague(info) {
				return &version{at: p, info: info}, err
			}
		}
		f, err := openIn(fsys, p.path)
		if err != nil {
			return nil, err
		}
		defer f.Close() // it is only read
		v := &version{at: p, info: f.info}
		if isVague(f.info) {
			var from io.Reader = f.File
			if at, ok := from.(io.ReaderAt); ok { // an object store's Read asks for the whole file
				from = io.NewSectionReader(at, 0, f.info.Size())
			}
			start := make([]byte, min(f.info.Size(), maxCompared))
			if _, err = io.ReadFull(from, start); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
				err = errChanged
			}
			v.file = storage.NewFile(p.path, bytes.NewReader(start), int64(len(start)), sc)
		}
		return v, err
	})
}

// sameVersion compares two descriptions of a file. Mirrors may differ in their times, so an ETag comes first.
func sameVersion(a, b fs.FileInfo) bool {
	switch {
	case a.Size() != b.Size():
		return false
	case cmp.Or(etagOf(a), etagOf(b)) != "":
		return etagOf(a) == etagOf(b)
	}
	return a.ModTime().Equal(b.ModTime()) && (!hasIdentity(a) || os.SameFile(a, b))
}

// isVague reports whether info is too coarse to tell two versions apart: it has no ETag, no inode, and a time in whole seconds at best.
func isVague(info fs.FileInfo) bool {
	return info.ModTime().Nanosecond() == 0 && etagOf(info) == "" && !hasIdentity(info)
}

// hasIdentity reports whether info is of a file of the system.
func hasIdentity(info fs.FileInfo) bool { return os.SameFile(info, info) }

func etagOf(info fs.FileInfo) string {
	if tagged, ok := info.(interface{ ETag() string }); ok {
		return tagged.ETag()
	}
	return ""
}

// checkUnwritten returns errChanged if a file has been written in place since it was opened.
func (f openFile) checkUnwritten() error {
	current, err := f.Stat()
	if err == nil && !sameVersion(f.info, current) {
		return errChanged
	}
	return err
}

// checkLater defers the check of versions to the end of the decoding. It reports false if that is over.
func (l *load) checkLater(versions []*version) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.decoded {
		return false
	}
	if l.unchecked == nil {
		l.unchecked = map[string]*version{}
	}
	for _, v := range versions {
		l.unchecked[v.at.path] = cmp.Or(l.unchecked[v.at.path], v)
	}
	return true
}

// checkVersions makes the deferred checks, once the decoder has returned err.
// If the files have changed, that is the cause of a missing or damaged one.
func (l *load) checkVersions(sc *scope.Scope, err error) error {
	l.mu.Lock()
	versions := slices.Collect(maps.Values(l.unchecked))
	l.unchecked = nil
	l.decoded = true
	l.mu.Unlock()
	if err == nil && len(versions) > 0 && l.mayCheckBesideReads(sc) {
		return l.startCheck(sc, versions)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fault.ErrDamaged) && !errors.Is(err, fault.ErrTruncated) {
		return err
	}
	checked := l.check(sc, versions)
	if errors.Is(checked, fault.ErrChanged) {
		return checked
	}
	return cmp.Or(err, checked)
}

// mayCheckBesideReads reports whether Finish will follow, and the caller has set no bound that more requests would break.
func (l *load) mayCheckBesideReads(sc *scope.Scope) bool {
	return l.finishes(sc) && sc.FS != nil && sc.Requests <= 0 && sc.InFlight() > 1
}

// startCheck checks versions in the background, which spares a load their round trips. Finish takes the result.
func (l *load) startCheck(sc *scope.Scope, versions []*version) error {
	sc = sc.Fresh()
	l.checked = sync.OnceValue(func() error { return l.check(sc, versions) })
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer func() { _ = recover() }() // Finish raises it again
		_ = l.checked()
	}()
	return l.closeLater(closerFunc(func() error {
		<-done
		return nil
	}))
}

func (l *load) check(sc *scope.Scope, versions []*version) error {
	return parallel.Do(sc.InFlight(), len(versions), func(i int) error { return versions[i].check(l, sc) })
}
