package source

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"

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

// check returns errChanged unless the file is still at its place.
func (v *version) check(l *load, sc *scope.Scope) error {
	same, err := v.isCurrent(l, sc)
	if errors.Is(err, fs.ErrNotExist) || err == nil && !same {
		return errChanged
	}
	return err
}

func (v *version) isCurrent(l *load, sc *scope.Scope) (bool, error) {
	if v.at.onSystem() {
		info, err := os.Stat(v.at.path)
		return err == nil && sameVersion(v.info, info), err
	}
	var start []byte
	if v.file != nil && isVague(v.info) {
		start = make([]byte, min(v.file.Size(), maxCompared))
		if err := v.file.FillFor(storage.Request{Scope: sc}, start, 0); err != nil {
			return false, err
		}
	}
	return ask(sc.Context, l, v.at.fsys, func(fsys fs.FS) (bool, error) {
		if fsys, ok := fsys.(fs.StatFS); ok && start == nil {
			info, err := fsys.Stat(v.at.path)
			return err == nil && sameVersion(v.info, info), err
		}
		f, err := openIn(fsys, v.at.path)
		if err != nil {
			return false, err
		}
		defer f.Close() // it is only read
		if !sameVersion(v.info, f.info) {
			return false, nil
		}
		current := make([]byte, len(start))
		_, err = io.ReadFull(f.File, current)
		return bytes.Equal(start, current), err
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

// isVague reports whether two versions could have this description: it has no time, or one in whole seconds, and nothing better.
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

// checkLater reports whether the load is still opening, and if so has it check the versions when that ends.
func (l *load) checkLater(versions []*version) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.decoded {
		return false
	}
	for _, v := range versions {
		if !slices.ContainsFunc(l.unchecked, func(u *version) bool { return u.at.path == v.at.path }) {
			l.unchecked = append(l.unchecked, v)
		}
	}
	return true
}

// checkVersions ends the opening of a load, whose decoder has returned err. A change explains a missing or unfit file.
func (l *load) checkVersions(sc *scope.Scope, err error) error {
	l.mu.Lock()
	versions := l.unchecked
	l.unchecked = nil
	l.decoded = true
	l.mu.Unlock()
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fault.ErrDamaged) && !errors.Is(err, fault.ErrTruncated) {
		return err
	}
	checked := l.check(sc, versions)
	if errors.Is(checked, fault.ErrChanged) {
		return checked
	}
	return cmp.Or(err, checked)
}

func (l *load) check(sc *scope.Scope, versions []*version) error {
	return parallel.Do(sc.InFlight(), len(versions), func(i int) error { return versions[i].check(l, sc) })
}
