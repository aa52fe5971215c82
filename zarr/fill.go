package zarr

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"math"
	"math/big"
	"slices"
	"strings"

	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// specialFloats has NumPy's NaN, whose bits are not those of math.NaN.
var specialFloats = map[string]float64{"NaN": math.Float64frombits(0x7ff8 << 48), "Infinity": math.Inf(1), "-Infinity": math.Inf(-1)}

// fillBytes returns a fill value as a chunk would store it, or nil for zeros.
func (e element) fillBytes(v any) ([]byte, error) {
	kind, size := e.dtype.Kind(), e.dtype.Size()
	if v == nil || v == "" || v == int64(0) && kind != tensor.KindFloat {
		return nil, nil
	}
	b, ok := e.encode(v)
	if !ok || len(b) > size {
		return nil, damaged("the fill value of %.100s cannot be %.100s", e.dtype, nested.Repr(v))
	}
	return append(b, make([]byte, size-len(b))...), nil
}

// noteMissing is for version 2, in which xarray takes the fill value for missing. It adds the attribute that says so in version 3.
func (a *array) noteMissing(attributes *nested.Dict) {
	switch a.dtype.Kind() {
	case tensor.KindInt, tensor.KindUint, tensor.KindBool:
		attributes.Set(fillKey, a.fill)
	case tensor.KindFloat:
		b, _ := element{dtype: a.dtype}.encode(a.fill) // fillBytes has checked it
		rounded, _ := tensor.FromBytes(a.dtype, b)
		wide, _ := rounded.Convert(tensor.Float64)
		b, _ = tensor.Bytes(wide)
		attributes.Set(fillKey, base64.StdEncoding.EncodeToString(b))
	default:
		a.src.PassOver("the fill values that xarray takes for missing")
	}
}

// encode may leave out zeros at the end.
func (e element) encode(v any) (b []byte, ok bool) {
	text, isText := v.(string)
	items, isList := nested.Items(v)
	switch kind := e.dtype.Kind(); {
	case kind == tensor.KindText:
		for _, r := range text {
			b = append(b, e.ordered(binary.LittleEndian.AppendUint32(nil, uint32(r)))...)
		}
		return b, isText
	case kind == tensor.KindComplex && isList && len(items) == 2:
		half := element{dtype: tensor.Float64, bigEndian: e.bigEndian}
		if e.dtype == tensor.Complex64 {
			half.dtype = tensor.Float32
		}
		re, reOK := half.number(items[0])
		im, imOK := half.number(items[1])
		return append(re, im...), reOK && imOK
	case kind == tensor.KindDateTime || kind == tensor.KindTimeDelta:
		if v == "NaT" {
			v = int64(math.MinInt64)
		}
		return element{dtype: tensor.Int64, bigEndian: e.bigEndian}.number(v)
	case kind != tensor.KindBytes && kind != tensor.KindOpaque && kind != tensor.KindRecord:
		return e.number(v)
	case isText:
		b, err := base64.StdEncoding.DecodeString(text)
		return b, err == nil
	case isList:
		for _, item := range items {
			n, ok := item.(int64)
			if b = append(b, byte(n)); !ok || n != int64(byte(n)) {
				return nil, false
			}
		}
		return b, true
	}
	return e.record(v)
}

// record encodes an object that has a value for each field.
func (e element) record(v any) ([]byte, bool) {
	values, ok := v.(*nested.Dict)
	b := make([]byte, e.dtype.Size())
	for _, f := range e.dtype.Fields() {
		value, err := element{dtype: f.DType, bigEndian: e.bigEndian}.fillBytes(get(values, f.Name))
		ok = ok && err == nil && f.Shape == nil
		copy(b[f.Offset:], value)
	}
	return b, ok && e.dtype.Kind() == tensor.KindRecord
}

func (e element) number(v any) ([]byte, bool) {
	var scalar *tensor.Tensor
	switch v := v.(type) {
	case bool:
		scalar = tensor.Scalar(v)
	case int64:
		scalar = tensor.Scalar(v)
	case *big.Int:
		f, _ := v.Float64()
		if scalar = tensor.Scalar(f); v.IsUint64() {
			scalar = tensor.Scalar(v.Uint64())
		}
	case float64:
		if scalar = tensor.Scalar(v); math.IsNaN(v) {
			scalar = tensor.Scalar(specialFloats["NaN"])
		}
	case string:
		if digits, isBits := strings.CutPrefix(v, "0x"); isBits {
			b, err := hex.DecodeString(digits)
			slices.Reverse(b)
			return e.ordered(b), err == nil && len(b) == e.dtype.Size()
		}
		f, ok := specialFloats[v]
		if scalar = tensor.Scalar(f); !ok {
			return nil, false
		}
	default:
		return nil, false
	}
	converted, err := scalar.Convert(e.dtype)
	if err != nil {
		return nil, false
	}
	b, err := tensor.Bytes(converted)
	if e.dtype.Kind() == tensor.KindComplex { // only the real part is set
		b = b[:len(b)/2]
	}
	return e.ordered(b), err == nil
}

// ordered turns a little-endian number into e's byte order, in place.
func (e element) ordered(b []byte) []byte {
	if e.bigEndian {
		slices.Reverse(b)
	}
	return b
}
