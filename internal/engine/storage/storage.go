// Package storage gives access to the bytes behind tensors: memory, a stretch
// of a file (perhaps compressed, perhaps with a checksum), or bytes computed
// on demand. It knows nothing of element types.
package storage

import (
	"io"
	"sync/atomic"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/scope"
)

// Method is how a member's bytes are stored.
type Method uint8

// The methods.
const (
	Raw Method = iota
	Deflate
	Zlib // carries its own checksum
	streamed
)

// Member describes a stretch of a file.
type Member struct {
	Name   string // for errors; may be empty
	Offset int64  // where it starts
	Stored int64  // its bytes in the file
	Size   int64  // its bytes once inflated
	Method Method
	CRC    uint32 // CRC-32 of the inflated bytes
	HasCRC bool

	// Locate, if set, says that a header lies at Offset. It is called at each
	// read, not before, and returns where the bytes start. They must end by End.
	Locate func(r io.ReaderAt, m *Member) (int64, error)
	End    int64
}

// MaxInflation is the most that deflate can shrink data by.
const MaxInflation = 1032

// Computed is a source of bytes that are made when they are read.
type Computed interface {
	// Open starts a read, of all the bytes if whole is set.
	Open(whole bool) (ComputedReader, error)
}

// ComputedReader is one read of a Computed.
type ComputedReader interface {
	Fill(b []byte, offset int64) error // is called concurrently
	Finish() error
}

// Storage is a sequence of bytes that tensors view. Tensors share memory if
// they have the same *Storage.
type Storage struct {
	size   int64
	scope  *scope.Scope
	shared uint32 // atomic; 1 once there are several owners

	memory []byte

	file   *File
	member Member
	base   int64 // of this storage in the member

	computed Computed
	stored   int64 // the bytes that computed works from
}

// InMemory wraps b.
func InMemory(b []byte, sc *scope.Scope) *Storage {
	return &Storage{size: int64(len(b)), memory: b, scope: sc}
}

// Compute returns a storage of size bytes that source makes from stored bytes.
func Compute(source Computed, size, stored int64, sc *scope.Scope) *Storage {
	return &Storage{size: size, computed: source, stored: stored, scope: sc}
}

// Stretch returns n plain bytes of f, without reading them.
func (f *File) Stretch(offset, n int64) (*Storage, error) {
	return f.Member(Member{Offset: offset, Stored: n, Size: n})
}

// Member returns the bytes of m, without reading them.
func (f *File) Member(m Member) (*Storage, error) {
	s := &Storage{size: m.Size, scope: f.scope, file: f, member: m}
	if err := f.Check(m.Offset, m.Stored); err != nil {
		return nil, s.Locate(err)
	}
	if m.Size < 0 || m.Method == Raw && m.Size != m.Stored {
		return nil, s.Locate(fault.Damaged("%d bytes are declared, but %d are stored", m.Size, m.Stored))
	}
	if m.Size/MaxInflation > m.Stored {
		return nil, s.Locate(fault.Truncated("%d compressed bytes cannot hold the %d declared", m.Stored, m.Size))
	}
	if m.Locate == nil {
		s.member.End = m.Offset + m.Stored
	}
	return s, nil
}

// Section returns n bytes of a storage in a file or in memory. Reading all of
// a section verifies its whole member, so it suits the data after a header.
func (s *Storage) Section(offset, n int64) (*Storage, error) {
	if offset < 0 || n < 0 || n > s.size-offset {
		return nil, s.Locate(fault.Truncated("%d bytes of data are needed, but only %d are left", n, max(0, s.size-offset)))
	}
	section := *s
	section.size, section.base = n, s.base+offset
	if s.IsMemory() {
		section.memory = s.memory[offset : offset+n : offset+n]
	}
	return &section, nil
}

// Size returns the number of bytes.
func (s *Storage) Size() int64 { return s.size }

// Stored returns the number of bytes that s is made from.
func (s *Storage) Stored() int64 {
	switch {
	case s.computed != nil:
		return s.stored
	case s.Sequential():
		return s.member.Stored
	}
	return s.size
}

// Scope returns the scope that govern reads of s.
func (s *Storage) Scope() *scope.Scope { return s.scope }

// IsMemory reports whether s is ordinary memory.
func (s *Storage) IsMemory() bool { return s.file == nil && s.computed == nil }

// Memory returns the bytes of a storage that IsMemory.
func (s *Storage) Memory() []byte { return s.memory }

// Computed returns what computes s, or nil.
func (s *Storage) Computed() Computed { return s.computed }

// Sequential reports whether s can only be read from front to back.
func (s *Storage) Sequential() bool { return s.member.Method != Raw }

// Scattered reports whether s can be read in many small parts at little cost.
func (s *Storage) Scattered() bool {
	return s.IsMemory() || s.file != nil && s.file.local && !s.Sequential()
}

// Checksummed reports whether a read of all of s verifies it.
func (s *Storage) Checksummed() bool { return s.member.HasCRC || s.member.Method == Zlib }

// Shared reports whether s was given to several tensors, or to several owners.
func (s *Storage) Shared() bool { return atomic.LoadUint32(&s.shared) != 0 }

// Share notes that s has another owner, so that neither overwrites it.
func (s *Storage) Share() { atomic.StoreUint32(&s.shared, 1) }

// Replace makes s ordinary memory. Nothing may be reading s.
func (s *Storage) Replace(b []byte, sc *scope.Scope) {
	*s = Storage{size: int64(len(b)), memory: b, scope: sc, shared: s.shared}
}

// Govern puts later reads of s under c. Nothing may be reading s.
func (s *Storage) Govern(sc *scope.Scope) { s.scope = sc }

// Direct returns the bytes of s if they are in memory or mapped, and otherwise why not.
func (s *Storage) Direct() ([]byte, error) {
	switch {
	case s.IsMemory():
		return s.memory, nil
	case s.computed != nil:
		return nil, fault.Unsupported("its elements are computed when they are read")
	case s.Sequential():
		return nil, fault.Unsupported("it is compressed in the file")
	}
	start, err := s.start(s.file)
	if err != nil {
		return nil, err
	}
	mapped, err := s.file.mapped(start+s.base, s.size)
	if mapped == nil && err == nil && s.size > 0 {
		return nil, fault.Unsupported("it is in a file that is not mapped (see codec.Mmap)")
	}
	return mapped, err
}

// start returns the offset of the member's stored bytes.
func (s *Storage) start(r io.ReaderAt) (int64, error) {
	if s.member.Locate == nil {
		return s.member.Offset, nil
	}
	start, err := s.member.Locate(r, &s.member)
	if err == nil && start > s.member.End-s.member.Stored {
		err = fault.Damaged("the member's data overlaps what follows it")
	}
	return start, err
}

// Locate adds the file and the member of s to err.
func (s *Storage) Locate(err error) error {
	if err == nil || s.file == nil {
		return err
	}
	return fault.InFile(fault.AtKey(err, s.member.Name), s.file.name)
}
