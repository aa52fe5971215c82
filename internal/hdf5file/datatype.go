package hdf5file

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tensorio/tensorio/tensor"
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
	// DType is the elements' dtype, or opaque bytes if none fits. A caller
	// may change it to another of the same size.
	DType     tensor.DType
	bigEndian bool  // never set for a record, whose members have their own order
	axes      []int // that an array type adds to the shape

	class   int
	flags   int64 // the class bit field
	size    int64
	base    *Datatype // of an array, or of a variable-length sequence
	members []member

	usedBits bitRange // of an integer that has unused ones; tidy also sees to its byte order

	indirect    bool  // it has references or variable-length items, which a tensor cannot hold
	untidy      bool  // it has padding that need not be zeros, or big-endian members; see tidy
	labelled    bool  // it has an enumeration's names or an opaque type's tag, which DType does not keep
	unsupported error // why its elements cannot be read
}

// maxTypeSize is the size of the largest element that a tensor can have.
const maxTypeSize = math.MaxInt32

// IsOpaque reports whether the file does not say what the elements, of the given size, mean.
func (t *Datatype) IsOpaque(size int64) bool {
	return t.class == opaqueClass && t.size == size && t.DType.Kind() == tensor.KindOpaque
}

// withAxes returns the shape of the tensor that holds elements of t in the given shape.
func (t *Datatype) withAxes(shape []int) []int { return slices.Concat(shape, t.axes) }

func (t *Datatype) bytesOf(shape []int) int64 {
	size := t.size
	for _, n := range shape {
		size = times(size, int64(n))
	}
	return size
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
	case t.size == 0 || t.size > maxTypeSize:
		return nil, c.damaged("has a size of %d bytes", t.size)
	case depth > maxDepth:
		return nil, unsupported("datatypes are nested more than %d deep", maxDepth)
	}
	t.DType = tensor.DType("V" + strconv.FormatInt(t.size, 10))
	var err error
	switch t.class {
	case fixedPointClass, bitFieldClass:
		t.parseFixedPoint(c)
	case floatingPointClass:
		t.parseFloatingPoint(c)
	case timeClass:
		c.skip(2)
		t.unsupported = unsupported("HDF5's time datatype is not supported")
	case stringClass:
		t.DType = "S" + t.DType[1:]
		t.untidy = t.flags&0x0f != nullPadded
	case opaqueClass:
		t.useTag(string(untilNUL(c.take(t.flags & 0xff))))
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
		err = unsupported("a datatype has the unknown class %d", t.class)
	}
	return t, cmp.Or(c.err, err)
}

// useTag understands the tag with which h5py stores NumPy's dates and time spans, such as NUMPY:<M8[s].
func (t *Datatype) useTag(tag string) {
	for code, name := range map[string]string{"NUMPY:<M8": "datetime64", "NUMPY:<m8": "timedelta64"} {
		if unit, ok := strings.CutPrefix(tag, code); ok && int64(tensor.DType(name+unit).Size()) == t.size {
			t.DType = tensor.DType(name + unit)
			return
		}
	}
	t.labelled = tag != ""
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
	for i := int64(0); i < t.flags&0xffff && c.err == nil; i++ {
		names = append(names, c.text(nameAlignment(version)))
	}
	values := c.take(int64(len(names)) * t.size)
	*t = *base
	if slices.Equal(names, []string{"FALSE", "TRUE"}) && string(values) == "\x00\x01" {
		t.DType = tensor.Bool
	}
	t.labelled = t.DType != tensor.Bool
	return nil
}

func (t *Datatype) parseArray(c *cursor, version, depth int) error {
	rank := c.byte()
	if version < 3 {
		c.skip(3)
	}
	lengths := c.numbers(rank, 4)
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

func arrayOf(base *Datatype, lengths []int64) (*Datatype, error) {
	t := *base
	t.class = arrayClass
	t.base = base.element()
	t.axes = nil
	for _, n := range lengths {
		t.size = times(t.size, n)
		if t.size == 0 || t.size > maxTypeSize {
			return nil, damaged("an array datatype has the impossible shape %v", lengths)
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
