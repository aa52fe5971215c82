package hdf5file

import (
	"strings"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/engine/storage"
)

// Signature starts the superblock.
const Signature = "\x89HDF\r\n\x1a\n"

// MinUserBlock is the smallest size of the bytes that may come before the
// superblock. The other sizes are the powers of two above it.
const MinUserBlock = 512

// FindSuperblock returns the size of the user block of the file that is size bytes of input, from start on.
func FindSuperblock(input *storage.File, start, size int64) (int64, error) {
	for at := int64(0); at < min(size, maxNumber); at = max(2*at, MinUserBlock) {
		found := make([]byte, min(int64(len(Signature)), size-at))
		if err := input.Fill(found, start+at); err != nil {
			return 0, err
		}
		if string(found) == Signature {
			return at, nil
		}
		if strings.HasPrefix(Signature, string(found)) {
			return 0, fault.Truncated("the file ends in HDF5's signature")
		}
	}
	return 0, fault.Damaged("this is not an HDF5 file: it lacks the signature %q", Signature)
}

func (f *File) readSuperblock() error {
	const maxSize = 128
	c, err := f.peek("the superblock", 0, min(maxSize, f.size))
	if err != nil {
		return err
	}
	c.skip(len(Signature))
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
		if size != 2 && size != 4 && size != 8 && !c.short {
			return fault.Unsupported("the file has addresses or lengths of %d bytes", size)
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
	if c.short {
		return fault.Truncated("the file ends in its superblock")
	}
	if version >= 2 {
		if err := c.compare(lookup3(summed), stored); err != nil {
			return err
		}
	}
	// The stored base is out of date if a user block was added later. The end counts from the same place.
	if end-base > f.size {
		return fault.Truncated("the superblock says that the file has %d bytes, but it has only %d", end-base, f.size)
	}
	return nil
}
