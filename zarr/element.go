package zarr

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/tensorio/tensorio/internal/core/lazy"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// element is the type of an array's elements.
type element struct {
	dtype     tensor.DType // empty for strings
	bigEndian bool
	bits      int // if not 0, only so many low bits of each byte count

	isText, isBinary bool // strings of any length; of bytes, if both are set
}

// Decode is the filter that extends an integer of a few bits to its byte.
func (e element) Decode(_, chunk []byte) ([]byte, error) {
	unused := 8 - e.bits
	for i, b := range chunk {
		if e.dtype == tensor.Int8 {
			chunk[i] = byte(int8(b<<unused) >> unused)
		} else {
			chunk[i] = b << unused >> unused
		}
	}
	return chunk, nil
}

// plainTypes have the same names in version 3 as here.
var plainTypes = []tensor.DType{
	tensor.Bool, tensor.Int8, tensor.Int16, tensor.Int32, tensor.Int64, tensor.Uint8, tensor.Uint16, tensor.Uint32, tensor.Uint64,
	tensor.Float16, tensor.BF16, tensor.Float32, tensor.Float64, tensor.Complex64, tensor.Complex128,
	tensor.Float8E4M3FN, tensor.Float8E5M2, tensor.Float8E4M3FNUZ, tensor.Float8E5M2FNUZ, tensor.Float8E8M0FNU, tensor.Float4E2M1FN,
}

var otherTypes = map[string]element{
	"int2": {dtype: tensor.Int8, bits: 2}, "uint2": {dtype: tensor.Uint8, bits: 2},
	"int4": {dtype: tensor.Int8, bits: 4}, "uint4": {dtype: tensor.Uint8, bits: 4},
	"string": {isText: true}, "bytes": {isText: true}, "variable_length_bytes": {isText: true}, "|O": {isText: true},
}

func namedElement(name string) (element, error) {
	if slices.Contains(plainTypes, tensor.DType(name)) {
		return element{dtype: tensor.DType(name)}, nil
	}
	if e, ok := otherTypes[name]; ok {
		return e, nil
	}
	return element{}, unsupported("the data type %.100q is not read", name)
}

// parsed returns the element of a dtype that has a parameter.
func parsed(format string, args ...any) (element, error) {
	name := fmt.Sprintf(format, args...)
	d, err := tensor.ParseDType(name)
	if err != nil || d.Size() == 0 {
		return element{}, unsupported("the data type %.100q is not read", name)
	}
	return element{dtype: d}, nil
}

var (
	numpyType  = lazy.Regexp(`^([<>|])([biufcSUVMm])(\d{1,9})(\[\w+\])?$`)
	numpyKinds = map[string]string{"i": "int", "u": "uint", "f": "float", "c": "complex", "M": "datetime64", "m": "timedelta64"}
	rawType    = lazy.Regexp(`^r(\d{1,9})$`)
)

// elementV2 reads NumPy's description of a type.
func elementV2(v any) (e element, err error) {
	if fields, ok := nested.Items(v); ok {
		return recordOf(fields, elementV2)
	}
	name, ok := v.(string)
	if !ok {
		return e, damaged("a dtype cannot be %.100s", nested.Repr(v))
	}
	match := numpyType().FindStringSubmatch(name)
	if match == nil {
		return namedElement(name)
	}
	size, _ := strconv.Atoi(match[3]) // it has at most nine digits
	switch kind, unit := match[2], match[4]; {
	case kind == "b" && size == 1:
		e.dtype = tensor.Bool
	case (kind == "M" || kind == "m") && size == 8:
		e, err = parsed("%s%s", numpyKinds[kind], unit)
	case numpyKinds[kind] != "":
		e, err = parsed("%s%d%s", numpyKinds[kind], 8*int64(size), unit)
	default:
		e, err = parsed("%s%d%s", kind, size, unit)
	}
	e.bigEndian = match[1] == ">" && e.hasByteOrder()
	return e, err
}

func (e element) hasByteOrder() bool {
	if fields := e.dtype.Fields(); fields != nil {
		return slices.ContainsFunc(fields, func(f tensor.Field) bool { return element{dtype: f.DType}.hasByteOrder() })
	}
	return e.dtype.Size() > 1 && e.dtype.Kind() != tensor.KindBytes && e.dtype[0] != 'V'
}

func elementV3(v any) (element, error) {
	p, err := partOf(v)
	if err != nil {
		return element{}, err
	}
	size, _ := get(p.config, "length_bytes").(int64)
	switch p.name {
	case "fixed_length_utf32":
		if size%4 != 0 {
			return element{}, badField(p.config, "length_bytes")
		}
		return parsed("U%d", size/4)
	case "null_terminated_bytes":
		return parsed("S%d", size)
	case "raw_bytes":
		return parsed("V%d", size)
	case "numpy.datetime64", "numpy.timedelta64":
		kind := p.name[len("numpy."):]
		unit, unitErr := field(p.config, "unit", "generic")
		scale, scaleErr := field(p.config, "scale_factor", int64(1))
		switch err := cmp.Or(unitErr, scaleErr); {
		case err != nil:
			return element{}, err
		case unit == "generic":
			return parsed("%s", kind)
		case scale == 1:
			return parsed("%s[%s]", kind, unit)
		}
		return parsed("%s[%d%s]", kind, scale, unit)
	case "struct", "structured":
		fields, _ := nested.Items(get(p.config, "fields"))
		return recordOf(fields, elementV3)
	}
	if match := rawType().FindStringSubmatch(p.name); match != nil {
		if bits, _ := strconv.Atoi(match[1]); bits%8 == 0 {
			return parsed("V%d", bits/8)
		}
	}
	return namedElement(p.name)
}

// recordOf reads fields that follow each other. Each is a list of a name, a type and perhaps a shape, or an object.
func recordOf(items []any, elementOf func(any) (element, error)) (record element, err error) {
	const maxSize = 1 << 30
	var fields []tensor.Field
	size, hasOrder := int64(0), false
	for _, item := range items {
		described, _ := item.(*nested.Dict)
		if list, ok := nested.Items(item); ok && len(list) <= 3 {
			described = new(nested.Dict)
			for i, v := range list {
				described.Set([]string{"name", "data_type", "shape"}[i], v)
			}
		}
		f := tensor.Field{Offset: int(size)}
		e, err := elementOf(get(described, "data_type"))
		if err == nil {
			f.Name, err = field(described, "name", "")
		}
		if err == nil && get(described, "shape") != nil {
			f.Shape, err = lengths(described, "shape", 0)
		}
		switch f.DType = e.dtype; {
		case err != nil:
			return element{}, err
		case e.isText || e.bits > 0:
			return element{}, unsupported("the type of the field %.100q is not read in a record", f.Name)
		case e.hasByteOrder() && hasOrder && e.bigEndian != record.bigEndian:
			return element{}, unsupported("records whose fields differ in byte order are not read")
		case e.hasByteOrder():
			hasOrder, record.bigEndian = true, e.bigEndian
		}
		if size += product(append([]int{e.dtype.Size()}, f.Shape...)); size > maxSize {
			return element{}, damaged("a record has more than %d bytes", maxSize)
		}
		if f.Name != "" { // or else it is padding
			fields = append(fields, f)
		}
	}
	if record.dtype, err = tensor.RecordOf(int(size), fields); err != nil || size == 0 {
		return element{}, damaged("the fields make no record: %v", cmp.Or[any](err, "they have no bytes"))
	}
	return record, nil
}
