package source

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"sync/atomic"
	"time"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/mem"
	"github.com/tensorio/tensorio/internal/engine/storage"
)

// ClosedFile is a sibling that is open only during each read. The load keeps nothing for it, so
// there may be millions. It implements storage.ClosedFile.
type ClosedFile struct {
	set  *siblings
	name string
}

// ClosedSibling returns a sibling without looking for it.
func (s *Source) ClosedSibling(name string) (ClosedFile, error) {
	return ClosedFile{s.ownSiblings(), name}, s.mayOpen(name)
}

// Name returns the file's path.
func (f ClosedFile) Name() string { return f.set.folder.shown(f.set.shownFolder, f.name) }

// Remote reports whether a read may be a round trip.
func (f ClosedFile) Remote() bool { return !f.set.owner.HasLocalSiblings() }

// HasLocalSiblings reports whether the files in or beside s are known to be on this machine.
func (s *Source) HasLocalSiblings() bool {
	first := s.ownSiblings().first()
	return s.OnSystem() || s.at != nil && s.at.inLocalArchive || first != nil && first.file == nil
}

// first returns the file that was opened first, or nil.
func (set *siblings) first() *version {
	if opened := set.add(nil); len(opened) > 0 {
		return opened[0]
	}
	return nil
}

// ReadStart reads as much as fits b, and returns the file's size.
func (f ClosedFile) ReadStart(ctx context.Context, b []byte) (size int64, err error) {
	at := f.set.folder.child(f.name)
	if at.archive == nil {
		_, info, err := f.read(ctx, b, 0)
		if err != nil {
			return 0, err
		}
		return info.Size(), nil
	}
	member, err := f.member(at)
	if err != nil {
		return 0, err
	}
	if member.Size() > int64(len(b)) { // the caller will come back with more room
		return member.Size(), nil
	}
	sc := f.set.owner.scope.Fresh()
	sc.SetContext(ctx)
	return member.Size(), member.ReadWhole(b[:member.Size()], storage.Request{Scope: sc})
}

// member returns the file's bytes in an archive.
func (f ClosedFile) member(at place) (*storage.Storage, error) {
	if err := context.Cause(f.set.owner.load.ctx); err != nil {
		return nil, err
	}
	member, err := at.archive.Open(at.path)
	if err == nil {
		f.set.owner.report(f.Name())
	} else if at.inLocalArchive { // on a server it would take a request for each member
		err = cmp.Or(at.archive.CheckNames(), err)
	}
	return member, err
}

// read is place.readAt, and then checks that the folder has not been replaced.
func (f ClosedFile) read(ctx context.Context, b []byte, offset int64) (int, fs.FileInfo, error) {
	n, info, err := f.set.folder.child(f.name).readAt(ctx, f.set.owner.load, b, offset)
	if err == nil {
		f.set.owner.report(f.Name())
	}
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		err = cmp.Or(f.set.checkFirst(ctx), err)
	}
	return n, info, err
}

// recheck spaces out the checks of a file on a server, which would otherwise double the requests.
type recheck struct{ last atomic.Pointer[time.Time] }

func (r *recheck) isDue() bool {
	last := r.last.Load()
	return (last == nil || time.Since(*last) > time.Second) && r.last.CompareAndSwap(last, new(time.Now())) && last != nil
}

// checkFirst returns errChanged if the file that was opened first has been replaced.
func (set *siblings) checkFirst(ctx context.Context) error {
	first := set.first()
	if set.changed.Load() {
		return errChanged
	}
	if first == nil || !hasIdentity(first.info) && !set.recheck.isDue() {
		return nil
	}
	sc := set.owner.scope.Fresh()
	sc.SetContext(ctx)
	err := first.check(set.owner.load, sc)
	if errors.Is(err, fault.ErrChanged) {
		set.changed.Store(true)
	}
	return err
}

// Peek returns the file as a source that has fetched size bytes at offset, which counts from the end if it is negative.
func (f ClosedFile) Peek(ctx context.Context, offset, size int64) (*Source, error) {
	s := f.set.owner
	file := s.related(f.Name())
	file.at = new(f.set.folder.child(f.name))
	if file.at.archive != nil {
		return file, fault.InFile(f.peekMember(file), file.name)
	}
	if err := cmp.Or(s.scope.Limits.CheckHeader(size), s.scope.CheckAlloc(size)); err != nil {
		return nil, fault.InFile(err, file.name)
	}
	buffer := mem.TakeBuffer(int(max(size, 1)))
	defer buffer.Release()
	n, info, err := f.read(ctx, buffer.Bytes, offset)
	if err != nil {
		return nil, fault.InFile(err, file.name)
	}
	if offset < 0 {
		offset = info.Size() - int64(n)
	}
	file.file = storage.NewFile(file.name, reopener{at: *file.at, info: info, load: s.load}, info.Size(), s.scope)
	file.file.Keep(offset, bytes.Clone(buffer.Bytes[:n]), !f.Remote())
	return file, nil
}

// peekMember gives file random access to a member of an archive.
func (f ClosedFile) peekMember(file *Source) error {
	member, err := f.member(*file.at)
	if err != nil {
		return err
	}
	switch {
	case member.Access() != storage.Sequential:
		return file.useStorage(member)
	case member.Size() <= MaxBuffered:
		file.member = member
		file.file = member.AsInflatedFile(file.name)
		return nil
	}
	spooled, _ := f.set.spooled.LoadOrStore(f.name, NewLazy(file.scope, func(*scope.Scope) (*storage.File, error) {
		if err := file.useStorage(member); err != nil {
			return nil, err
		}
		return file.File()
	}))
	file.file, err = spooled.(Lazy[*storage.File])(nil)
	return err
}

// rangeFS is a file system that reads part of a file with one request, as that of httpfs.
type rangeFS interface {
	ReadFileAt(ctx context.Context, name string, b []byte, offset int64) (int, fs.FileInfo, error)
}

// readAt opens the file at p, reads as much as it has of b, and closes it. A negative offset is -len(b), for the file's end.
func (p place) readAt(call context.Context, l *load, b []byte, offset int64) (n int, info fs.FileInfo, err error) {
	if err := cmp.Or(call.Err(), context.Cause(l.ctx)); err != nil {
		return 0, nil, err
	}
	if fsys, ok := p.fsys.(rangeFS); ok {
		n, err = during(call, l, func(ctx context.Context) (n int, err error) {
			n, info, err = fsys.ReadFileAt(ctx, p.path, b, offset)
			return n, err
		})
		return n, info, withoutPath(err)
	}
	f, err := ask(call, l, p.fsys, func(fsys fs.FS) (openFile, error) { return openIn(fsys, p.path) })
	if errors.Is(err, fs.ErrNotExist) && p.onSystem() {
		if link, err := os.Lstat(p.path); err == nil && link.Mode()&fs.ModeSymlink != 0 {
			return 0, nil, fault.Damaged("this is a link to a file that is missing; fetch the files that the links stand for")
		}
	}
	if err != nil {
		return 0, nil, withoutPath(err)
	}
	defer f.Close() // it is only read
	if f.info.IsDir() {
		return 0, nil, fault.Damaged("expected a file, but this is a folder")
	}
	if offset < 0 {
		offset = max(0, f.info.Size()+offset)
	}
	b = b[:max(0, min(int64(len(b)), f.info.Size()-offset))]
	if hasIdentity(f.info) {
		n, err = f.readAt(b, offset)
		return n, f.info, cmp.Or(f.checkUnwritten(), err)
	}
	n, err = during(call, l, func(ctx context.Context) (int, error) {
		return readOrAbandon(ctx, call, b, func(b []byte) (int, error) { return f.readAt(b, offset) })
	})
	return n, f.info, err
}

// readAt fills b in the best way that f has.
func (f openFile) readAt(b []byte, offset int64) (n int, err error) {
	err = errors.ErrUnsupported
	if at, ok := f.File.(io.ReaderAt); ok {
		n, err = io.ReadFull(io.NewSectionReader(at, offset, int64(len(b))), b)
	}
	if r, ok := f.File.(io.ReadSeeker); ok && isUnsupported(err) {
		n, err = (&seeker{r: r}).ReadAt(b, offset)
	}
	if isUnsupported(err) {
		if _, err = io.CopyN(io.Discard, f, offset); err == nil {
			n, err = io.ReadFull(f, b)
		}
	}
	if errors.Is(err, fs.ErrNotExist) { // it was there a moment ago, so it must not pass for absent
		err = errChanged
	}
	return n, fault.EOF(err, "the middle of the file")
}

// withoutPath drops the name from an error, since the caller adds it.
func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}
