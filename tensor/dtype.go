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
	Bool   = DType(dtype.Bool)
	Int8   = DType(dtype.Int8)
	Int16  = DType(dtype.Int16)
	Int32  = DType(dtype.Int32)
	Int64  = DType(dtype.Int64)
	Uint8  = DType(dtype.Uint8)
	Uint16 = DType(dtype.Uint16)
	Uint32 = DType(dtype.Uint32)
	Uint64 = DType(dtype.Uint64)

	Float16 = DType(dtype.Float16)
	BF16    = DType(dtype.BFloat16) // "bfloat16"; BFloat16 is its Go type
	Float32 = DType(dtype.Float32)
	Float64 = DType(dtype.Float64)

	Float8E4M3FN   = DType(dtype.Float8E4M3FN)
	Float8E5M2     = DType(dtype.Float8E5M2)
	Float8E4M3FNUZ = DType(dtype.Float8E4M3FNUZ)
	Float8E5M2FNUZ = DType(dtype.Float8E5M2FNUZ)
	Float8E8M0FNU  = DType(dtype.Float8E8M0FNU)
	Float4E2M1FN   = DType(dtype.Float4E2M1FN) // one to a byte

	Complex32  = DType(dtype.Complex32) // two float16
	Complex64  = DType(dtype.Complex64)
	Complex128 = DType(dtype.Complex128)
)

// C's long double and its complex form, which NumPy names by their padded
// size. A file does not say which machine's format they are in, so they
// convert only after [Tensor.Reinterpret] as FloatX87 or Binary128.
const (
	Float96    = DType(dtype.Float96)
	Float128   = DType(dtype.Float128)
	Complex192 = DType(dtype.Complex192)
	Complex256 = DType(dtype.Complex256)

	FloatX87  = DType(dtype.FloatX87)  // x86-64's 80 bits, in 16 bytes
	Binary128 = DType(dtype.Binary128) // IEEE quadruple precision, as on 64-bit Arm Linux
)

// PyTorch's quantized integers; see [Tensor.Dequantize]. Those of 4 and 2 bits
// are unpacked, one to a byte.
const (
	QInt8    = DType(dtype.QInt8)
	QUint8   = DType(dtype.QUint8)
	QInt32   = DType(dtype.QInt32)
	QUint4x2 = DType(dtype.QUint4x2)
	QUint2x4 = DType(dtype.QUint2x4)
)

// Packed and raw bits.
const (
	Float4E2M1FNx2 = DType(dtype.Float4E2M1FNx2) // two to an element; see [Tensor.Unpack]
	Float6E3M2FN   = DType(dtype.Float6E3M2FN)   // listed but not read: no packing is specified
	Float6E2M3FN   = DType(dtype.Float6E2M3FN)   // likewise
	Bits8          = DType(dtype.Bits8)
	Bits16         = DType(dtype.Bits16)
	Bits1x8        = DType(dtype.Bits1x8)
	Bits2x4        = DType(dtype.Bits2x4)
	Bits4x2        = DType(dtype.Bits4x2)
)

// Kind is a family of dtypes.
type Kind uint8

// The kinds.
const (
	KindInvalid   = Kind(dtype.Invalid)
	KindBool      = Kind(dtype.Boolean)
	KindInt       = Kind(dtype.Signed)
	KindUint      = Kind(dtype.Unsigned)
	KindFloat     = Kind(dtype.Float)
	KindComplex   = Kind(dtype.Complex)
	KindQuantized = Kind(dtype.Quantized)
	KindOpaque    = Kind(dtype.Opaque) // raw or packed bits, and long doubles
	KindText      = Kind(dtype.Text)
	KindBytes     = Kind(dtype.Bytes)
	KindDateTime  = Kind(dtype.DateTime)
	KindTimeDelta = Kind(dtype.TimeDelta)
	KindRecord    = Kind(dtype.Record)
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

// Size returns the number of bytes in an element.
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
