package storage

import "github.com/tensorio/tensorio/internal/core/scope"

// Backing is where the bytes of a storage come from: memory, a range of a
// file, a stream, or a computation on other storages. One that knows its file
// also has a WrapErr method; see [Storage.WrapErr].
type Backing interface {
	Traits() Traits
	// Open starts a read.
	Open(Request) (Pass, error)
}

// Traits is what the scheduler needs to know to plan a read.
type Traits struct {
	Access      Access
	Stored      int64 // the size before decoding, for the limit on expansion
	Checksummed bool  // Finish verifies a pass that read every byte
	Remote      bool  // reads should be large and concurrent, as for a network or direct disk I/O
	Held        int64 // the memory that a pass keeps until Release; Open may need three times as much
	Unit        int64 // if not 0, a read of part of such a run of bytes costs as much as all of it
	Tile        int64 // if not 0, fills of this size are the cheapest, and use all cores

	// Narrowest is set by a backing with remote inputs: the scope of the one that allows the fewest requests.
	Narrowest *scope.Scope
}

// Access is the way in which a backing is best read.
type Access uint8

// The kinds of access.
const (
	Bulk       Access = iota // in any order, but each piece has a cost, such as a round trip
	Scattered                // in many small pieces, at little cost
	Sequential               // only from front to back, by one goroutine
)

// Pass is one read of a backing, in any number of pieces. Release must end it.
type Pass interface {
	// Fill reads all of b from offset. Unless the access is Sequential, it is
	// called in any order and from many goroutines.
	Fill(b []byte, offset int64) error
	// Finish verifies what was read, after the last Fill.
	Finish() error
	// Release frees the pass's buffers.
	Release()
}

// Holder is a Pass whose bytes are all in memory, already verified, until Release.
type Holder interface{ Bytes() []byte }

// Mapped is the Pass of a storage that IsMapped. If the file has shrunk, a read of the bytes gives an error.
type Mapped interface{ WithMapping(use func([]byte)) error }

// memory is a backing, and its own pass.
type memory []byte

func (m memory) Traits() Traits { return Traits{Access: Scattered, Stored: int64(len(m))} }

func (m memory) Open(Request) (Pass, error) { return m, nil }

func (m memory) Bytes() []byte { return m }

func (m memory) Fill(b []byte, offset int64) error {
	copy(b, m[offset:])
	return nil
}

func (memory) Finish() error { return nil }

func (memory) Release() {}
