package zarr

import (
	"cmp"
	"encoding/base64"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/core/lazy"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// planArray makes n an array, if v can be one.
func (e *encoder) planArray(n *plannedNode, v any, attributes *nested.Dict) (isArray bool, err error) {
	var dataType, fill any = "string", ""
	serializer := named("vlen-utf8")
	var shape []int
	elementSize := int64(0)
	if n.tensor = tensorOf(v); n.tensor != nil {
		if err := codec.CheckDense(n.tensor, "Zarr"); err != nil {
			return false, err
		}
		if dataType, fill, err = describeType(n.tensor.DType()); err != nil {
			return false, err
		}
		shape, elementSize, serializer = n.tensor.Shape(), int64(n.tensor.DType().Size()), named("bytes", "endian", "little")
	} else if shape, isArray = stringsOf(v, &n.strings); !isArray {
		n.strings = nil
		return false, nil
	} else {
		for _, text := range n.strings {
			if elementSize += 4 + int64(len(text)); !utf8.ValidString(text) {
				return false, cannotSave("the string %.100q is not UTF-8", text)
			}
		}
		elementSize = max(1, elementSize/int64(max(1, len(n.strings))))
	}
	n.layout = newLayout(shape, max(1, e.chunkBytes/elementSize))
	codecs := []any{serializer}
	if e.compress {
		codecs = append(codecs, named("zstd", "level", 3, "checksum", true))
	}
	if n.layout.isSharded() {
		index := []any{named("bytes", "endian", "little"), object("name", "crc32c")}
		codecs = []any{named(shardingCodec, "chunk_shape", n.layout.chunk, "codecs", codecs, "index_codecs", index, "index_location", "end")}
	}
	n.document = object(
		"zarr_format", 3, "node_type", "array", "shape", append([]int{}, shape...), "data_type", dataType,
		"chunk_grid", named("regular", "chunk_shape", n.layout.fileShape()),
		"chunk_key_encoding", named("default", "separator", writtenKeys.separator),
		"fill_value", fill, "codecs", codecs,
	)
	own := new(nested.Dict)
	for key, v := range attributes.All() {
		if key == dimensionsKey && namesAxes(v, len(shape)) {
			n.document.Set("dimension_names", v)
		} else {
			own.Set(key, v)
		}
	}
	n.document.Set("attributes", own)
	return true, nil
}

func namesAxes(v any, rank int) bool {
	names, ok := nested.Items(v)
	return ok && len(names) == rank && !slices.ContainsFunc(names, func(name any) bool {
		_, isText := name.(string)
		return !isText && name != nil
	})
}

// tensorOf returns nil unless v is a tensor, bytes or a number.
func tensorOf(v any) *tensor.Tensor {
	switch v := v.(type) {
	case *tensor.Tensor:
		return v
	case []byte:
		t, _ := tensor.New(v) // a vector always fits
		return t
	case bool:
		return tensor.Scalar(v)
	case int64:
		return tensor.Scalar(v)
	case float64:
		return tensor.Scalar(v)
	case complex128:
		return tensor.Scalar(v)
	}
	return nil
}

// stringsOf adds the strings of v to all, and reports whether v is a string, or lists of them that have a shape.
func stringsOf(v any, all *[]string) (shape []int, ok bool) {
	if text, ok := v.(string); ok {
		*all = append(*all, text)
		return nil, true
	}
	items, ok := nested.Items(v)
	for i, item := range items {
		inner, ok := stringsOf(item, all)
		if !ok || i > 0 && !slices.Equal(inner, shape) {
			return nil, false
		}
		shape = inner
	}
	return append([]int{len(items)}, shape...), ok
}

var timeType = lazy.Regexp(`^(datetime64|timedelta64)(?:\[(\d*)(\w+)\])?$`)

// describeType returns the data_type of a dtype, and the fill_value for its zero.
func describeType(d tensor.DType) (dataType, fill any, err error) {
	switch kind, size := d.Kind(), d.Size(); {
	case d == tensor.Bool:
		return "bool", false, nil
	case d == tensor.Complex64 || d == tensor.Complex128:
		return string(d), []any{0.0, 0.0}, nil
	case d == tensor.Float8E8M0FNU: // it has no zero
		return string(d), "0x00", nil
	case slices.Contains(plainTypes, d):
		return string(d), 0, nil
	case size == 0:
	case kind == tensor.KindText:
		return named("fixed_length_utf32", "length_bytes", size), "", nil
	case kind == tensor.KindBytes:
		return named("null_terminated_bytes", "length_bytes", size), "", nil
	case d[0] == 'V':
		return named("raw_bytes", "length_bytes", size), base64.StdEncoding.EncodeToString(make([]byte, size)), nil
	case kind == tensor.KindDateTime || kind == tensor.KindTimeDelta:
		match := timeType().FindStringSubmatch(string(d))
		scale, err := strconv.Atoi(cmp.Or(match[2], "1"))
		return named("numpy."+match[1], "unit", cmp.Or(match[3], "generic"), "scale_factor", scale), 0, err
	case kind == tensor.KindRecord:
		return describeRecord(d)
	}
	return nil, nil, cannotSave("Zarr has no type for %s; convert it first", d)
}

func describeRecord(d tensor.DType) (dataType, fill any, err error) {
	var fields []any
	fills, end := new(nested.Dict), 0
	for _, f := range d.Fields() {
		if f.Offset != end || f.Shape != nil {
			break
		}
		fieldType, fieldFill, err := describeType(f.DType)
		if err != nil {
			return nil, nil, err
		}
		fields = append(fields, object("name", f.Name, "data_type", fieldType))
		fills.Set(f.Name, fieldFill)
		end += f.DType.Size()
	}
	if end != d.Size() || len(fields) != len(d.Fields()) {
		return nil, nil, cannotSave("Zarr cannot hold records with gaps, or with fields that are arrays; save the fields separately")
	}
	return named("struct", "fields", fields), fills, nil
}
