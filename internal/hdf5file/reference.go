package hdf5file

import (
	"bytes"
	"errors"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/core/budget"
	"github.com/tensorio/tensorio/nested"
)

// The kinds of reference that are decoded. HDF5 1.12 added others.
const (
	objectReference = 0
	regionReference = 1
)

// reference is a value that refers to the object at an address, or to a region of it.
type reference struct {
	value   *nested.Object
	address int64
}

// reference returns one element of a reference type. Unless it is null, it is
// opaque until NameReferences finds its object: an address means nothing outside its file.
func (f *File) reference(kind int64, data []byte) (*nested.Object, error) {
	value := Inert("Reference")
	value.Opaque = len(bytes.Trim(data, "\x00")) > 0
	c := f.cursor("a reference", data)
	switch {
	case !value.Opaque:
	case kind == objectReference:
		f.references = append(f.references, reference{value, c.address()})
	case kind == regionReference:
		if err := f.readRegion(value, c); err != nil && !errors.Is(err, codec.ErrDamaged) {
			return nil, err
		}
	}
	return value, f.Reserve(budget.Tensor)
}

// readRegion follows the heap ID in c to a dataset's address and an encoded selection of its elements.
func (f *File) readRegion(value *nested.Object, c *cursor) error {
	region, err := f.heapObject(c.address(), c.uint32())
	if err != nil {
		return err
	}
	if err := f.Reserve(int64(len(region))); err != nil {
		return err
	}
	c = f.cursor("a region reference", region)
	address := c.address()
	if c.err != nil {
		return c.err
	}
	value.Args = nested.Tuple{bytes.Clone(c.rest)}
	f.references = append(f.references, reference{value, address})
	return nil
}

// HasReferences reports whether any value so far refers to an object.
func (f *File) HasReferences() bool { return len(f.references) > 0 }

// NameReferences puts the path of its object first in each reference so far, if the object has one.
func (f *File) NameReferences(pathOf func(*Object) (path string, ok bool, err error)) error {
	for _, r := range f.references {
		path, ok, err := pathOf(f.objects[r.address])
		if err != nil {
			return err
		}
		if ok {
			r.value.Args = append(nested.Tuple{path}, r.value.Args...)
			r.value.Opaque = false
		}
	}
	return nil
}
