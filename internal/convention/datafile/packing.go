package datafile

import (
	"encoding/base64"
	"encoding/binary"
	"math"
	"slices"
	"strings"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/engine/kernel"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// The attributes of NetCDF's packed and missing values, which are decoded as xarray does.
const (
	scaleKey    = "scale_factor"
	offsetKey   = "add_offset"
	fillKey     = "_FillValue"
	missingKey  = "missing_value"
	unsignedKey = "_Unsigned"
)

var packingKeys = []string{scaleKey, offsetKey, fillKey, missingKey, unsignedKey}

func isPacked(n *Node) bool {
	t := n.tensor()
	if t == nil || n.Attributes.Len() == 0 {
		return false
	}
	switch t.DType().Kind() {
	case tensor.KindFloat:
		return isScaled(n) || len(missingCodes(n)) > 0
	case tensor.KindInt, tensor.KindUint:
		return isScaled(n) || codesType(n) != t.DType()
	}
	return false
}

func isScaled(n *Node) bool { return n.attribute(scaleKey) != nil || n.attribute(offsetKey) != nil }

// codesType returns the dtype of the codes, since the classic format stores unsigned integers as signed ones.
func codesType(n *Node) tensor.DType {
	d := n.tensor().DType()
	switch unsigned := n.text(unsignedKey); {
	case unsigned == "true" && d.Kind() == tensor.KindInt:
		return "u" + d
	case unsigned == "false" && d.Kind() == tensor.KindUint:
		return tensor.DType(strings.TrimPrefix(string(d), "u"))
	}
	return d
}

// fillCodes returns the _FillValue, with the sign that the codes have.
func fillCodes(n *Node) []float64 {
	// In Zarr, xarray stores a float's bytes.
	if bits, err := base64.StdEncoding.DecodeString(n.text(fillKey)); err == nil && len(bits) == 8 {
		return []float64{math.Float64frombits(binary.LittleEndian.Uint64(bits))}
	}
	codes, d := numbers(n.attribute(fillKey)), codesType(n)
	all := math.Ldexp(1, 8*d.Size())
	for i, code := range codes {
		switch {
		case d == n.tensor().DType():
		case d.Kind() == tensor.KindUint && code < 0:
			codes[i] += all
		case d.Kind() == tensor.KindInt && code >= all/2:
			codes[i] -= all
		}
	}
	return codes
}

func missingCodes(n *Node) []float64 {
	return slices.DeleteFunc(append(fillCodes(n), numbers(n.attribute(missingKey))...), math.IsNaN)
}

func decodePacked(_ *file, n, _ *Node) (*Node, error) {
	const maxMissing = 1 << 10 // each element is compared with all of them
	t := n.tensor()
	codes, err := t.Reinterpret(codesType(n))
	if err != nil {
		return nil, err
	}
	if !isScaled(n) && t.DType().Kind() != tensor.KindFloat {
		meant := n.as(codes, unsignedKey)
		if fill := fillCodes(n); len(fill) == 1 {
			meant.Attributes.Set(fillKey, int64(fill[0]))
		}
		return meant, nil
	}
	packing := &kernel.Packing{Missing: missingCodes(n)}
	if len(packing.Missing) > maxMissing {
		return nil, fault.Unsupported("it has %d missing values", len(packing.Missing))
	}
	if packing.Scale, err = factor(n, scaleKey, 1); err != nil {
		return nil, err
	}
	if packing.Offset, err = factor(n, offsetKey, math.Copysign(0, -1)); err != nil {
		return nil, err
	}
	floats, err := (*array.Array)(codes).Convert(unpackedType(n))
	if err != nil {
		return nil, err
	}
	values := floats.Unpacked(packing)
	if !isScaled(n) && t.DType().Size() < 4 {
		values, err = values.Convert(dtype.Type(t.DType()))
	}
	return n.as((*tensor.Tensor)(values), packingKeys...), err
}

func factor(n *Node, key string, otherwise float64) (float64, error) {
	switch v := n.attribute(key); {
	case v == nil:
		return otherwise, nil
	case len(numbers(v)) != 1:
		return 0, fault.Unsupported("its %s is %s, and not one number", key, nested.Describe(v))
	default:
		return numbers(v)[0], nil
	}
}

func unpackedType(n *Node) dtype.Type {
	d := n.tensor().DType()
	single := isFloat32(n, scaleKey)
	switch {
	case !isScaled(n):
		single = d.Size() <= 4
	case n.attribute(offsetKey) != nil: // a float32 cannot hold all integers of 32 bits
		single = single && isFloat32(n, offsetKey) && (d.Size() != 4 || d.Kind() == tensor.KindFloat)
	}
	if single {
		return dtype.Float32
	}
	return dtype.Float64
}

func isFloat32(n *Node, key string) bool {
	t, isTensor := n.attribute(key).(*tensor.Tensor)
	_, isExact := n.Exact[key].(float32)
	return isExact || isTensor && t.DType() == tensor.Float32
}
