package source

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"sync"
	"syscall"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/lazy"
	"github.com/tensorio/tensorio/internal/engine/storage"
)

// Input attaches a file, a folder or a stream to a new source.
type Input func(*Source) error

// Path is the named file or folder: the system's, or that of the FS option.
func Path(name string) Input {
	return func(s *Source) error {
		s.name = name
		err := s.open(place{fsys: cmp.Or[fs.FS](s.scope.FS, systemFS{}), path: name}, false)
		if err != nil {
			s.name = urlSecrets().ReplaceAllString(name, "$1$2")
		}
		return err
	}
}

// urlSecrets matches a URL that was given for a path. Its groups leave out the user, the password and the query.
var urlSecrets = lazy.Regexp(`(?s)(\w\w://)(?:[^?#]*@|[^/]*@)?([^?#]*).*`)

// Bytes is a file's contents.
func Bytes(data []byte) Input { return ReaderAt(bytes.NewReader(data), int64(len(data))) }

// ReaderAt is the size bytes of r.
func ReaderAt(r io.ReaderAt, size int64) Input {
	return func(s *Source) error {
		if r == nil {
			return errNilReader
		}
		if size < 0 {
			return errors.New("the size of the input is negative")
		}
		if !storage.IsLocal(r) {
			r = remoteReader{ReaderAt: r, load: s.load}
		}
		s.file = storage.NewFile(s.name, r, size, s.scope)
		return s.load.closeLater(s.file)
	}
}

// Stream is what r gives.
func Stream(r io.Reader) Input {
	return func(s *Source) error {
		if r == nil {
			return errNilReader
		}
		s.stream = &stream{r: r, scope: s.scope}
		return nil
	}
}

var errNilReader = fault.New(fs.ErrInvalid, "the reader is nil")

// open makes what is at a place the input.
func (s *Source) open(at place, isSibling bool) error {
	s.at = &at
	if at.archive != nil {
		return s.openMember(at)
	}
	f, err := ask(s.scope.Context, s.load, at.fsys, func(fsys fs.FS) (openFile, error) { return openIn(fsys, at.path) })
	if err != nil {
		return withoutPath(err)
	}
	if f.info.IsDir() {
		s.becomeFolder(at)
		return f.Close()
	}
	s.scope.Origin.AddFile(f.info)
	system, isSystem := f.File.(*os.File)
	switch {
	case isSystem && hasSize(f.info):
		s.version = &version{at: at, info: f.info}
		return s.useSystemFile(system, f.info, isSibling)
	case isSystem:
		return cmp.Or(s.load.closeLater(system), Stream(system)(s))
	}
	if err := s.load.closeRemoteLater(f); err != nil {
		return err
	}
	if !hasSize(f.info) {
		return Stream(s.remoteStream(f))(s)
	}
	return s.useRemoteFile(f, isSibling)
}

// smallFile is the size up to which a load reads a file in one system call.
const smallFile = 4 << 10

// useSystemFile registers the file for closing only once it is set up, since the load may be closed at any time.
func (s *Source) useSystemFile(f *os.File, info fs.FileInfo, isSibling bool) error {
	s.file = storage.NewFile(s.name, f, info.Size(), s.scope)
	if s.scope.Mmap && !s.Eager() {
		if err := s.file.Map(); err != nil {
			return errors.Join(err, f.Close())
		}
	}
	if s.Eager() && info.Size() <= smallFile && s.holdWhole() {
		defer f.Close() // it is not read again, so it needs no guard either
		return s.load.closeLater(s.file)
	}
	if isSibling && !s.load.keepDescriptor() {
		defer f.Close() // it is only read
		s.file.SwapReader(reopener{at: *s.at, info: info, load: s.load})
		return s.load.closeLater(s.file)
	}
	if isSibling {
		s.file.CheckAfterReads(openFile{File: f, info: info}.checkUnwritten)
	} else {
		s.guard = &overwriteGuard{file: f, info: info, end: info.Size()}
	}
	return s.load.closeLater(f, s.file)
}

// holdWhole reads a small file into memory, and reports whether it could.
func (s *Source) holdWhole() bool {
	whole := make([]byte, s.file.Size())
	if s.file.Fill(whole, 0) != nil {
		return false
	}
	s.file.Keep(0, whole, true)
	s.head = slices.Clip(whole[:min(len(whole), HeadSize)])
	return true
}

// hasSize reports whether a file may have random access. Object stores' clients
// mark their files as irregular, and generated files, as in /proc, have the size 0.
func hasSize(info fs.FileInfo) bool {
	return info.Mode().Type()&^fs.ModeIrregular == 0 && info.Size() > 0
}

// useRemoteFile reads a file of an fs.FS at offsets if it can, and otherwise as a stream.
func (s *Source) useRemoteFile(f openFile, isSibling bool) error {
	var ways []io.ReaderAt
	if r, ok := f.File.(io.ReaderAt); ok {
		ways = append(ways, r)
	}
	if r, ok := f.File.(io.ReadSeeker); ok {
		ways = append(ways, &seeker{r: r})
	}
	// A wrapper may have a method that what it wraps does not, so each is tried on the first bytes.
	for _, r := range ways {
		if err := ReaderAt(r, f.info.Size())(s); err != nil {
			return err
		}
		if isSibling && hasIdentity(f.info) {
			s.file.CheckAfterReads(f.checkUnwritten)
		}
		if _, err := s.Head(); !isUnsupported(err) {
			s.version = &version{at: *s.at, info: f.info, file: s.file}
			return err
		}
		s.file = nil
	}
	s.stream = &stream{r: s.remoteStream(f), scope: s.scope}
	head, err := s.Head()
	start := storage.NewFile(s.name, bytes.NewReader(head), int64(len(head)), s.scope)
	s.version = &version{at: *s.at, info: f.info, file: start}
	return err
}

func isUnsupported(err error) bool {
	return errors.Is(err, errors.ErrUnsupported) || errors.Is(err, fs.ErrInvalid) || errors.Is(err, syscall.ESPIPE)
}

// seeker reads at offsets by seeking.
type seeker struct {
	mu sync.Mutex
	r  io.ReadSeeker
}

func (s *seeker) ReadAt(b []byte, offset int64) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, err := s.r.Seek(offset, io.SeekStart); err != nil {
		return 0, err
	}
	return io.ReadFull(s.r, b)
}
