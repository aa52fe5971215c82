// Package dtype describes element types. A type is its own canonical name, so
// == compares types, records included.
package dtype

import (
	"math"
	"strconv"
	"strings"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/lazy"
)

// Type is an element type. It says nothing of byte order; see [Order].
type Type string

// The types that take no parameter. Package tensor documents them.
const (
	Bool   Type = "bool"
	Int8   Type = "int8"
	Int16  Type = "int16"
	Int32  Type = "int32"
	Int64  Type = "int64"
	Uint8  Type = "uint8"
	Uint16 Type = "uint16"
	Uint32 Type = "uint32"
	Uint64 Type = "uint64"

	Float16  Type = "float16"
	BFloat16 Type = "bfloat16"
	Float32  Type = "float32"
	Float64  Type = "float64"

	Float8E4M3FN   Type = "float8_e4m3fn"
	Float8E5M2     Type = "float8_e5m2"
	Float8E4M3FNUZ Type = "float8_e4m3fnuz"
	Float8E5M2FNUZ Type = "float8_e5m2fnuz"
	Float8E8M0FNU  Type = "float8_e8m0fnu"
	Float4E2M1FN   Type = "float4_e2m1fn"
	Float4E2M1FNx2 Type = "float4_e2m1fn_x2"
	Float6E3M2FN   Type = "float6_e3m2fn"
	Float6E2M3FN   Type = "float6_e2m3fn"

	Complex32  Type = "complex32"
	Complex64  Type = "complex64"
	Complex128 Type = "complex128"

	Float96    Type = "float96"
	Float128   Type = "float128"
	Complex192 Type = "complex192"
	Complex256 Type = "complex256"
	FloatX87   Type = "float_x87"
	Binary128  Type = "binary128"

	QInt8    Type = "qint8"
	QUint8   Type = "quint8"
	QInt32   Type = "qint32"
	QUint4x2 Type = "quint4x2"
	QUint2x4 Type = "quint2x4"

	Bits8   Type = "bits8"
	Bits16  Type = "bits16"
	Bits1x8 Type = "bits1x8"
	Bits2x4 Type = "bits2x4"
	Bits4x2 Type = "bits4x2"

	Unknown Type = "unknown"
)

// Kind is a family of types.
type Kind uint8

// The kinds. Boolean to Complex are numbers, which convert to each other.
const (
	Invalid Kind = iota
	Boolean
	Signed
	Unsigned
	Float
	Complex
	Quantized
	Opaque // bits with no single numeric reading
	Text
	Bytes
	DateTime
	TimeDelta
	Record
	Block
)

// MaxSize bounds an element's size, as in NumPy 1, so that it fits any int.
const MaxSize = math.MaxInt32

// traits returns t's kind, its size, and the size of the units that byte order affects.
func (t Type) traits() (kind Kind, size, unit int) {
	switch t {
	case Bool:
		return Boolean, 1, 1
	case Int8:
		return Signed, 1, 1
	case Int16:
		return Signed, 2, 2
	case Int32:
		return Signed, 4, 4
	case Int64:
		return Signed, 8, 8
	case Uint8:
		return Unsigned, 1, 1
	case Uint16:
		return Unsigned, 2, 2
	case Uint32:
		return Unsigned, 4, 4
	case Uint64:
		return Unsigned, 8, 8
	case Float8E4M3FN, Float8E5M2, Float8E4M3FNUZ, Float8E5M2FNUZ, Float8E8M0FNU, Float4E2M1FN:
		return Float, 1, 1
	case Float16, BFloat16:
		return Float, 2, 2
	case Float32:
		return Float, 4, 4
	case Float64:
		return Float, 8, 8
	case FloatX87, Binary128:
		return Float, 16, 16
	case Complex32:
		return Complex, 4, 2
	case Complex64:
		return Complex, 8, 4
	case Complex128:
		return Complex, 16, 8
	case QInt8, QUint8, QUint4x2, QUint2x4:
		return Quantized, 1, 1
	case QInt32:
		return Quantized, 4, 4
	case Bits8, Bits1x8, Bits2x4, Bits4x2, Float4E2M1FNx2, Float6E3M2FN, Float6E2M3FN:
		return Opaque, 1, 1
	case Bits16:
		return Opaque, 2, 2
	case Float96:
		return Opaque, 12, 12
	case Float128:
		return Opaque, 16, 16
	case Complex192:
		return Opaque, 24, 12
	case Complex256:
		return Opaque, 32, 16
	case Unknown:
		return Opaque, 0, 1
	}
	if strings.HasPrefix(string(t), recordPrefix) { // a lookup would hash a name of megabytes
		return t.parameterized()
	}
	if _, ok := blocks[t]; ok {
		return Block, 0, 1
	}
	return t.parameterized()
}

var timePattern = lazy.Regexp(`^(datetime|timedelta)64(?:\[([2-9]|[1-9]\d{1,8})?([YMWDhms]|[munpfa]s)\])?$`)

func (t Type) parameterized() (kind Kind, size, unit int) {
	name := string(t)
	if rest, ok := strings.CutPrefix(name, recordPrefix); ok {
		digits, _, _ := strings.Cut(rest, "{")
		if n, ok := parseSize(digits); ok {
			return Record, n, 1
		}
	}
	if n, ok := parseSize(name[min(1, len(name)):]); ok {
		switch {
		case name[0] == 'U' && n <= MaxSize/4:
			return Text, 4 * n, 4
		case name[0] == 'S':
			return Bytes, n, 1
		case name[0] == 'V':
			return Opaque, n, 1
		}
	}
	switch {
	case !timePattern().MatchString(name):
		return Invalid, 0, 1
	case name[0] == 'd':
		return DateTime, 8, 8
	}
	return TimeDelta, 8, 8
}

// parseSize refuses leading zeros, so that a type has one name.
func parseSize(digits string) (int, bool) {
	n, err := strconv.ParseUint(digits, 10, 31)
	return int(n), err == nil && (digits[0] != '0' || len(digits) == 1)
}

// Parse checks a name that comes from outside: "U3", "S5", "V2",
// "datetime64[25s]", a record, or one of the constants.
func Parse(name string) (Type, error) {
	t := Type(name)
	if kind := t.Kind(); kind == Invalid || kind == Record && !t.validRecord() {
		return "", fault.Type("%s is not a dtype", fault.Quote(name))
	}
	return t, nil
}

// Kind returns t's family.
func (t Type) Kind() Kind {
	kind, _, _ := t.traits()
	return kind
}

// Size returns the bytes in one element, which can be zero. Quantized types
// of 2 and 4 bits are held unpacked, one to a byte. A block type has 0; see SizeOf.
func (t Type) Size() int {
	_, size, _ := t.traits()
	return size
}

// IsNumber reports whether t takes part in conversions.
func (t Type) IsNumber() bool {
	kind := t.Kind()
	return Boolean <= kind && kind <= Complex
}

// Part returns the type of each half of a complex type, and any other type itself.
func (t Type) Part() Type {
	switch t {
	case Complex32:
		return Float16
	case Complex64:
		return Float32
	case Complex128:
		return Float64
	}
	return t
}

// Integer returns the type that holds a quantized type's integers, and any other type itself.
func (t Type) Integer() Type {
	switch t {
	case QInt8:
		return Int8
	case QInt32:
		return Int32
	case QUint8, QUint4x2, QUint2x4:
		return Uint8
	}
	return t
}

// Tick returns the length of one step of a date or a time span, such as 25
// and "s". The unit is empty if the type has none.
func (t Type) Tick() (count int64, unit string) {
	match := timePattern().FindStringSubmatch(string(t))
	if match == nil {
		return 1, ""
	}
	count, _ = strconv.ParseInt(match[2], 10, 64) // no digits give 0
	return max(count, 1), match[3]
}
