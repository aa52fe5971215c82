package pandas

import (
	"slices"
	"strings"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/python/pickle/unpickle"
	"github.com/tensorio/tensorio/nested"
)

// values returns the contents of a pandas array, as a tensor or a list. An array of an unknown class is returned unchanged.
func (r *reader) values(v any, depth int) any {
	o, ok := r.Built(v).(*nested.Object)
	if !ok || !isPandas(o.Class) || depth > 1 || r.Err != nil {
		return r.Built(v)
	}
	class, elementType, data := r.backing(o)
	switch class {
	case "DatetimeArray", "TimedeltaArray", "StringArray", "StringArrayNumpySemantics", "NumpyExtensionArray", "PandasArray":
		if data != nil {
			return data
		}
	case "IntegerArray", "FloatingArray", "BooleanArray":
		return r.masked(o, data, r.get(o.State, "_mask"))
	case "PeriodArray":
		if name, ok := onlyArgument(elementType, "PeriodDtype").(string); ok {
			return r.Periods(data, strings.TrimSuffix(strings.TrimPrefix(name, "period["), "]"))
		}
	case "Categorical":
		return r.categorical(o, elementType, data, depth)
	case "ArrowStringArray", "ArrowStringArrayNumpySemantics", "ArrowExtensionArray":
		return r.arrow(o, r.get(o.State, "_pa_array", "_data"))
	}
	return o
}

// backing returns the class of an array, its dtype, and the NumPy array inside it.
func (r *reader) backing(o *nested.Object) (class string, elementType, data any) {
	state, _ := o.State.(nested.Tuple)
	if o.Class.Name != "__pyx_unpickle_NDArrayBacked" || len(o.Args) == 0 || len(state) < 2 {
		return o.Class.Name, r.get(o.State, "_dtype"), r.get(o.State, "_ndarray", "_codes", "_data")
	}
	g, _ := unpickle.NameOf(o.Args[0])
	return g.Name, state[0], r.Built(state[1])
}

// masked returns the data with its mask if any value is missing, since the values under the mask mean nothing.
func (r *reader) masked(o *nested.Object, data, mask any) any {
	a, ok := vector(mask)
	switch {
	case !ok || a.DType() != dtype.Bool || data == nil:
		return o
	case slices.ContainsFunc(r.bytes(a), func(missing byte) bool { return missing != 0 }):
		return r.pair("data", data, "mask", mask)
	}
	return data
}

func (r *reader) categorical(o *nested.Object, elementType, codes any, depth int) any {
	described, _ := elementType.(*nested.Object)
	if described == nil {
		return o
	}
	categories := r.values(r.get(indexFields(r.get(described.State, "categories", "_categories")), "data"), depth+1)
	if categories == nil {
		return o
	}
	return r.Categorical(codes, categories)
}
