package safetensors

import (
	"slices"

	"github.com/tensorio/tensorio/internal/core/dtype"
)

// element is one of the format's element types.
type element struct {
	name  string
	dtype dtype.Type
	bits  int64
}

// elements is in the order in which the official writer lays tensors out.
// Wide types come first, so every tensor is aligned.
var elements = []element{
	{"U64", dtype.Uint64, 64},
	{"I64", dtype.Int64, 64},
	{"F64", dtype.Float64, 64},
	{"C64", dtype.Complex64, 64},
	{"F32", dtype.Float32, 32},
	{"U32", dtype.Uint32, 32},
	{"I32", dtype.Int32, 32},
	{"BF16", dtype.BFloat16, 16},
	{"F16", dtype.Float16, 16},
	{"U16", dtype.Uint16, 16},
	{"I16", dtype.Int16, 16},
	{"F8_E5M2FNUZ", dtype.Float8E5M2FNUZ, 8},
	{"F8_E4M3FNUZ", dtype.Float8E4M3FNUZ, 8},
	{"F8_E8M0", dtype.Float8E8M0FNU, 8},
	{"F8_E4M3", dtype.Float8E4M3FN, 8},
	{"F8_E5M2", dtype.Float8E5M2, 8},
	{"I8", dtype.Int8, 8},
	{"U8", dtype.Uint8, 8},
	{"F6_E3M2", dtype.Float6E3M2FN, 6},
	{"F6_E2M3", dtype.Float6E2M3FN, 6},
	{"F4", dtype.Float4E2M1FNx2, 4}, // the header's shape counts values, and the dtype's counts pairs
	{"BOOL", dtype.Bool, 8},
}

func elementNamed(name string) int {
	return slices.IndexFunc(elements, func(e element) bool { return e.name == name })
}

func elementFor(t dtype.Type) int {
	return slices.IndexFunc(elements, func(e element) bool { return e.dtype == t })
}
