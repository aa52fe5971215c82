package hdf5file

import "sort"

// fractalHeap holds the links or the attributes of an object that has many.
// All of them will be needed, so all its blocks are read at once.
type fractalHeap struct {
	file                   *File
	idSize                 int
	offsetSize, lengthSize int // in an ID
	checksummed            bool

	// The doubling table has rows of width blocks. Those of the first two rows
	// have startSize bytes, and those of each later row twice as many as before.
	width, startSize, maxDirectSize int64

	blocks []directBlock    // by offset
	huge   map[int64][]byte // by ID
}

type directBlock struct {
	offset int64 // in the heap
	bytes  []byte
}

func (f *File) readFractalHeap(address int64) (*fractalHeap, error) {
	const checksumsFlag = 0x02
	c := f.peek("a fractal heap", "FRHP\x00", address, 9)
	h := &fractalHeap{file: f, idSize: c.uint16(), huge: map[int64][]byte{}}
	if c.uint16() != 0 {
		return nil, unsupported("the group's links are in a compressed heap")
	}
	c = c.extend(int64(22 + 12*f.lengthSize + 3*f.offsetSize + checksumSize)).verify()
	h.checksummed = c.byte()&checksumsFlag != 0
	maxObjectSize := c.uint32()
	c.skip(f.lengthSize) // the next ID
	hugeTree := c.address()
	c.skip(9*f.lengthSize + f.offsetSize) // free space and statistics
	h.width = c.number(2)
	h.startSize = c.length()
	h.maxDirectSize = c.length()
	h.offsetSize = (c.uint16() + 7) / 8
	h.lengthSize = min((log2(h.maxDirectSize)+7)/8, bytesFor(maxObjectSize))
	c.skip(2) // the rows to start with
	root, rows := c.address(), c.uint16()
	var err error
	switch {
	case !isPowerOfTwo(h.width) || !isPowerOfTwo(h.startSize) || h.maxDirectSize < h.startSize || h.offsetSize > 8,
		log2(h.width)+log2(h.startSize)+rows > log2(maxNumber):
		return nil, c.damaged("has impossible sizes")
	case root == undefined:
	case rows == 0:
		err = h.readDirect(root, 0, h.startSize)
	default:
		err = h.readIndirect(root, 0, rows)
	}
	if err == nil && hugeTree != undefined {
		err = f.walkBTree2(hugeTree, hugeObjectRecords, h.readHuge)
	}
	return h, err
}

func (h *fractalHeap) readDirect(address, offset, size int64) error {
	c := h.file.read("a direct block of a fractal heap", "FHDB\x00", address, size)
	h.blocks = append(h.blocks, directBlock{offset, c.all})
	if h.checksummed {
		c.skip(h.file.offsetSize + h.offsetSize)
		field := c.take(checksumSize)
		stored := h.file.cursor("a checksum", field).uint32()
		clear(field) // the sum is of the whole block, with zeros in its own place
		c.compare(lookup3(c.all), uint32(stored))
	}
	return c.err
}

func (h *fractalHeap) readIndirect(address, offset int64, rows int) error {
	const signature = "FHIB\x00"
	f := h.file
	prefix := f.offsetSize + h.offsetSize
	size := int64(len(signature)+prefix) + int64(rows)*h.width*int64(f.offsetSize)
	c := f.readChecked("an indirect block of a fractal heap", signature, address, size)
	c.skip(prefix)
	err := c.err
	for row := range rows {
		blockSize := h.startSize << max(0, row-1)
		for i := int64(0); i < h.width && err == nil; i++ {
			switch child := c.address(); {
			case child == undefined:
			case blockSize <= h.maxDirectSize:
				err = h.readDirect(child, offset, blockSize)
			default:
				err = h.readIndirect(child, offset, max(0, row-log2(h.width)))
			}
			offset += blockSize
		}
	}
	return err
}

// readHuge reads an object that is too large for a block.
func (h *fractalHeap) readHuge(record *cursor) error {
	c := h.file.read("a huge object of a fractal heap", "", record.address(), record.length())
	h.huge[record.length()] = c.all
	return c.err
}

func (h *fractalHeap) object(id []byte) ([]byte, error) {
	const managed, huge, tiny = 0, 1, 2
	c := h.file.cursor("the ID of an object in a fractal heap", id)
	var object []byte
	switch first := c.byte(); first >> 4 {
	case managed:
		object = h.managed(c.number(h.offsetSize), c.number(h.lengthSize))
	case huge:
		object = h.huge[c.number(min(h.idSize-1, 8))]
	case tiny:
		object = c.take(int64(first&0x0f) + 1)
	}
	if object == nil || c.err != nil {
		return nil, c.damaged("leads to nothing")
	}
	return object, h.file.Reserve(int64(len(object)))
}

// managed returns nil unless one block has the bytes.
func (h *fractalHeap) managed(offset, size int64) []byte {
	after := sort.Search(len(h.blocks), func(i int) bool { return h.blocks[i].offset > offset })
	if after == 0 {
		return nil
	}
	block := h.blocks[after-1]
	if offset+size > block.offset+int64(len(block.bytes)) {
		return nil
	}
	return block.bytes[offset-block.offset:][:size]
}

// walkDense visits the B-tree of names, with its heap, that a link info or
// attribute info message gives. If info is nil, there is none.
func (f *File) walkDense(info *cursor, orderSize int, kind byte, visit func(heap *fractalHeap, record *cursor) error) error {
	const tracksOrder = 0x01
	if info == nil {
		return nil
	}
	info.skip(1) // the version
	if info.byte()&tracksOrder != 0 {
		info.skip(orderSize)
	}
	address, names := info.address(), info.address()
	if info.err != nil || address == undefined {
		return info.err
	}
	heap, err := f.readFractalHeap(address)
	if err != nil {
		return err
	}
	return f.walkBTree2(names, kind, func(record *cursor) error { return visit(heap, record) })
}
