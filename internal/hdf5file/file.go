// Package hdf5file reads the structures of an HDF5 file: the inside of package
// hdf5, and of MAT-files of version 7.3. Each source file is named after the
// structure that it parses, as the HDF5 File Format Specification names it.
// It uses only the public API and the table of costs, and its tensors are untracked; see codec.Source.Track.
//
// A file is a graph of addresses, which may have loops and overlaps. Two rules
// bound the work on it. No two structures share a byte, so together they are no
// larger than the file; see [File.claim]. What is built from them stays in
// proportion to the file; see [File.Reserve].
package hdf5file

import (
	"cmp"
	"io"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/core/budget"
)

// File is an HDF5 file. One goroutine parses it, and any may read its tensors.
type File struct {
	src    *codec.Source
	input  *io.SectionReader
	budget codec.Budget

	base, size             int64 // where address 0 is in the input, and the bytes from there on
	offsetSize, lengthSize int
	root, extension        int64 // the addresses of object headers

	objects     map[int64]*Object
	collections map[int64]collection
	shared      []sharedIndex
	references  []reference
	sources     *sourceSet
	reserved    *atomic.Int64
	readEarly   int64 // see readAtOnce
	readsMuch   bool  // so a request to a server should be large
	pathBytes   int64 // of all results of JoinPath

	mu      sync.Mutex // chunk indexes are read later, and concurrently
	claimed int64
	starts  map[int64]bool // the addresses of the structures that have been read
	pages   [16]page
}

// undefined is the address of what has not been written, and the length of what has no limit.
const undefined = -1

// Open reads the superblock.
func Open(src *codec.Source) (*File, error) {
	input, err := src.Section()
	if err != nil {
		return nil, err
	}
	base, err := FindSuperblock(input)
	if err != nil {
		return nil, err
	}
	f := &File{
		src: src.Untracked(), input: input, budget: src.Budget(), reserved: new(atomic.Int64), base: base, size: input.Size() - base,
		objects: map[int64]*Object{}, collections: map[int64]collection{}, starts: map[int64]bool{},
		sources: &sourceSet{files: map[string]*File{}, datasets: map[*Object]*source{}},
	}
	return f, f.readSuperblock()
}

// Release drops what only the parsing needs. The file's tensors can still be read.
func (f *File) Release() { f.objects, f.collections, f.shared, f.references = nil, nil, nil, nil }

// Root returns the root group.
func (f *File) Root() (*Object, error) {
	root, err := f.Object(f.root)
	if err == nil && !root.IsGroup() {
		err = damaged("the root object is not a group")
	}
	return root, err
}

// check returns an error unless the file has n bytes at address.
func (f *File) check(what string, address, n int64) error {
	switch {
	case address < 0:
		return damaged("%s has no address", what)
	case n < 0 || n > f.size-address:
		return damaged("%s of %d bytes at address %d is outside the file, which ends at %d", what, n, address, f.size)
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
		return damaged("the parts of the file overlap: with %s at address %d they exceed its %d bytes", what, address, f.size)
	}
	f.claimed += n
	return nil
}

// Reserve counts memory that is about to be built from the file. That needs a
// bound of its own, since many values can refer to the same bytes, or to none.
func (f *File) Reserve(bytes int64) error {
	if err := f.countBuilt(bytes); err != nil {
		return err
	}
	return f.budget.Reserve(bytes)
}

// countBuilt is Reserve for bytes that the budget counts elsewhere.
func (f *File) countBuilt(bytes int64) error {
	const alwaysAllowed = 64 << 20
	limits := f.src.Limits()
	most := max(min(alwaysAllowed, limits.ExpandedBytes), times(f.size, limits.ExpansionRatio))
	if bytes > most || f.reserved.Add(bytes) > most {
		return codec.Errorf(codec.ErrLimit, "making over %d bytes of values from a file of %d bytes exceeds the limit of %d; "+
			"to allow it, raise %w", most, f.size, limits.ExpansionRatio, codec.Cure("codec.Limits.ExpansionRatio"))
	}
	return nil
}

// JoinPath makes a dotted path. Together, such paths must stay in proportion to the file.
func (f *File) JoinPath(names ...string) (string, error) {
	size := int64(budget.Value) // for the entry that holds it
	for _, name := range names {
		size += int64(len(name)) + 1
	}
	f.pathBytes += size
	if err := cmp.Or(f.budget.CheckCopies(f.pathBytes, f.size), f.Reserve(size)); err != nil {
		return "", err
	}
	return strings.Join(names, "."), nil
}

// read returns a structure of n bytes, after its signature, which may be empty. Each is read only once.
func (f *File) read(what, signature string, address, n int64) *cursor {
	f.mu.Lock()
	again := f.starts[address]
	f.starts[address] = true
	f.mu.Unlock()
	if again && address != undefined && n > 0 {
		return f.failed(damaged("%s at address %d is reached twice: the file has a loop or an overlap", what, address))
	}
	if err := f.claim(what, address, n); err != nil {
		return f.failed(err)
	}
	if err := cmp.Or(f.budget.CheckHeader(n), f.budget.Reserve(n)); err != nil {
		return f.failed(err)
	}
	return f.peek(what, signature, address, n)
}

// readChecked is read for a structure of n bytes and then their checksum.
func (f *File) readChecked(what, signature string, address, n int64) *cursor {
	return f.read(what, signature, address, plus(n, checksumSize)).verify()
}

// peek is read for the start of a structure that gives its own size; see [cursor.extend].
func (f *File) peek(what, signature string, address, n int64) *cursor {
	if err := f.check(what, address, n); err != nil {
		return f.failed(err)
	}
	c := f.cursor(what, make([]byte, n))
	c.offset = f.base + address
	if err := f.fill(c.all, address); err != nil {
		return f.failed(err)
	}
	c.expect(signature)
	return c
}

// page is a cached part of the file. Structures are small and often neighbours, so one read serves many.
type page struct {
	number int64
	bytes  []byte
}

func (f *File) fill(b []byte, address int64) error {
	pageSize := int64(4 << 10)
	switch {
	case f.src.IsLocal():
	case f.readsMuch:
		pageSize = 1 << 20
	default:
		pageSize = 64 << 10
	}
	if int64(len(b)) > pageSize {
		_, err := f.input.ReadAt(b, f.base+address)
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for len(b) > 0 {
		number := address / pageSize
		p := &f.pages[number%int64(len(f.pages))]
		if p.bytes == nil || p.number != number {
			bytes := append(p.bytes[:0], make([]byte, min(pageSize, f.size-number*pageSize))...)
			p.bytes = nil
			if _, err := f.input.ReadAt(bytes, f.base+number*pageSize); err != nil {
				return err
			}
			*p = page{number, bytes}
		}
		n := copy(b, p.bytes[address%pageSize:])
		b = b[n:]
		address += int64(n)
	}
	return f.src.Context().Err()
}
