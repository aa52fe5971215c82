package onnx

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"path"
	"strconv"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/tensor"
)

// externalData says where a tensor is in another file. The numbers are decimal, or empty.
type externalData struct{ location, offset, length string }

func (e *externalData) set(key, value string) {
	switch key {
	case "location":
		e.location = value
	case "offset":
		e.offset = value
	case "length":
		e.length = value
	}
}

type externalFile struct {
	src     *codec.Source
	size    int64
	claimed int64 // by tensors, which may overlap
	absent  error // why it is out of reach, which fails only the reads of its tensors
}

// externalTensor returns, unread, the tensor of size bytes that at points to.
func (d *decoder) externalTensor(at externalData, l codec.Layout, size int64) *tensor.Tensor {
	offset, offsetErr := strconv.ParseUint(cmp.Or(at.offset, "0"), 10, 63)
	length, lengthErr := strconv.ParseUint(cmp.Or(at.length, "0"), 10, 63)
	switch {
	case at.location == "":
		d.damaged("the external data has no location")
	case offsetErr != nil || lengthErr != nil:
		d.damaged("the external data's offset %.40q or length %.40q is not a count of bytes", at.offset, at.length)
	case length != 0 && int64(length) != size:
		d.damaged("%s of shape %v needs %d bytes, but its external data has %d", l.DType, l.Shape, size, length)
	case size == 0: // there is nothing to read, so its file is not opened
		return d.made(d.src.TensorAt(l))
	default:
		l.Offset = int64(offset)
		return d.made(d.tensorIn(at.location, l, size))
	}
	return nil
}

func (d *decoder) tensorIn(location string, l codec.Layout, size int64) (*tensor.Tensor, error) {
	file, err := d.open(location)
	if err != nil {
		return nil, err
	}
	if file.absent != nil {
		return d.src.Unreadable(l.DType, l.Shape, codec.AtKey(file.absent, l.Name))
	}
	if size > file.size-l.Offset {
		return nil, codec.Errorf(codec.ErrTruncated, "truncated: %d bytes are needed at byte %d of %.200q, which has only %d",
			size, l.Offset, location, file.size)
	}
	// Tied weights share bytes, but a load would give each of a million tensors its own copy.
	file.claimed += min(size, math.MaxInt64-file.claimed)
	if limits := d.src.Limits(); file.claimed > limits.ExpandedBytes && file.claimed/limits.ExpansionRatio > file.size {
		return nil, codec.Errorf(codec.ErrLimit, "tensors overlap to make %d bytes of the %d in %.200q; raise %w",
			file.claimed, file.size, location, codec.Cure("codec.Limits.ExpandedBytes"))
	}
	return file.src.TensorAt(l)
}

func (d *decoder) open(location string) (*externalFile, error) {
	key := path.Clean(location)
	if file := d.external[key]; file != nil {
		return file, nil
	}
	src, err := d.src.Sibling(location)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) { // an object store may refuse a missing file
		d.external[key] = &externalFile{absent: fmt.Errorf("its external data cannot be opened: %w", err)}
		return d.external[key], nil
	}
	if err != nil {
		return nil, err
	}
	section, err := src.Section()
	if err != nil {
		return nil, err
	}
	d.external[key] = &externalFile{src: src, size: section.Size()}
	return d.external[key], nil
}
