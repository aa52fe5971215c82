package hdf5write

import (
	"cmp"
	"slices"

	"github.com/tensorio/tensorio/internal/hdf5file"
)

// entry is a link or an attribute.
type entry struct {
	name    string
	message []byte
}

// fitHeader reports whether entries go in their object's header, where HDF5 searches them in turn.
// Otherwise they are dense: in a fractal heap, with B-trees as indexes.
func fitHeader(entries []entry) bool {
	const most = 64
	return len(entries) <= most && !slices.ContainsFunc(entries, func(e entry) bool { return len(e.message) > maxMessage })
}

// denseLinks writes links, and appends the addresses of their heap and indexes to info.
func (w *writer) denseLinks(info []byte, links []entry) []byte {
	const idSize = 7
	heap, hashed := w.fractalHeap(links, idSize), byHash(links)
	names := w.btree2(linkNameRecords, len(links), func(b []byte, i int) []byte {
		return heapID(put(b, 4, hashed[i].hash), hashed[i].number, idSize)
	})
	order := w.btree2(linkOrderRecords, len(links), func(b []byte, i int) []byte { return heapID(put(b, 8, i), i, idSize) })
	return put(info, 8, heap, names, order)
}

// denseAttributes is denseLinks for attributes.
func (w *writer) denseAttributes(info []byte, attributes []entry) []byte {
	const idSize = 8
	heap, hashed := w.fractalHeap(attributes, idSize), byHash(attributes)
	names := w.btree2(attributeNameRecords, len(attributes), func(b []byte, i int) []byte {
		b = append(heapID(b, hashed[i].number, idSize), 0)
		return put(b, 4, int64(hashed[i].number), hashed[i].hash)
	})
	return put(info, 8, heap, names)
}

type hashedName struct {
	hash   int64
	number int
}

// byHash returns the order of an index of names.
func byHash(entries []entry) []hashedName {
	hashed := make([]hashedName, len(entries))
	for i, e := range entries {
		hashed[i] = hashedName{int64(hdf5file.Checksum([]byte(e.name))), i}
	}
	slices.SortFunc(hashed, func(a, b hashedName) int {
		return cmp.Or(cmp.Compare(a.hash, b.hash), cmp.Compare(entries[a.number].name, entries[b.number].name))
	})
	return hashed
}

func heapID(b []byte, number, size int) []byte {
	const huge = 0x10
	return put(append(b, huge), size-1, number+1)
}

// fractalHeap stores every message as a "huge" object. Those may have any size,
// and need neither blocks nor a record of free space. HDF5 adds its own in blocks.
func (w *writer) fractalHeap(entries []entry, idSize int) int64 {
	const checksummed, maxManaged, width, startBlock, maxBlock = 0x02, 4 << 10, 4, 1 << 10, 64 << 10
	start := w.offset
	addresses := make([]int64, len(entries))
	for i, e := range entries {
		addresses[i] = w.write(e.message)
	}
	size, count := w.offset-start, int64(len(entries))
	objects := w.btree2(hugeObjectRecords, len(entries), func(b []byte, i int) []byte {
		return put(b, 8, addresses[i], int64(len(entries[i].message)), int64(i+1))
	})
	b := put([]byte("FRHP\x00"), 2, idSize, 0)
	b = put(append(b, checksummed), 4, maxManaged)
	b = put(b, 8, count, objects)           // the last ID so far
	b = put(b, 8, 0, undefined, 0, 0, 0, 0) // no free space and no blocks
	b = put(b, 8, size, count, 0, 0)        // huge objects, and tiny ones
	b = put(put(b, 2, width), 8, startBlock, maxBlock)
	b = put(b, 2, 8*(idSize-3), 1) // the bits of an offset, and the rows to start with
	return w.write(sealed(put(put(b, 8, undefined), 2, 0)))
}
