// Package hdf5file reads the structures of an HDF5 file: the inside of package
// hdf5, and of MAT-files of version 7.3. Each source file is named after the
// structure that it parses, as the HDF5 File Format Specification names it.
//
// A file is a graph of addresses, which may have loops and overlaps. Two rules
// bound the work on it. No two structures share a byte, so together they are no
// larger than the file; see [File.claim]. What is built from them stays in
// proportion to the file; see [File.Reserve].
package hdf5file

import (
	"sync"
	"sync/atomic"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/saturate"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/storage"
)

// File is an HDF5 file. One goroutine parses it, and any may read its arrays.
type File struct {
	input *storage.File
	name  string // for errors
	scope *scope.Scope

	base, size             int64 // where address 0 is in the input, and the bytes from there on
	offsetSize, lengthSize int
	root, extension        int64 // the addresses of object headers

	objects     map[int64]*Object
	collections map[int64]collection
	shared      []sharedIndex
	references  []reference
	reserved    atomic.Int64

	mu      sync.Mutex // for what the chunk indexes, which are read later, also use
	claimed int64
	starts  map[int64]bool // of the structures that have been read
	pages   [16]page
}

// undefined is the address of what has not been written, and the length of what has no limit.
const undefined = -1

// Open reads the superblock of the file that is size bytes of input, from start on.
func Open(input *storage.File, name string, start, size int64) (*File, error) {
	at, err := FindSuperblock(input, start, size)
	if err != nil {
		return nil, err
	}
	f := &File{
		input: input, name: name, scope: input.Scope(), base: start + at, size: size - at,
		objects: map[int64]*Object{}, collections: map[int64]collection{}, starts: map[int64]bool{},
	}
	return f, f.readSuperblock()
}

// Root returns the root group.
func (f *File) Root() (*Object, error) {
	root, err := f.Object(f.root)
	if err == nil && !root.IsGroup() {
		err = fault.Damaged("the root object is no group")
	}
	return root, err
}

// check returns an error unless the file has n bytes at address.
func (f *File) check(what string, address, n int64) error {
	switch {
	case address < 0:
		return fault.Damaged("%s has no address", what)
	case n < 0 || n > f.size-address:
		return fault.Damaged("%s of %d bytes at address %d is outside the file, which ends at %d", what, n, address, f.size)
	}
	return nil
}

// claim records that n bytes at address belong to one structure, or are data.
func (f *File) claim(what string, address, n int64) error {
	if err := f.check(what, address, n); err != nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if n > f.size-f.claimed {
		return fault.Damaged("the parts of the file overlap: with %s at address %d they exceed its %d bytes", what, address, f.size)
	}
	f.claimed += n
	return nil
}

// minReserve is the memory that a file of any size may ask for.
const minReserve = 64 << 20

// Reserve accounts for memory that is about to be built from the file. Many
// values can refer to the same bytes, or to none.
func (f *File) Reserve(bytes int64) error {
	ratio := f.scope.Limits.ExpansionRatio
	most := max(min(minReserve, f.scope.Limits.ExpandedBytes), saturate.Mul(f.size, ratio))
	if bytes > most || f.reserved.Add(bytes) > most {
		return fault.Limit("ExpansionRatio", ratio, "making over %d bytes of values from a file of %d bytes", most, f.size)
	}
	return f.scope.Reserve(bytes)
}

// read returns a structure that has no signature. Each is read only once.
func (f *File) read(what string, address, n int64) (*cursor, error) {
	f.mu.Lock()
	again := f.starts[address]
	f.starts[address] = true
	f.mu.Unlock()
	if again && address != undefined && n > 0 {
		return nil, fault.Damaged("%s at address %d is reached twice: the file has a loop or an overlap", what, address)
	}
	if err := f.claim(what, address, n); err != nil {
		return nil, err
	}
	if err := f.scope.Limits.CheckHeader(n); err != nil {
		return nil, err
	}
	if err := f.scope.Reserve(n); err != nil {
		return nil, err
	}
	return f.peek(what, address, n)
}

// readSigned is read for a structure that starts with a signature, which it steps over.
func (f *File) readSigned(what, signature string, address, n int64) (*cursor, error) {
	c, err := f.read(what, address, n)
	if err != nil {
		return nil, err
	}
	return c, c.expect(signature)
}

// readChecked is readSigned for a structure of n bytes and then their checksum.
func (f *File) readChecked(what, signature string, address, n int64) (*cursor, error) {
	c, err := f.readSigned(what, signature, address, saturate.Add(n, checksumSize))
	if err != nil {
		return nil, err
	}
	return c, c.verify()
}

// peek returns the start of a structure, from which its size follows.
func (f *File) peek(what string, address, n int64) (*cursor, error) {
	if err := f.check(what, address, n); err != nil {
		return nil, err
	}
	c := f.cursor(what, make([]byte, n))
	c.offset = f.base + address
	return c, f.fill(c.all, address)
}

// page is part of the file. Structures are small and often neighbours, so one read serves many.
type page struct {
	number int64
	bytes  []byte
}

func (f *File) fill(b []byte, address int64) error {
	pageSize := int64(4 << 10)
	if !f.input.Local() {
		pageSize = 64 << 10
	}
	if int64(len(b)) > pageSize {
		return f.input.Fill(b, f.base+address)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for len(b) > 0 {
		number := address / pageSize
		p := &f.pages[number%int64(len(f.pages))]
		if p.bytes == nil || p.number != number {
			bytes := append(p.bytes[:0], make([]byte, min(pageSize, f.size-number*pageSize))...)
			p.bytes = nil
			if err := f.input.Fill(bytes, f.base+number*pageSize); err != nil {
				return err
			}
			*p = page{number, bytes}
		}
		n := copy(b, p.bytes[address%pageSize:])
		b = b[n:]
		address += int64(n)
	}
	return f.scope.Canceled()
}
