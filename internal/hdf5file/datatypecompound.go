package hdf5file

import (
	"cmp"
	"slices"

	"github.com/tensorio/tensorio/tensor"
)

// member is a field of a compound.
type member struct {
	name   string
	offset int64
	typ    *Datatype
}

func (t *Datatype) parseCompound(c *cursor, version, depth int) error {
	var fields []tensor.Field
	for range t.flags & 0xffff {
		m, err := t.parseMember(c, version, depth)
		if err != nil {
			return err
		}
		t.members = append(t.members, m)
		t.indirect = t.indirect || m.typ.indirect
		t.untidy = t.untidy || m.typ.needsTidying()
		t.unsupported = cmp.Or(t.unsupported, m.typ.unsupported)
		fields = append(fields, tensor.Field{Name: m.name, DType: m.typ.DType, Shape: m.typ.axes, Offset: int(m.offset)})
	}
	end := int64(0)
	for _, m := range slices.SortedFunc(slices.Values(t.members), func(a, b member) int { return cmp.Compare(a.offset, b.offset) }) {
		if m.offset < end {
			return c.damaged("has members that overlap")
		}
		end = m.offset + m.typ.size
	}
	var err error
	t.DType, err = tensor.RecordOf(int(t.size), fields)
	t.UseComplex("r", "i") // h5py's names
	return asDamaged(err)
}

func (t *Datatype) parseMember(c *cursor, version, depth int) (m member, err error) {
	const oldMaxRank = 4
	m.name = c.text(nameAlignment(version))
	if version < 3 {
		m.offset = c.uint32()
	} else {
		m.offset = c.number(bytesFor(t.size))
	}
	var lengths []int64
	if version == 1 { // it had no array types
		rank := c.byte()
		c.skip(11)
		lengths = c.numbers(oldMaxRank, 4)[:min(rank, oldMaxRank)]
	}
	m.typ, err = parseDatatype(c, depth+1)
	if err == nil && len(lengths) > 0 {
		m.typ, err = arrayOf(m.typ, lengths)
	}
	if err == nil && m.offset+m.typ.size > t.size {
		err = c.damaged("has %d bytes, and no room for its member %.200q", t.size, m.name)
	}
	return m, err
}

// UseComplex makes t a complex type, if it is a compound of two like floats with these names.
func (t *Datatype) UseComplex(realName, imaginaryName string) {
	if t.class != compoundClass || len(t.members) != 2 {
		return
	}
	re, im := t.members[0], t.members[1]
	alike := re.typ.DType == im.typ.DType && re.typ.bigEndian == im.typ.bigEndian
	if alike && re.name == realName && im.name == imaginaryName && re.offset == 0 {
		t.usePairOf(re.typ)
	}
}
