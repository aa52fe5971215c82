package matfile

import (
	"bytes"
	"encoding/binary"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
)

// elementType says how the bytes of a data element are stored.
type elementType uint32

const (
	miInt8       elementType = 1
	miUint8      elementType = 2
	miInt16      elementType = 3
	miUint16     elementType = 4
	miInt32      elementType = 5
	miUint32     elementType = 6
	miSingle     elementType = 7
	miDouble     elementType = 9
	miInt64      elementType = 12
	miUint64     elementType = 13
	miMatrix     elementType = 14
	miCompressed elementType = 15
	miUTF8       elementType = 16
	miUTF16      elementType = 17
	miUTF32      elementType = 18
)

// class is what a value is to MATLAB, however it is stored.
type class uint8

const (
	mxCell class = iota + 1
	mxStruct
	mxObject
	mxChar
	mxSparse
	mxDouble
	mxSingle
	mxInt8
	mxUint8
	mxInt16
	mxUint16
	mxInt32
	mxUint32
	mxInt64
	mxUint64
	mxFunction
	mxOpaque
)

// Flags that share a word with the class.
const (
	flagLogical = 0x200
	flagComplex = 0x800
)

// header is how every matrix element starts.
type header struct {
	name     string
	class    class
	flags    int
	capacity int // of a sparse matrix; used only in writing
	dims     []int
}

func (h header) has(flag int) bool { return h.flags&flag != 0 }

// numberType ties a dtype to its codes.
type numberType struct {
	dtype   dtype.Type
	element elementType
	class   class
}

var numberTypes = []numberType{
	{dtype.Float64, miDouble, mxDouble},
	{dtype.Float32, miSingle, mxSingle},
	{dtype.Int8, miInt8, mxInt8},
	{dtype.Uint8, miUint8, mxUint8},
	{dtype.Int16, miInt16, mxInt16},
	{dtype.Uint16, miUint16, mxUint16},
	{dtype.Int32, miInt32, mxInt32},
	{dtype.Uint32, miUint32, mxUint32},
	{dtype.Int64, miInt64, mxInt64},
	{dtype.Uint64, miUint64, mxUint64},
	{dtype.Bool, miUint8, mxUint8},
}

// findNumberType returns the first match, or the zero value.
func findNumberType(match func(numberType) bool) numberType {
	for _, n := range numberTypes {
		if match(n) {
			return n
		}
	}
	return numberType{}
}

func numberTypeOf(t dtype.Type) numberType {
	return findNumberType(func(n numberType) bool { return n.dtype == t })
}

// dtype returns "" for a type that holds no numbers.
func (t elementType) dtype() dtype.Type {
	return findNumberType(func(n numberType) bool { return n.element == t }).dtype
}

// dtype returns "" for a class that is not numeric.
func (c class) dtype() dtype.Type {
	return findNumberType(func(n numberType) bool { return n.class == c }).dtype
}

// The layout of the file's header, and of a tag.
const (
	subsystemAt = 116
	versionAt   = 124
	headerSize  = 128
	tagSize     = 8

	version5  = 0x0100
	version73 = 0x0200
)

func padding(size int64) int64 { return -size & 7 }

// versionOf returns 0 if head does not have a header's byte-order mark.
func versionOf(head []byte) (uint16, binary.ByteOrder) {
	return versionIn(head[min(versionAt, len(head)):])
}

// versionIn reads the version and the mark at the start of b.
func versionIn(b []byte) (uint16, binary.ByteOrder) {
	for _, order := range []binary.ByteOrder{binary.LittleEndian, binary.BigEndian} {
		if len(b) >= 4 && order.Uint16(b[2:]) == 'M'<<8|'I' {
			return order.Uint16(b), order
		}
	}
	return 0, nil
}

// hasSignature also requires text at the start and a variable after the header,
// since the signature alone lies where other formats have arbitrary data.
func hasSignature(head []byte) bool {
	version, order := versionOf(head)
	switch {
	case version == version73:
		return bytes.HasPrefix(head, []byte("MATLAB"))
	case version != version5, bytes.ContainsFunc(head[:4], func(r rune) bool { return r < ' ' || r > '~' }):
		return false
	case len(head) < headerSize+4:
		return true
	}
	first := elementType(order.Uint32(head[headerSize:]))
	return first == miMatrix || first == miCompressed
}

// isVersion4 looks for the zero bytes of a small type code, where later versions have text.
func isVersion4(head []byte) bool { return bytes.IndexByte(head[:min(4, len(head))], 0) >= 0 }

// checkHeader returns the byte order of a file of version 5 to 7.
func checkHeader(head []byte) (binary.ByteOrder, error) {
	starts := func(prefix string) bool { return bytes.HasPrefix(head, []byte(prefix)) }
	version, order := versionOf(head)
	switch {
	case version == version5:
		return order, nil
	case starts("\x89HDF"):
		return nil, fault.Unsupported("this is an HDF5 file with no MAT-file header; read it with package hdf5, or save it again with -v7")
	case starts("# Created by Octave"), starts("Octave-1-"):
		return nil, fault.Unsupported("this is GNU Octave's own format, not a MAT-file; save it again with -v7")
	case version != 0:
		return nil, fault.Unsupported("the MAT-file version %#04x is unknown; save it again with -v7", version)
	case len(head) < headerSize:
		return nil, fault.Truncated("a MAT-file's header has %d bytes, but the file has only %d", headerSize, len(head))
	}
	return nil, fault.Damaged("this is not a MAT-file: expected IM or MI at byte %d, found %q", versionAt+2, head[versionAt+2:headerSize])
}
