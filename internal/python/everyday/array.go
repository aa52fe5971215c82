package everyday

import (
	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// machineTypes are the types of the array module's format codes from 2 to 17.
// Each has two codes, of which the odd one is big-endian.
var machineTypes = []dtype.Type{
	dtype.Uint16, dtype.Int16, dtype.Uint32, dtype.Int32, dtype.Uint64, dtype.Int64, dtype.Float32, dtype.Float64,
}

// arrayItems reads an array.array, which is a list up to protocol 2, and then bytes.
func arrayItems(o *nested.Object) (any, bool) {
	if o.Class.Name == "array" && len(o.Args) == 2 {
		list, ok := o.Args[1].(*nested.List)
		return list, ok
	}
	if o.Class.Name != "_array_reconstructor" || len(o.Args) != 4 {
		return nil, false
	}
	code, hasCode := o.Args[2].(int64)
	data, hasData := o.Args[3].([]byte)
	var t dtype.Type
	switch {
	case !hasCode || !hasData || code < 0 || code/2 > int64(len(machineTypes)):
		return nil, false
	case code == 0:
		t = dtype.Uint8
	case code == 1:
		t = dtype.Int8
	default:
		t = machineTypes[code/2-1]
	}
	a, err := array.Wrap(data, t, dtype.Order{Big: code%2 == 1}, []int{len(data) / t.Size()})
	if err != nil {
		return nil, false
	}
	return (*tensor.Tensor)(a), true
}
