package tensor

import (
	"math"
	"strconv"

	"github.com/x448/float16"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/engine/kernel"
)

// DType is an element type, under PyTorch's or NumPy's name for it. Compare
// dtypes with ==.
//
// Besides the constants there are NumPy's types with a parameter: "U5" (text
// of up to 5 code points), "S5" (up to 5 bytes), "V5" (5 opaque bytes),
// "datetime64[ns]", "timedelta64[10ms]", and records (see [DType.Fields]).
type DType string

// Numbers. They all convert to each other.
const (
	Bool   DType = "bool"
	Int8   DType = "int8"
	Int16  DType = "int16"
	Int32  DType = "int32"
	Int64  DType = "int64"
	Uint8  DType = "uint8"
	Uint16 DType = "uint16"
	Uint32 DType = "uint32"
	Uint64 DType = "uint64"

	Float16 DType = "float16"
	BF16    DType = "bfloat16" // BFloat16 is its Go type
	Float32 DType = "float32"
	Float64 DType = "float64"

	Float8E4M3FN   DType = "float8_e4m3fn"
	Float8E5M2     DType = "float8_e5m2"
	Float8E4M3FNUZ DType = "float8_e4m3fnuz"
	Float8E5M2FNUZ DType = "float8_e5m2fnuz"
	Float8E8M0FNU  DType = "float8_e8m0fnu"
	Float4E2M1FN   DType = "float4_e2m1fn" // one to a byte

	Complex32  DType = "complex32" // two float16
	Complex64  DType = "complex64"
	Complex128 DType = "complex128"
)

// C's long double and its complex form, which NumPy names by their padded
// size. A file does not say which machine's format they are in, so they
// convert only after [Tensor.Reinterpret] as FloatX87 or Binary128.
const (
	Float96    DType = "float96"
	Float128   DType = "float128"
	Complex192 DType = "complex192"
	Complex256 DType = "complex256"

	FloatX87  DType = "float_x87" // x86-64's 80 bits, in 16 bytes
	Binary128 DType = "binary128" // IEEE quadruple precision, as on 64-bit Arm Linux
)

// PyTorch's quantized integers; see [Tensor.Dequantize]. Those of 4 and 2 bits
// are unpacked, one to a byte.
const (
	QInt8    DType = "qint8"
	QUint8   DType = "quint8"
	QInt32   DType = "qint32"
	QUint4x2 DType = "quint4x2"
	QUint2x4 DType = "quint2x4"
)

// Packed and raw bits.
const (
	Float4E2M1FNx2 DType = "float4_e2m1fn_x2" // two to an element; see [Tensor.Unpack]
	Float6E3M2FN   DType = "float6_e3m2fn"    // listed but not read: no packing is specified
	Float6E2M3FN   DType = "float6_e2m3fn"    // likewise
	Bits8          DType = "bits8"
	Bits16         DType = "bits16"
	Bits1x8        DType = "bits1x8"
	Bits2x4        DType = "bits2x4"
	Bits4x2        DType = "bits4x2"
)

// Unknown is the dtype of a tensor whose type this library does not know. It is
// listed, and a read of it fails with an error that names the type.
const Unknown DType = "unknown"

// Kind is a family of dtypes.
type Kind uint8

// The kinds.
const (
	KindInvalid Kind = iota
	KindBool
	KindInt
	KindUint
	KindFloat
	KindComplex
	KindQuantized
	KindOpaque // raw or packed bits, and long doubles
	KindText
	KindBytes
	KindDateTime
	KindTimeDelta
	KindRecord
	KindBlock // ggml's quantized blocks
)

// ParseDType returns the dtype whose String is name.
func ParseDType(name string) (DType, error) {
	t, err := dtype.Parse(name)
	return DType(t), err
}

// String returns the name, such as "float32".
func (d DType) String() string { return string(d) }

// Kind returns d's family.
func (d DType) Kind() Kind { return Kind(dtype.Type(d).Kind()) }

// Size returns the number of bytes in an element. It is 0 for a block dtype; see [DType.Block].
func (d DType) Size() int { return dtype.Type(d).Size() }

// Field is a field of a record.
type Field struct {
	Name   string
	DType  DType
	Shape  []int // nil unless the field is an array
	Offset int   // in bytes
}

// Fields returns the fields of a record, and nil for any other dtype.
func (d DType) Fields() []Field {
	var fields []Field
	for _, f := range dtype.Type(d).Fields() {
		fields = append(fields, Field{f.Name, DType(f.Type), f.Shape, f.Offset})
	}
	return fields
}

// RecordOf returns the dtype of records of size bytes that have the given fields.
func RecordOf(size int, fields []Field) (DType, error) {
	inner := make([]dtype.Field, len(fields))
	for i, f := range fields {
		inner[i] = dtype.Field{Name: f.Name, Type: dtype.Type(f.DType), Shape: f.Shape, Offset: f.Offset}
	}
	t, err := dtype.RecordOf(size, inner)
	return DType(t), err
}

// Element lists the Go types that a tensor's elements can be read as. An int
// or a uint is stored as 64 bits.
type Element interface {
	bool | int | int8 | int16 | int32 | int64 | uint | uint8 | uint16 | uint32 | uint64 |
		float16.Float16 | BFloat16 | float32 | float64 | complex64 | complex128
}

// DTypeOf returns the dtype that holds a T.
func DTypeOf[T Element]() DType {
	switch any((*T)(nil)).(type) {
	case *bool:
		return Bool
	case *int8:
		return Int8
	case *int16:
		return Int16
	case *int32:
		return Int32
	case *int, *int64:
		return Int64
	case *uint8:
		return Uint8
	case *uint16:
		return Uint16
	case *uint32:
		return Uint32
	case *uint, *uint64:
		return Uint64
	case *float16.Float16:
		return Float16
	case *BFloat16:
		return BF16
	case *float32:
		return Float32
	case *float64:
		return Float64
	case *complex64:
		return Complex64
	}
	return Complex128
}

// BFloat16 holds the bits of a brain float: the upper half of a float32.
type BFloat16 uint16

// NewBFloat16 rounds f to the nearest bfloat16, ties to even.
func NewBFloat16(f float32) BFloat16 { return BFloat16(kernel.Float32ToBFloat16(f)) }

// Float32 returns b's exact value.
func (b BFloat16) Float32() float32 { return math.Float32frombits(uint32(b) << 16) }

// String formats b's value.
func (b BFloat16) String() string { return strconv.FormatFloat(float64(b.Float32()), 'g', -1, 32) }
