package hdf5file

import (
	"errors"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/engine/storage"
)

// Dataset is an array of elements. Call one of its methods that read, once.
type Dataset struct {
	Dataspace
	Type *Datatype

	object *Object
	path   string // for errors
}

// Dataset returns the dataset that o is, which has the given path in the tree.
func (o *Object) Dataset(path string) (*Dataset, error) {
	typ, space := o.find(datatypeMessage), o.find(dataspaceMessage)
	if typ == nil || space == nil {
		return nil, fault.Damaged("an object is neither a group nor a dataset")
	}
	t, s, err := o.file.parseTypeAndSpace(*typ, *space)
	return &Dataset{Dataspace: s, Type: t, object: o, path: path}, err
}

// IsTensor reports whether d has elements, and a tensor can hold them.
func (d *Dataset) IsTensor() bool { return !d.Null && !d.Type.indirect }

// Array returns the elements of a dataset that IsTensor, unread. If they are
// stored in a way that is not supported, that is the error of its reads.
func (d *Dataset) Array() (*array.Array, error) {
	a, err := d.stored()
	switch {
	case errors.Is(err, errors.ErrUnsupported):
		a, err = array.Unreadable(d.Type.DType, d.Type.layout(d.Shape).Shape, d.wrapErr(err))
	case err == nil && d.Type.padded && !a.Storage().IsMemory():
		a = a.Edited(d.Type.clearPadding)
	}
	return a, fault.AsDamaged(err)
}

// Unreadable returns an array with no shape and no dtype, for a path at which is what cannot be read.
func (f *File) Unreadable(path string, why error) *array.Array {
	return array.Deferred(func(*scope.Scope) (*array.Array, error) { return nil, fault.InFile(fault.AtKey(why, path), f.name) }).Resolve()
}

// Value reads a dataset that is no tensor. Its axes become lists.
func (d *Dataset) Value() (any, error) {
	if d.Null {
		return nil, nil
	}
	data, err := d.contents()
	if err != nil {
		return nil, err
	}
	return d.object.file.value(d.Type, d.Shape, data, asTensors)
}

// HoldsReferences reports whether the elements are references to objects.
func (d *Dataset) HoldsReferences() bool {
	return !d.Null && d.Type.class == referenceClass && d.Type.flags == 0
}

// References reads a dataset that HoldsReferences, and returns the addresses of the objects.
func (d *Dataset) References() ([]int64, error) {
	data, err := d.contents()
	if err != nil {
		return nil, err
	}
	f := d.object.file
	if d.Type.size < int64(f.offsetSize) {
		return nil, fault.Damaged("a reference has only %d bytes", d.Type.size)
	}
	addresses := make([]int64, int64(len(data))/d.Type.size)
	for i := range addresses {
		addresses[i] = f.cursor("a reference", data[int64(i)*d.Type.size:]).address()
	}
	return addresses, nil
}

// contents reads the elements as they are stored.
func (d *Dataset) contents() ([]byte, error) {
	if err := d.object.file.Reserve(byteCount(d.Type, d.Shape)); err != nil {
		return nil, err
	}
	a, err := d.stored()
	if err != nil {
		return nil, fault.AsDamaged(err)
	}
	return a.Bytes(d.Type.order)
}

func (d *Dataset) stored() (*array.Array, error) {
	o, f := d.object, d.object.file
	c, err := o.require(dataLayoutMessage, "a data layout message")
	if err != nil {
		return nil, err
	}
	l, err := parseDataLayout(c)
	if err != nil {
		return nil, err
	}
	whole := d.Type.layout(d.Shape)
	size, err := whole.Bytes()
	switch {
	case err != nil:
		return nil, err
	case d.Type.unsupported != nil:
		return nil, d.Type.unsupported
	case l.class == virtualLayout:
		return nil, fault.Unsupported("it is a virtual dataset, whose sources are not opened")
	case o.find(externalFilesMessage) != nil:
		return nil, fault.Unsupported("it has external storage: its data is in other files, which are not opened")
	case size == 0:
		return f.inMemory(d.Type, d.Shape, nil)
	case l.class == compactLayout && int64(len(l.data)) != size:
		return nil, d.wrongSize(int64(len(l.data)))
	case l.class == compactLayout:
		return f.inMemory(d.Type, d.Shape, l.data)
	case l.class == chunkedLayout || l.address == undefined:
		return d.chunked(l)
	case l.size != undefined && l.size < size:
		return nil, d.wrongSize(l.size)
	}
	if err := f.claim("the data of a dataset", l.address, size); err != nil {
		return nil, err
	}
	s, err := d.stretch(l.address, size)
	if err != nil {
		return nil, err
	}
	return array.New(s, whole)
}

func (d *Dataset) wrongSize(size int64) error {
	return fault.Damaged("a dataset of %s and the shape %v has %d bytes", d.Type.DType, d.Shape, size)
}

func (d *Dataset) stretch(address, size int64) (*storage.Storage, error) {
	f := d.object.file
	return f.input.Member(storage.Member{Name: d.path, Offset: f.base + address, Stored: size, Size: size})
}

func (d *Dataset) wrapErr(err error) error {
	return fault.InFile(fault.AtKey(err, d.path), d.object.file.name)
}

// IsOpaque reports whether the file does not say what the elements, of the given size, mean.
func (t *Datatype) IsOpaque(size int64) bool {
	return t.class == opaqueClass && t.size == size && t.DType.Kind() == dtype.Opaque
}
