package hdf5file

import (
	"cmp"

	"github.com/tensorio/tensorio/internal/core/budget"
)

// open returns a cursor on the body of m, wherever that is stored.
func (f *File) open(m message, what string) *cursor {
	if !m.shared {
		return f.cursor(what, m.body)
	}
	body, err := f.sharedBody(m)
	if err := cmp.Or(err, f.Reserve(budget.Item*int64(len(body)))); err != nil { // each user parses its own copy
		return f.failed(err)
	}
	return f.cursor(what, body)
}

func (f *File) sharedBody(m message) ([]byte, error) {
	const inHeap = 1
	c := f.cursor("a shared message", m.body)
	switch version, place := c.byte(), c.byte(); {
	case version == 1:
		c.skip(6 + f.lengthSize)
	case version == 3 && place == inHeap:
		return f.sharedInHeap(m.typ, c.rest)
	case version != 2 && version != 3:
		return nil, c.unknownVersion(version)
	}
	owner, err := f.Object(c.address())
	if err != nil {
		return nil, err
	}
	found := owner.first[m.typ]
	if found == nil || found.shared {
		return nil, c.damaged("refers to an object that lacks it")
	}
	return found.body, nil
}

// sharedIndex is an entry of the shared object header message table.
type sharedIndex struct {
	types int // a bit for each type of message
	heap  *fractalHeap
}

func (f *File) sharedInHeap(typ messageType, id []byte) ([]byte, error) {
	if f.shared == nil {
		if err := f.readSharedTable(); err != nil {
			return nil, err
		}
	}
	if typ == oldFillValueMessage {
		typ = fillValueMessage
	}
	for _, index := range f.shared {
		if index.types>>typ&1 != 0 {
			return index.heap.object(id)
		}
	}
	return nil, damaged("the file has no table for shared messages of type %d", typ)
}

func (f *File) readSharedTable() error {
	const what = "the table of shared messages"
	extension, err := f.Object(f.extension)
	if err != nil {
		return err
	}
	m := extension.first[sharedTableMessage]
	if m == nil {
		return damaged("the file lacks %s", what)
	}
	c := f.cursor(what, m.body)
	c.skip(1) // the version
	address, count := c.address(), c.byte()
	c = f.readChecked(what, "SMTB", address, int64(4+count*(14+2*f.offsetSize)))
	for range count {
		c.skip(2) // the version and the kind of index
		index := sharedIndex{types: c.uint16()}
		c.skip(10 + f.offsetSize) // the index, which only a writer needs
		if address := c.address(); address != undefined && c.err == nil {
			index.heap, err = f.readFractalHeap(address)
			if err != nil {
				return err
			}
			f.shared = append(f.shared, index)
		}
	}
	return c.err
}
