package matfile

import (
	"math"
	"math/big"
	"unicode/utf16"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/nested"
)

const (
	mapClass       = "containers.Map"
	tableClass     = "table"
	timetableClass = "timetable"
)

// dictClasses are those that convert turns into dicts.
var dictClasses = []string{mapClass, tableClass, timetableClass}

// convert returns the value that an object stands for. It reports false for an
// unknown class, and for a known one that does not have the usual properties.
func (r *resolver) convert(class string, properties *nested.Dict) (v any, known bool) {
	if r.Failed() {
		return nil, true
	}
	switch class {
	case "string":
		return r.stringArray(field(properties, "any"))
	case "categorical":
		return r.categorical(field(properties, "codes"), field(properties, "categoryNames"))
	case "datetime":
		return r.datetime(properties)
	case "duration":
		return r.times(field(properties, "millis"), durationType, durationMicros)
	case tableClass:
		return r.table(properties)
	case timetableClass:
		return r.timetable(properties)
	case mapClass:
		return r.mapOf(field(properties, "serialization"))
	}
	return nil, false
}

// stringArray reads a version, the rank, the dimensions, the length of each string, and their UTF-16 units.
func (r *values) stringArray(packed any) (any, bool) {
	if !isDense(packed, dtype.Uint64) {
		return nil, false
	}
	words := elements[uint64](r, packed, dtype.Uint64)
	if len(words) < 2 || words[0] != 1 {
		return nil, false
	}
	rank := min(words[1], uint64(len(words)-2))
	g, ok := gridOf(words[2:][:rank])
	lengths := words[2+rank:]
	if !ok || rank != words[1] || countOf(g) > int64(len(lengths)) {
		r.damaged("a string array of %d words cannot have the shape that it declares", len(words))
		return nil, true
	}
	var units []uint16
	for _, word := range lengths[countOf(g):] {
		units = append(units, uint16(word), uint16(word>>16), uint16(word>>32), uint16(word>>48))
	}
	items := make([]any, countOf(g))
	for i := range items {
		switch length := lengths[i]; {
		case length == math.MaxUint64: // missing
		case length > uint64(len(units)):
			r.damaged("a string has %d characters, but only %d are left for it", length, len(units))
			return nil, true
		default:
			items[i] = string(utf16.Decode(units[:length]))
			units = units[length:]
		}
	}
	return r.arranged(items, g, "string"), true
}

func (r *values) categorical(codes, names any) (any, bool) {
	if arrayOf(codes) == nil || names == nil {
		return nil, false
	}
	categories := []any{nil} // for the code of an undefined element
	for _, name := range r.texts(names) {
		categories = append(categories, name)
	}
	return r.decoded(codes, categories, "categorical"), true
}

// enumeration returns the names of the members.
func (r *resolver) enumeration(reference any, class string) any {
	var members []any
	for _, id := range elements[uint32](&r.values, field(reference, "ValueNames"), dtype.Uint32) {
		members = append(members, r.name(id))
	}
	return r.decoded(field(reference, "ValueIndices"), members, class)
}

// decoded returns the name that each code stands for.
func (r *values) decoded(codes any, names []any, class string) any {
	indexes := elements[uint32](r, codes, dtype.Uint32)
	items := make([]any, len(indexes))
	for i := 0; i < len(items) && !r.Failed(); i++ {
		items[i] = pick(r, "the category", names, indexes[i])
	}
	if r.Failed() {
		return nil
	}
	return r.arranged(items, arrayOf(codes).Shape(), class)
}

func (r *values) mapOf(serialization any) (any, bool) {
	stored, hasKeys := nested.Items(field(serialization, "keys"))
	items, hasValues := nested.Items(field(serialization, "values"))
	if !hasKeys || !hasValues || !r.spend(field(serialization, "keys"), int64(len(stored))) {
		return nil, false
	}
	keys := make([]any, len(stored))
	for i, key := range stored {
		keys[i] = r.mapKey(key)
	}
	return r.dict(mapClass, keys, items), true
}

// mapKey returns a string or a number. A whole double becomes an integer, so that its path is "1" and not "1.0".
func (r *values) mapKey(key any) any {
	switch _, isText := key.(string); {
	case isText:
		return key
	case isDense(key, dtype.Int64):
		return scalar[int64](r, key, dtype.Int64)
	case isDense(key, dtype.Uint64):
		n := new(big.Int).SetUint64(scalar[uint64](r, key, dtype.Uint64))
		if n.IsInt64() {
			return n.Int64()
		}
		return n
	}
	x := scalar[float64](r, key, dtype.Float64)
	if x == math.Trunc(x) && math.Abs(x) < 1<<63 {
		return int64(x)
	}
	return x
}

// dict pairs keys with items.
func (r *values) dict(class string, keys, items []any) *nested.Dict {
	d := &nested.Dict{Origin: marker(class)}
	for i := range min(len(keys), len(items)) {
		if text, ok := keys[i].(string); ok && !r.spend(text, int64(len(text)/maxNameSize)) { // hashing it takes time
			return d
		}
		d.Set(keys[i], items[i])
	}
	if d.Len() != len(keys) || d.Len() != len(items) {
		r.damaged("a %s has %d values, and %d distinct names for them", class, len(items), d.Len())
	}
	return d
}
