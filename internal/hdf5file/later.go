package hdf5file

import (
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
	size := plus(t.bytesOf(d.Shape), times(stored.Len(), budget.Value))
	if size <= readAtOnce-f.readEarly {
		data, err := d.read(stored)
		if err != nil {
			return nil, err
		}
		if size = plus(size, f.heapCost(t, data)); size <= readAtOnce-f.readEarly {
			f.readEarly += size
			return f.value(t, d.Shape, data, asTensors)
		}
	}
	return f.src.Later(d.path, t.givesTensors(asTensors), func() (any, error) {
		data, err := d.read(stored)
		if err != nil {
			return nil, err
		}
		return f.forHeap().value(t, d.Shape, data, asTensors)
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

// heapCost returns about how much memory the variable-length items of some elements take.
func (f *File) heapCost(t *Datatype, elements []byte) (cost int64) {
	t = t.element()
	if !t.indirect {
		return 0
	}
	for element := range slices.Chunk(elements, int(t.size)) {
		if t.class == variableLengthClass {
			cost = plus(cost, times(f.cursor("an element", element).uint32(), t.base.size))
		}
		for _, m := range t.members {
			cost = plus(cost, budget.Entry+f.heapCost(m.typ, element[m.offset:][:m.typ.size]))
		}
	}
	return cost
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
