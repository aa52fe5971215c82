package hdf5file

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/saturate"
)

// The classes of datatype.
const (
	fixedPointClass = iota
	floatingPointClass
	timeClass
	stringClass
	bitFieldClass
	opaqueClass
	compoundClass
	referenceClass
	enumerationClass
	variableLengthClass
	arrayClass
	complexClass
)

// Datatype is the type of the elements of a dataset or an attribute.
type Datatype struct {
	// DType is what a tensor holds them as, and plain bytes if none can. A
	// caller that knows better may change it to another of the same size.
	DType dtype.Type
	order dtype.Order
	axes  []int // that an array type adds to the shape

	class   int
	flags   int64 // the class bit field
	size    int64
	base    *Datatype // of an array, or of a variable-length sequence
	members []member

	indirect    bool  // it has references or variable-length items, so its values are no tensor
	padded      bool  // it has strings whose padding need not be zeros
	unsupported error // why its bytes have no meaning here
}

// parseDatatype parses a type that is inside depth others.
func parseDatatype(c *cursor, depth int) (*Datatype, error) {
	const maxDepth = 32
	first := c.byte()
	version := first >> 4
	t := &Datatype{class: first & 0x0f, flags: c.number(3), size: c.uint32()}
	switch {
	case version < 1 || version > 5:
		return nil, c.unknownVersion(version)
	case t.size == 0 || t.size > dtype.MaxSize:
		return nil, c.damaged("has a size of %d bytes", t.size)
	case depth > maxDepth:
		return nil, fault.Unsupported("datatypes are nested more than %d deep", maxDepth)
	}
	t.DType = dtype.Type("V" + strconv.FormatInt(t.size, 10))
	var err error
	switch t.class {
	case fixedPointClass, bitFieldClass:
		t.parseFixedPoint(c)
	case floatingPointClass:
		t.parseFloatingPoint(c)
	case timeClass:
		c.skip(2)
		t.unsupported = fault.Unsupported("HDF5's time datatype is not supported")
	case stringClass:
		t.DType = "S" + t.DType[1:]
		t.padded = t.flags&0x0f != nullPadded
	case opaqueClass:
		t.useTag(beforeNUL(c.take(t.flags & 0xff)))
	case compoundClass:
		err = t.parseCompound(c, version, depth)
	case referenceClass:
		t.indirect = true
	case enumerationClass:
		err = t.parseEnumeration(c, version, depth)
	case variableLengthClass:
		t.indirect = true
		t.base, err = parseDatatype(c, depth+1)
	case arrayClass:
		err = t.parseArray(c, version, depth)
	case complexClass:
		err = t.parseComplex(c, depth)
	default:
		err = fault.Unsupported("a datatype has the unknown class %d", t.class)
	}
	return t, cmp.Or(c.err(), err)
}

// useTag understands the tag with which h5py stores NumPy's dates and time spans, such as NUMPY:<M8[s].
func (t *Datatype) useTag(tag string) {
	for code, name := range map[string]string{"NUMPY:<M8": "datetime64", "NUMPY:<m8": "timedelta64"} {
		if unit, ok := strings.CutPrefix(tag, code); ok && int64(dtype.Type(name+unit).Size()) == t.size {
			t.DType = dtype.Type(name + unit)
		}
	}
}

// nameAlignment returns the multiple to which the names of members are padded.
func nameAlignment(version int) int64 {
	if version < 3 {
		return 8
	}
	return 1
}

// parseEnumeration gives the type of the numbers, and bool for the enumeration that h5py writes for one.
func (t *Datatype) parseEnumeration(c *cursor, version, depth int) error {
	base, err := parseDatatype(c, depth+1)
	if err != nil {
		return err
	}
	if base.size != t.size || base.class != fixedPointClass {
		return c.damaged("is an enumeration of %d bytes over %s", t.size, base.DType)
	}
	var names []string
	for i := int64(0); i < t.flags&0xffff && !c.short; i++ {
		names = append(names, c.text(nameAlignment(version)))
	}
	values := c.take(int64(len(names)) * t.size)
	*t = *base
	if slices.Equal(names, []string{"FALSE", "TRUE"}) && string(values) == "\x00\x01" {
		t.DType = dtype.Bool
	}
	return nil
}

func (t *Datatype) parseArray(c *cursor, version, depth int) error {
	rank := c.byte()
	if version < 3 {
		c.skip(3)
	}
	lengths := c.lengths(rank, 4)
	if version < 3 {
		c.skip(4 * rank) // a permutation, which was never used
	}
	base, err := parseDatatype(c, depth+1)
	if err != nil {
		return err
	}
	repeated, err := arrayOf(base, lengths)
	if err != nil {
		return err
	}
	if repeated.size != t.size {
		return c.damaged("is an array of %d bytes that holds %d", t.size, repeated.size)
	}
	*t = *repeated
	return nil
}

func (c *cursor) lengths(count, size int) []int64 {
	lengths := make([]int64, count)
	for i := range lengths {
		lengths[i] = c.number(size)
	}
	return lengths
}

func arrayOf(base *Datatype, lengths []int64) (*Datatype, error) {
	t := *base
	t.class = arrayClass
	t.base = base.element()
	t.axes = nil
	for _, n := range lengths {
		t.size = saturate.Mul(t.size, n)
		if t.size == 0 || t.size > dtype.MaxSize {
			return nil, fault.Damaged("an array datatype has the impossible shape %v", lengths)
		}
		t.axes = append(t.axes, int(n))
	}
	t.axes = append(t.axes, base.axes...)
	return &t, nil
}

// element returns the type that an array type repeats, and any other type itself.
func (t *Datatype) element() *Datatype {
	if t.class == arrayClass {
		return t.base
	}
	return t
}

// The ways in which a string of fixed length is padded.
const (
	nullPadded  = 1
	spacePadded = 2
)

// clearPadding turns the padding of the strings in some elements into zeros, as NumPy has it.
func (t *Datatype) clearPadding(elements []byte) {
	if !t.padded {
		return
	}
	t = t.element()
	for b := range slices.Chunk(elements, int(t.size)) {
		switch {
		case t.class == compoundClass:
			for _, m := range t.members {
				m.typ.clearPadding(b[m.offset:][:m.typ.size])
			}
		case t.flags&0x0f == spacePadded:
			clear(b[len(bytes.TrimRight(b, " ")):])
		default:
			clear(b[len(untilNUL(b)):])
		}
	}
}
