package hdf5write

import (
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/tensor"
)

// Datatype is the body of a datatype message.
type Datatype []byte

// The first byte of a datatype: its version, and then its class.
const (
	fixedPoint     = 0x10
	floatingPoint  = 0x11
	fixedString    = 0x13
	bitField       = 0x14
	opaque         = 0x15
	compound       = 0x36
	enumeration    = 0x38
	variableLength = 0x19
	array          = 0x3a
)

// itemSize is the size of a variable-length element: its length, and its place in the global heap.
const itemSize = 16

func datatype(class byte, flags, size int) Datatype {
	return put(put([]byte{class}, 3, flags), 4, size)
}

// floats has the bits of each float's exponent and mantissa. The others of 8 bits are missing,
// since HDF5 before 2.0 would read their largest values as infinite.
var floats = map[tensor.DType]struct{ exponent, mantissa int }{
	tensor.Float8E5M2: {5, 2},
	tensor.Float16:    {5, 10},
	tensor.BF16:       {8, 7},
	tensor.Float32:    {8, 23},
	tensor.Float64:    {11, 52},
	tensor.Float96:    {15, x87Mantissa},
	tensor.Float128:   {15, x87Mantissa},
	tensor.FloatX87:   {15, x87Mantissa},
	tensor.Binary128:  {15, 112},
}

const x87Mantissa = 64 // which, unlike the others, stores its leading one

var complexParts = map[tensor.DType]tensor.DType{
	tensor.Complex32:  tensor.Float16,
	tensor.Complex64:  tensor.Float32,
	tensor.Complex128: tensor.Float64,
	tensor.Complex192: tensor.Float96,
	tensor.Complex256: tensor.Float128,
}

// TypeOf returns the type that h5py gives d.
func TypeOf(d tensor.DType) (Datatype, error) {
	const signed, impliedOne = 0x08, 0x20
	size := d.Size()
	if f, ok := floats[d]; ok {
		flags := (f.exponent + f.mantissa) << 8 // the place of the sign
		if f.mantissa != x87Mantissa {
			flags |= impliedOne
		}
		b := put(datatype(floatingPoint, flags, size), 2, 0, 1+f.exponent+f.mantissa)
		return put(put(b, 1, f.mantissa, f.exponent, 0, f.mantissa), 4, 1<<(f.exponent-1)-1), nil
	}
	if part, ok := complexParts[d]; ok {
		return compoundOf(size, []tensor.Field{{Name: "r", DType: part}, {Name: "i", DType: part, Offset: size / 2}})
	}
	switch kind := d.Kind(); {
	case size == 0:
		return nil, refuse("HDF5 cannot hold elements of no bytes, as those of %s are; widen them", d)
	case kind == tensor.KindBool:
		return slices.Concat(datatype(enumeration, 2, 1), integer(signed, 1), []byte("FALSE\x00TRUE\x00\x00\x01")), nil
	case kind == tensor.KindInt:
		return integer(signed, size), nil
	case kind == tensor.KindUint:
		return integer(0, size), nil
	case kind == tensor.KindBytes:
		return FixedString(size, false, false), nil
	case kind == tensor.KindDateTime:
		return tagged(strings.Replace(string(d), "datetime64", "NUMPY:<M8", 1), size), nil
	case kind == tensor.KindTimeDelta:
		return tagged(strings.Replace(string(d), "timedelta64", "NUMPY:<m8", 1), size), nil
	case kind == tensor.KindRecord:
		return compoundOf(size, d.Fields())
	case kind == tensor.KindOpaque && d[0] == 'V':
		return tagged("", size), nil
	case kind == tensor.KindFloat:
		return nil, refuse("HDF5 has no type for %s; convert it with %w", d, codec.Cure("codec.CastFloats"))
	case kind == tensor.KindText:
		return nil, refuse("HDF5 cannot hold text (%s) in a record; save the fields apart, or save it as .npz", d)
	}
	return nil, refuse("HDF5 has no type for %s; reinterpret it as integers, or save it as .pt", d)
}

func refuse(format string, args ...any) error { return codec.Errorf(codec.ErrType, format, args...) }

func integer(flags, size int) Datatype { return put(datatype(fixedPoint, flags, size), 2, 0, 8*size) }

// BitField returns the type of bit fields of size bytes.
func BitField(size int) Datatype { return put(datatype(bitField, 0, size), 2, 0, 8*size) }

func tagged(tag string, size int) Datatype {
	room := (len(tag) + 7) &^ 7
	return append(datatype(opaque, room, size), padded([]byte(tag), room)...)
}

// FixedString returns the type of strings that zeros pad to size bytes. If terminated is set, the first zero ends one.
func FixedString(size int, terminated, unicode bool) Datatype {
	return datatype(fixedString, bit(!terminated)|bit(unicode)<<4, size)
}

// String returns the type that h5py gives a str.
func String() Datatype {
	const unicodeString = 0x101
	return append(datatype(variableLength, unicodeString, itemSize), integer(0, 1)...)
}

// SequenceOf returns the type of vectors of any length.
func SequenceOf(element Datatype) Datatype {
	return append(datatype(variableLength, 0, itemSize), element...)
}

func compoundOf(size int, fields []tensor.Field) (Datatype, error) {
	if len(fields) == 0 || overlap(fields) {
		return nil, refuse("HDF5 cannot hold records with no fields, or with fields that overlap; save the fields apart, or save it as .npz")
	}
	b := datatype(compound, len(fields), size)
	for _, f := range fields {
		member, err := TypeOf(f.DType)
		switch {
		case err != nil:
			return nil, err
		case f.Name == "" || strings.Contains(f.Name, "\x00"):
			return nil, refuse("HDF5 cannot hold a field named %.200q; rename it", f.Name)
		case fieldSize(f) == 0 || len(f.Shape) > MaxRank:
			return nil, refuse("HDF5 cannot hold the field %.200q, of the shape %v; save the fields apart", f.Name, f.Shape)
		}
		b = put(append(b, f.Name+"\x00"...), bytesFor(int64(size)), f.Offset)
		if len(f.Shape) > 0 {
			b = append(b, datatype(array, 0, fieldSize(f))...)
			b = put(append(b, byte(len(f.Shape))), 4, f.Shape...)
		}
		b = append(b, member...)
		if len(b) > maxMessage-itemSize { // which leaves room for SequenceOf
			return nil, refuse("HDF5 describes a record in 64 KiB, and its %d fields need more; save the fields apart, or save it as .npz", len(fields))
		}
	}
	return b, nil
}

func fieldSize(f tensor.Field) int {
	size := f.DType.Size()
	for _, n := range f.Shape {
		size *= n
	}
	return size
}

func overlap(fields []tensor.Field) bool {
	end := 0
	for _, f := range slices.SortedFunc(slices.Values(fields), func(a, b tensor.Field) int { return a.Offset - b.Offset }) {
		if f.Offset < end {
			return true
		}
		end = f.Offset + fieldSize(f)
	}
	return false
}

// maxMessage is the size of the largest message in an object header.
const maxMessage = math.MaxUint16

// charset returns the code of UTF-8, or that of ASCII, under which h5py keeps other bytes.
func charset(name string) byte { return byte(bit(utf8.ValidString(name))) }

func bit(set bool) int {
	if set {
		return 1
	}
	return 0
}
