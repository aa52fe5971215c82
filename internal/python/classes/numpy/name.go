package numpy

import (
	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/nested"
)

// DTypeOf returns the type that numpy.dtype("f4") or numpy.float32 stands for.
// It reports false for records, subarrays and objects.
func DTypeOf(o *nested.Object) (dtype.Type, bool) {
	if o.Construction == nested.Named {
		return typeNamed(o.Class)
	}
	state, ok := parseState(o.State)
	if !ok || state.subarray != nil || state.names != nil {
		return "", false
	}
	e, err := new(reader).parseElement(o, 0) // only records and subarrays need a loader
	if err != nil {
		return "", false
	}
	return e.dtype, e.dtype != ""
}
