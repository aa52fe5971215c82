package hdf5file

import (
	"maps"
	"slices"

	"github.com/tensorio/tensorio/internal/core/budget"
)

// readAtOnce is about the most memory that the variable-length datasets of a file take when it is opened.
const readAtOnce = 4 << 20

// Entry is Value for the entry of a dict. A large dataset is read only when it is asked for; see codec.Source.Later.
func (d *Dataset) Entry() (any, error) {
	f, t := d.file, d.Type
	if d.Null || t.has(referenceClass) { // references are named while the file is parsed
		return d.Value()
	}
	stored, err := d.elements()
	if err != nil {
		return nil, asDamaged(err)
	}
	size := plus(t.bytesOf(d.Shape), times(stored.Len(), budget.Value+budget.Entry*int64(len(t.members))))
	if size <= readAtOnce-f.readEarly {
		data, err := d.read(stored)
		if err != nil {
			return nil, err
		}
		f.eachItem(t, data, func(bytes, _ int64) { size = plus(size, bytes) })
		if size <= readAtOnce-f.readEarly {
			f.readEarly += size
			return f.value(t, d.Shape, data, asTensors)
		}
	}
	return f.src.Later(d.path, t.givesTensors(asTensors), func() (any, error) {
		heap := f.forHeap()
		data, err := d.read(stored)
		if err == nil {
			err = heap.readHeapOf(t, data)
		}
		if err != nil {
			return nil, err
		}
		return heap.value(t, d.Shape, data, asTensors)
	})
}

// forHeap returns a second parser of f's global heap, which is dropped with all that it has read.
func (f *File) forHeap() *File {
	return &File{
		src: f.src, input: f.input, budget: f.budget, reserved: f.reserved, readsMuch: true,
		base: f.base, size: f.size, offsetSize: f.offsetSize, lengthSize: f.lengthSize,
		collections: map[int64]collection{}, starts: map[int64]bool{},
	}
}

// readHeapOf reads the collections that the elements refer to. It does so in file order, so that no page is fetched twice.
func (f *File) readHeapOf(t *Datatype, elements []byte) error {
	addresses := map[int64]bool{}
	f.eachItem(t, elements, func(size, address int64) {
		if size > 0 {
			addresses[address] = true
		}
	})
	for _, address := range slices.Sorted(maps.Keys(addresses)) {
		if _, err := f.heapObject(address, 0); err != nil {
			return err
		}
	}
	return nil
}

// eachItem gives the size of each variable-length item in the elements, and the address of its collection.
func (f *File) eachItem(t *Datatype, elements []byte, visit func(size, address int64)) {
	if t = t.element(); !t.indirect {
		return
	}
	for element := range slices.Chunk(elements, int(t.size)) {
		if t.class == variableLengthClass {
			c := f.cursor("an element", element)
			visit(times(c.uint32(), t.base.size), c.address())
		}
		for _, m := range t.members {
			f.eachItem(m.typ, element[m.offset:][:m.typ.size], visit)
		}
	}
}

// has reports whether t or any type inside it is of a class.
func (t *Datatype) has(class int) bool {
	return t.class == class || t.base != nil && t.base.has(class) ||
		slices.ContainsFunc(t.members, func(m member) bool { return m.typ.has(class) })
}

// givesTensors reports whether [File.value] makes any tensors of an element.
func (t *Datatype) givesTensors(how style) bool {
	switch {
	case t.class == variableLengthClass:
		return t.flags&0x0f != variableString && t.base.givesTensors(asTensors)
	case t.class == arrayClass && (t.indirect || t.base.class == stringClass):
		return t.base.givesTensors(how)
	case t.indirect:
		return slices.ContainsFunc(t.members, func(m member) bool { return m.typ.givesTensors(asScalars) })
	}
	return how == asTensors || t.class != stringClass && (t.class == arrayClass || !isScalar(t.DType))
}
