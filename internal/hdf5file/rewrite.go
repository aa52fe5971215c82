package hdf5file

import (
	"bytes"
	"cmp"
	"slices"
)

// This file has what a writer needs to know of the files that are read.

// Checksum returns the checksum of a structure, which is also the hash of a name.
func Checksum(data []byte) uint32 { return lookup3(data) }

// HasUserBlock reports whether other bytes come before the superblock, as in a MAT-file.
func (f *File) HasUserBlock() bool { return f.base > 0 }

// FixedString reports whether t is a string of fixed length and, if so, whether a zero ends it and whether it is UTF-8.
func (t *Datatype) FixedString() (terminated, unicode, ok bool) {
	return t.flags&0x0f == 0, t.flags>>4&0x0f == 1, t.element().class == stringClass
}

// Loss returns what the tree does not keep of elements of this type, or "".
func (t *Datatype) Loss() (loss string) {
	t = t.element()
	switch {
	case t.labelled:
		return "the names of an enumeration, or the tag of an opaque type"
	case t.class == referenceClass:
		return "its references"
	case t.class == compoundClass && t.indirect, t.class == variableLengthClass && t.base.indirect:
		return "a type that has references or variable-length items inside it"
	case t.class == variableLengthClass && len(t.base.axes) > 0:
		return "a variable-length type of arrays"
	case t.class == variableLengthClass:
		return t.base.Loss()
	}
	for _, m := range t.members {
		if loss = cmp.Or(loss, m.typ.Loss()); loss == "" && m.typ.element().IsBitField() {
			loss = "its bit fields"
		}
	}
	return loss
}

// Loss returns what the tree does not keep of d, apart from its chunks and filters, or "".
func (d *Dataset) Loss() string {
	layout, _ := parseDataLayout(d.object.require(dataLayoutMessage, "a data layout message")) // a read reports the errors
	fill, _ := d.fillValue()
	switch {
	case layout.class == virtualLayout:
		return "the sources of a virtual dataset"
	case !slices.EqualFunc(d.maxShape, d.Shape, func(most int64, n int) bool { return most == int64(n) }):
		return "the maximum shape of a dataset that can grow"
	case len(bytes.Trim(fill, "\x00")) > 0:
		return "the fill value of a dataset"
	}
	return d.Type.Loss()
}
