package hdf5file

import (
	"io"
	"strings"
)

// Signature starts the superblock.
const Signature = "\x89HDF\r\n\x1a\n"

// MinUserBlock is the smallest size of the bytes that may come before the
// superblock. The other sizes are the powers of two above it.
const MinUserBlock = 512

// FindSuperblock returns the size of the user block, which comes before the superblock.
func FindSuperblock(input *io.SectionReader) (int64, error) {
	size := input.Size()
	for at := int64(0); at < min(size, maxNumber); at = max(2*at, MinUserBlock) {
		found := make([]byte, min(int64(len(Signature)), size-at))
		if _, err := input.ReadAt(found, at); err != nil {
			return 0, err
		}
		if string(found) == Signature {
			return at, nil
		}
		if strings.HasPrefix(Signature, string(found)) {
			return 0, truncated("the file ends in HDF5's signature")
		}
	}
	return 0, damaged("this is not an HDF5 file: it lacks the signature %q", Signature)
}

func (f *File) readSuperblock() error {
	const maxSize = 128
	c := f.peek("the superblock", Signature, 0, min(maxSize, f.size))
	if c.err != nil {
		return c.err
	}
	version := c.byte()
	if version > 3 {
		return c.unknownVersion(version)
	}
	if version < 2 {
		c.skip(4) // the versions of other structures
	}
	f.offsetSize = c.byte()
	f.lengthSize = c.byte()
	c.skip([]int{9, 13, 1, 1}[version]) // the sizes of B-tree nodes, and flags
	for _, size := range []int{f.offsetSize, f.lengthSize} {
		if size != 2 && size != 4 && size != 8 && c.err == nil {
			return unsupported("the file has addresses or lengths of %d bytes", size)
		}
	}
	base := c.address()
	f.extension = c.address()
	end := c.address()
	if version < 2 {
		f.extension = undefined
		c.skip(f.offsetSize + f.lengthSize) // the driver's block, and the root's name
	}
	f.root = c.address()
	summed := c.all[:len(c.all)-len(c.rest)]
	stored := uint32(c.uint32())
	if c.err != nil {
		return truncated("the file ends in its superblock")
	}
	if version >= 2 {
		c.compare(lookup3(summed), stored)
	}
	// The stored base is out of date if a user block was added later. The end counts from the same place.
	if c.err == nil && end-base > f.size {
		return truncated("the superblock says that the file has %d bytes, but it has only %d", end-base, f.size)
	}
	return c.err
}
