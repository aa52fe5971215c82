package safetensors

import (
	"slices"

	"github.com/tensorio/tensorio/tensor"
)

// element is one of the format's element types.
type element struct {
	name  string
	dtype tensor.DType
	bits  int64
}

// elements is in the order in which the official writer lays tensors out.
// Wide types come first, so every tensor is aligned.
var elements = []element{
	{"U64", tensor.Uint64, 64},
	{"I64", tensor.Int64, 64},
	{"F64", tensor.Float64, 64},
	{"C64", tensor.Complex64, 64},
	{"F32", tensor.Float32, 32},
	{"U32", tensor.Uint32, 32},
	{"I32", tensor.Int32, 32},
	{"BF16", tensor.BF16, 16},
	{"F16", tensor.Float16, 16},
	{"U16", tensor.Uint16, 16},
	{"I16", tensor.Int16, 16},
	{"F8_E5M2FNUZ", tensor.Float8E5M2FNUZ, 8},
	{"F8_E4M3FNUZ", tensor.Float8E4M3FNUZ, 8},
	{"F8_E8M0", tensor.Float8E8M0FNU, 8},
	{"F8_E4M3", tensor.Float8E4M3FN, 8},
	{"F8_E5M2", tensor.Float8E5M2, 8},
	{"I8", tensor.Int8, 8},
	{"U8", tensor.Uint8, 8},
	{"F6_E3M2", tensor.Float6E3M2FN, 6},
	{"F6_E2M3", tensor.Float6E2M3FN, 6},
	{"F4", tensor.Float4E2M1FNx2, 4}, // the header's shape counts values, and the dtype's counts pairs
	{"BOOL", tensor.Bool, 8},
}

func elementNamed(name string) int {
	return slices.IndexFunc(elements, func(e element) bool { return e.name == name })
}

func elementFor(t tensor.DType) int {
	return slices.IndexFunc(elements, func(e element) bool { return e.dtype == t })
}
