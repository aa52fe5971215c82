package hdf5file

import (
	"errors"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/tensor"
)

// Dataset is an array of elements. Read it only once: with Tensor, Value, Entry or References.
type Dataset struct {
	Dataspace
	Type *Datatype

	file   *File
	object *Object
	path   string // for errors

	mappings []mapping // of a virtual dataset, once it has its tensor
}

// Dataset returns the dataset that o is, which has the given path in the tree.
func (o *Object) Dataset(path string) (*Dataset, error) {
	typ, space := o.first[datatypeMessage], o.first[dataspaceMessage]
	if typ == nil || space == nil {
		return nil, damaged("an object is neither a group nor a dataset")
	}
	t, s, err := o.file.parseTypeAndSpace(*typ, *space)
	return &Dataset{Dataspace: s, Type: t, file: o.file, object: o, path: path}, err
}

// IsTensor reports whether d has elements, and a tensor can hold them.
func (d *Dataset) IsTensor() bool { return !d.Null && !d.Type.indirect }

// Tensor returns the elements of a dataset that IsTensor, unread. If they are
// stored in a way that is not supported, that is the error of its reads.
func (d *Dataset) Tensor() (*tensor.Tensor, error) {
	t, err := d.elements()
	if errors.Is(err, errors.ErrUnsupported) {
		t, err = d.file.src.Unreadable(d.Type.DType, d.Type.withAxes(d.Shape), codec.AtKey(err, d.path))
	}
	return t, asDamaged(err)
}

// Unreadable returns a tensor with no shape and no dtype, whose every use fails with why.
func (f *File) Unreadable(path string, why error) *tensor.Tensor {
	t, _ := f.src.Unreadable("", nil, codec.AtKey(why, path)) // only a dtype or a shape can be refused
	return t
}

// Value reads a dataset that is not a tensor. Its axes become lists.
func (d *Dataset) Value() (any, error) {
	if d.Null {
		return nil, nil
	}
	data, err := d.contents()
	if err != nil {
		return nil, err
	}
	return d.file.value(d.Type, d.Shape, data, asTensors)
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
	f := d.file
	if d.Type.size < int64(f.offsetSize) {
		return nil, damaged("a reference has only %d bytes", d.Type.size)
	}
	addresses := make([]int64, int64(len(data))/d.Type.size)
	for i := range addresses {
		addresses[i] = f.cursor("a reference", data[int64(i)*d.Type.size:]).address()
	}
	return addresses, nil
}

// contents reads the elements as they are stored.
func (d *Dataset) contents() ([]byte, error) {
	stored, err := d.elements()
	if err != nil {
		return nil, asDamaged(err)
	}
	return d.read(stored)
}

func (d *Dataset) read(stored *tensor.Tensor) ([]byte, error) {
	if err := d.file.Reserve(d.Type.bytesOf(d.Shape)); err != nil {
		return nil, err
	}
	return tensor.Bytes(stored)
}

func (d *Dataset) elements() (*tensor.Tensor, error) {
	o, f := d.object, d.file
	l, err := parseDataLayout(o.require(dataLayoutMessage, "a data layout message"))
	size := d.Type.bytesOf(d.Shape)
	switch {
	case err != nil:
		return nil, err
	case d.Type.unsupported != nil:
		return nil, d.Type.unsupported
	case l.class == virtualLayout:
		return d.virtual(l)
	case o.first[externalFilesMessage] != nil:
		return nil, unsupported("it has external storage: its data is in other files, which are not opened")
	case size == 0:
		return f.inMemory(d.Type, d.Shape, nil)
	case l.class == compactLayout && l.size != size, l.class == contiguousLayout && l.address != undefined && l.size != undefined && l.size < size:
		return nil, damaged("a dataset of %s and the shape %v has %d bytes", d.Type.DType, d.Shape, l.size)
	case l.class == compactLayout:
		return f.inMemory(d.Type, d.Shape, l.data)
	case l.class == chunkedLayout || l.address == undefined:
		return d.Type.tidied(d.chunked(l))
	}
	if err := f.claim("the data of a dataset", l.address, size); err != nil {
		return nil, err
	}
	return d.Type.tidied(f.src.TensorAt(codec.Layout{
		DType: d.Type.DType, Shape: d.Type.withAxes(d.Shape), Offset: f.base + l.address, BigEndian: d.Type.bigEndian, Name: d.path,
	}))
}
