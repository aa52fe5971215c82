// Package descr translates between NumPy's dtype strings and element types.
package descr

import (
	"strconv"
	"strings"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/lazy"
)

// codes are the spellings that NumPy writes, without the byte order.
var codes = map[string]dtype.Type{
	"b1": dtype.Bool,
	"i1": dtype.Int8, "i2": dtype.Int16, "i4": dtype.Int32, "i8": dtype.Int64,
	"u1": dtype.Uint8, "u2": dtype.Uint16, "u4": dtype.Uint32, "u8": dtype.Uint64,
	"f2": dtype.Float16, "f4": dtype.Float32, "f8": dtype.Float64, "f12": dtype.Float96, "f16": dtype.Float128,
	"c8": dtype.Complex64, "c16": dtype.Complex128, "c24": dtype.Complex192, "c32": dtype.Complex256,
}

// aliases are the other spellings. C's types have their sizes on 64-bit Linux.
var aliases = map[string]dtype.Type{
	"?": dtype.Bool, "bool_": dtype.Bool, "bool8": dtype.Bool,
	"b": dtype.Int8, "byte": dtype.Int8, "B": dtype.Uint8, "ubyte": dtype.Uint8,
	"h": dtype.Int16, "short": dtype.Int16, "H": dtype.Uint16, "ushort": dtype.Uint16,
	"i": dtype.Int32, "intc": dtype.Int32, "I": dtype.Uint32, "uintc": dtype.Uint32,
	"l": dtype.Int64, "q": dtype.Int64, "p": dtype.Int64, "n": dtype.Int64,
	"L": dtype.Uint64, "Q": dtype.Uint64, "P": dtype.Uint64, "N": dtype.Uint64,
	"int": dtype.Int64, "int_": dtype.Int64, "intp": dtype.Int64, "long": dtype.Int64, "longlong": dtype.Int64,
	"uint": dtype.Uint64, "uintp": dtype.Uint64, "ulong": dtype.Uint64, "ulonglong": dtype.Uint64,
	"e": dtype.Float16, "half": dtype.Float16, "f": dtype.Float32, "single": dtype.Float32,
	"d": dtype.Float64, "double": dtype.Float64, "float": dtype.Float64, "float_": dtype.Float64,
	"g": dtype.Float128, "longdouble": dtype.Float128, "G": dtype.Complex256, "clongdouble": dtype.Complex256,
	"F": dtype.Complex64, "csingle": dtype.Complex64,
	"D": dtype.Complex128, "cdouble": dtype.Complex128, "complex": dtype.Complex128,
	"c": "S1", "S": "S0", "bytes": "S0", "bytes_": "S0", "U": "U0", "str": "U0", "str_": "U0", "unicode": "U0",
	"V": "V0", "void": "V0", "M": "datetime64", "m": "timedelta64",

	// The types of ml_dtypes. It alone writes "f1".
	"f1": dtype.Float8E5M2, "bfloat16": dtype.BFloat16, "float8_e8m0fnu": dtype.Float8E8M0FNU,
	"float8_e4m3fn": dtype.Float8E4M3FN, "float8_e4m3fnuz": dtype.Float8E4M3FNUZ,
	"float8_e5m2": dtype.Float8E5M2, "float8_e5m2fnuz": dtype.Float8E5M2FNUZ,
}

var codeOf = func() map[dtype.Type]string {
	inverse := make(map[dtype.Type]string, len(codes))
	for code, t := range codes {
		inverse[t] = code
	}
	return inverse
}()

// IsObject reports whether s names the dtype of Python objects, which has no element type.
func IsObject(s string) bool {
	switch code, _ := cutOrder(s); code {
	case "O", "O4", "O8", "object", "object_":
		return true
	}
	return false
}

// Parse reads what numpy.dtype would: "<f4", "|S5", "<M8[ns]", "f4", "float32",
// or the record "i1,3f4". With no byte order, or "=", it is little-endian.
func Parse(s string) (dtype.Type, dtype.Order, error) {
	f, order, err := ParseField(s)
	if err == nil && f.Shape != nil {
		return "", order, fault.Damaged("the dtype %s has a shape, which only a record's field may", fault.Quote(s))
	}
	return f.Type, order, err
}

// ParseField is Parse for a record's field, which may have a shape: "(2,3)f4".
func ParseField(s string) (dtype.Field, dtype.Order, error) {
	if t, order, ok := parseScalar(s); ok {
		return dtype.Field{Type: t}, order, nil
	}
	var record Record
	for rest := s; ; {
		f, order, length := parseItem(rest)
		switch {
		case length == 0:
			return f, order, fault.Damaged("%s is not a NumPy dtype", fault.Quote(s))
		case length == len(s) && !strings.HasSuffix(strings.TrimSpace(s), ","):
			return f, order, nil
		}
		f.Name = "f" + strconv.Itoa(len(record.fields))
		if err := record.Add(f, order); err != nil {
			return f, order, err
		}
		rest = rest[length:]
		if rest == "" {
			t, order, err := record.Type()
			return dtype.Field{Type: t}, order, err
		}
	}
}

// itemPattern matches an order, a shape, a type, and the comma after them.
var itemPattern = lazy.Regexp(`^([<>|=]?)(\d+|\([\d, ]*\))? *([<>|=]?[A-Za-z?][\w\[\]]*) *(?:, *|$)`)

// parseItem reads the first of a list of types, and returns its length, or 0.
func parseItem(s string) (f dtype.Field, order dtype.Order, length int) {
	match := itemPattern().FindStringSubmatch(s)
	if match == nil {
		return f, order, 0
	}
	for digits := range strings.FieldsFuncSeq(match[2], func(r rune) bool { return r < '0' }) {
		dim, err := strconv.ParseUint(digits, 10, 31)
		if err != nil {
			return f, order, 0
		}
		f.Shape = append(f.Shape, int(dim))
	}
	var ok bool
	f.Type, order, ok = parseScalar(match[1] + match[3])
	if !ok {
		return f, order, 0
	}
	return f, order, len(match[0])
}

func cutOrder(s string) (code string, order dtype.Order) {
	if s != "" && strings.IndexByte("<>|=", s[0]) >= 0 {
		return s[1:], dtype.Order{Big: s[0] == '>'}
	}
	return s, dtype.LittleEndian
}

func parseScalar(s string) (dtype.Type, dtype.Order, bool) {
	code, order := cutOrder(s)
	if t, ok := codes[code]; ok {
		return t, order, true
	}
	if t, ok := aliases[code]; ok {
		return t, order, true
	}
	switch {
	case strings.HasPrefix(code, "M8"):
		code = "datetime64" + code[2:]
	case strings.HasPrefix(code, "m8"):
		code = "timedelta64" + code[2:]
	case strings.HasPrefix(code, "a"):
		code = "S" + code[1:]
	}
	if name, unit, ok := strings.Cut(code, "["); ok {
		code = name + canonicalUnit(unit)
	}
	t := dtype.Type(code)
	_, known := typeCode(t)
	return t, order, known && t.Kind() != dtype.Record
}

// canonicalUnit takes what follows the opening bracket.
func canonicalUnit(unit string) string {
	switch {
	case unit == "generic]":
		return ""
	case len(unit) > 1 && unit[0] == '1' && unit[1] > '9':
		unit = unit[1:]
	}
	return "[" + strings.Replace(unit, "μ", "u", 1)
}

// Format returns what NumPy's dtype.str is for t in little-endian order: "<f4",
// "|S5", "<M8[ns]", and "|V12" for a record. For a type that NumPy lacks, the
// error says what to do instead.
func Format(t dtype.Type) (string, error) {
	code, ok := typeCode(t)
	switch kind := t.Kind(); {
	case !ok && kind == dtype.Float:
		return "", fault.Type("NumPy has no %s; convert the tensor, or save with %w(tensor.Float32)", t, fault.Cure("codec.CastFloats"))
	case !ok:
		return "", fault.Type("NumPy has no %s; convert or reinterpret the tensor, or use another format", t)
	case t.Size() == 1 || code[0] == 'S' || code[0] == 'V':
		return "|" + code, nil
	}
	return "<" + code, nil
}

func typeCode(t dtype.Type) (code string, ok bool) {
	if code, ok := codeOf[t]; ok {
		return code, true
	}
	switch name := string(t); t.Kind() {
	case dtype.Text, dtype.Bytes:
		return name, true
	case dtype.Opaque:
		return name, name[0] == 'V'
	case dtype.DateTime:
		return "M8" + strings.TrimPrefix(name, "datetime64"), true
	case dtype.TimeDelta:
		return "m8" + strings.TrimPrefix(name, "timedelta64"), true
	case dtype.Record:
		return "V" + strconv.Itoa(t.Size()), true
	}
	return "", false
}
