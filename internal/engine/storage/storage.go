// Package storage gives access to the bytes behind tensors, whatever backs
// them. It knows nothing of element types.
package storage

import (
	"sync/atomic"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/scope"
)

// Storage is a sequence of bytes that tensors view. Tensors share memory if
// they have the same *Storage. Its backing may be replaced, but only by one with the same bytes.
type Storage struct {
	backing Backing
	size    int64
	scope   *scope.Scope
	shared  atomic.Bool
}

// New returns the size bytes of a backing. Reads are governed by sc.
func New(b Backing, size int64, sc *scope.Scope) *Storage {
	return &Storage{backing: b, size: size, scope: sc}
}

// InMemory wraps b.
func InMemory(b []byte, sc *scope.Scope) *Storage { return New(memory(b), int64(len(b)), sc) }

// Size returns the number of bytes.
func (s *Storage) Size() int64 { return s.size }

// Scope returns the scope that governs reads of s.
func (s *Storage) Scope() *scope.Scope { return s.scope }

// Backing returns where the bytes come from.
func (s *Storage) Backing() Backing { return s.backing }

// Traits returns the backing's traits.
func (s *Storage) Traits() Traits { return s.backing.Traits() }

// Stored returns the size of s before decoding.
func (s *Storage) Stored() int64 { return s.backing.Traits().Stored }

// Access returns the way in which s is best read.
func (s *Storage) Access() Access { return s.backing.Traits().Access }

// Checksummed reports whether a read of all of s verifies it.
func (s *Storage) Checksummed() bool { return s.backing.Traits().Checksummed }

// IsMemory reports whether s is ordinary memory.
func (s *Storage) IsMemory() bool {
	_, ok := s.backing.(memory)
	return ok
}

// IsMapped reports whether s is uncompressed bytes of a mapped file.
func (s *Storage) IsMapped() bool {
	b, ok := s.backing.(*stretch)
	if !ok || b.member.Method != Raw {
		return false
	}
	b.file.mu.RLock()
	defer b.file.mu.RUnlock()
	return b.file.mapping != nil
}

// IsComputed reports whether s is neither memory nor a member of a file.
func (s *Storage) IsComputed() bool {
	_, inFile := s.backing.(*stretch)
	return !inFile && !s.IsMemory()
}

// Memory returns the bytes of a storage that IsMemory.
func (s *Storage) Memory() []byte {
	b, _ := s.backing.(memory)
	return b
}

// Shared reports whether s was given to several tensors, or to several owners.
func (s *Storage) Shared() bool { return s.shared.Load() }

// Share notes that s has another owner, so that neither overwrites it.
func (s *Storage) Share() { s.shared.Store(true) }

// MoveTo makes s take its bytes from other, which must hold the same ones in the
// same order. Nothing may be reading s.
func (s *Storage) MoveTo(other *Storage) { s.backing = other.backing }

// MoveToMemory is MoveTo for a copy of the bytes.
func (s *Storage) MoveToMemory(b []byte) { s.backing = memory(b) }

// Section returns n bytes of a storage in a file or in memory. Reading all of
// a section verifies its whole member, so it suits the data after a header.
func (s *Storage) Section(offset, n int64) (*Storage, error) {
	if offset < 0 || n < 0 || n > s.size-offset {
		return nil, s.WrapErr(fault.Truncated("%d bytes of data are needed, but only %d are left", n, max(0, s.size-offset)))
	}
	switch b := s.backing.(type) {
	case memory:
		return InMemory(b[offset:offset+n], s.scope), nil // mem.MarkView uses the capacity
	case *stretch:
		return New(&stretch{file: b.file, member: b.member, base: b.base + offset, size: n}, n, s.scope), nil
	}
	return nil, fault.Unsupported("cannot take a section of data that is computed when it is read")
}

// Direct returns the bytes of s if they are in memory or mapped, and otherwise why not.
func (s *Storage) Direct() ([]byte, error) {
	switch b := s.backing.(type) {
	case memory:
		return b, nil
	case *stretch:
		b.noteRead(s.scope)
		return b.mapped()
	}
	return nil, fault.Unsupported("its elements are computed when they are read")
}

// WrapErr adds the file and the member of s to err, if its backing knows them.
func (s *Storage) WrapErr(err error) error {
	if named, ok := s.backing.(interface{ WrapErr(error) error }); ok && err != nil {
		return named.WrapErr(err)
	}
	return err
}
