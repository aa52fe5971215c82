package record

import (
	"encoding"
	"encoding/json"
	"math/big"
	"reflect"
	"slices"
	"time"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/tree/prepare"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/record/internal/fields"
	"github.com/tensorio/tensorio/record/internal/keyspace"
	"github.com/tensorio/tensorio/tensor"
)

var (
	tensorType          = reflect.TypeFor[*tensor.Tensor]()
	bigIntType          = reflect.TypeFor[big.Int]()
	timeType            = reflect.TypeFor[time.Time]()
	durationType        = reflect.TypeFor[time.Duration]()
	marshalerType       = reflect.TypeFor[Marshaler]()
	unmarshalerType     = reflect.TypeFor[Unmarshaler]()
	textMarshalerType   = reflect.TypeFor[encoding.TextMarshaler]()
	textUnmarshalerType = reflect.TypeFor[encoding.TextUnmarshaler]()
	jsonUnmarshalerType = reflect.TypeFor[json.Unmarshaler]()
	treePackage         = reflect.TypeFor[nested.Dict]().PkgPath()
)

var structs = fields.Analyzer{Opaque: func(t reflect.Type) bool {
	return isTensorType(t) || isTreeType(t) || hasMethods(t, unmarshalerType, textUnmarshalerType)
}}

// hasMethods reports whether a pointer to t implements one of the interfaces.
func hasMethods(t reflect.Type, interfaces ...reflect.Type) bool {
	return slices.ContainsFunc(interfaces, reflect.PointerTo(t).Implements)
}

func isTensorType(t reflect.Type) bool { return t == tensorType || t == tensorType.Elem() }

// isTreeType reports whether t is one of package nested's containers.
func isTreeType(t reflect.Type) bool {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return t.PkgPath() == treePackage && (t.Kind() == reflect.Struct || t.Kind() == reflect.Slice)
}

func isListType(t reflect.Type) bool { return t.Kind() == reflect.Slice || t.Kind() == reflect.Array }

// numericRank returns how many levels of slices and arrays t has, and whether its elements are numbers.
func numericRank(t reflect.Type) (rank int, numeric bool) {
	element, rank := prepare.Element(t)
	_, _, numeric = prepare.DTypeOf(element)
	return rank, numeric
}

// hasSlice reports whether one of the first levels of t is a slice.
func hasSlice(t reflect.Type, levels int) bool {
	return levels > 0 && (t.Kind() == reflect.Slice || hasSlice(t.Elem(), levels-1))
}

// pointee returns t without its pointers, other than a tensor's.
func pointee(t reflect.Type) reflect.Type {
	for i := 0; t.Kind() == reflect.Pointer && t != tensorType && i < maxHops; i++ {
		t = t.Elem()
	}
	return t
}

// isWrapper reports whether t is a struct that only embeds another type.
func isWrapper(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && t.NumField() == 1 && t.Field(0).Anonymous && t.Field(0).IsExported()
}

// hasOnlyUnexported reports whether t, like time.Time, holds something but has no field with a key.
func hasOnlyUnexported(t reflect.Type, info *fields.Struct) bool {
	return len(info.Fields) == 0 &&
		slices.ContainsFunc(reflect.VisibleFields(t), func(f reflect.StructField) bool { return !f.IsExported() && !f.Anonymous })
}

// needsNamedKeys reports whether a struct has fields, none of which has an index for its key.
func needsNamedKeys(info *fields.Struct) bool {
	return len(info.Fields) > 0 && !slices.ContainsFunc(info.Fields, func(f fields.Field) bool { return keyspace.IsIndex(f.Path[0]) })
}

// isRow reports whether t is a plain struct with named keys, such as a row of a table.
func isRow(t reflect.Type) bool {
	if t.Kind() != reflect.Struct || structs.Opaque(t) {
		return false
	}
	info, err := structs.Of(t)
	return err == nil && needsNamedKeys(info)
}

func takesText(t reflect.Type) bool {
	return t.Kind() == reflect.String || t == durationType || hasMethods(t, textUnmarshalerType, jsonUnmarshalerType)
}

// hasJSONMethod reports whether t is read by its UnmarshalJSON. A method that may be
// promoted from an embedded field does not count, since it would leave the other fields empty.
func hasJSONMethod(t reflect.Type) bool {
	if t.PkgPath() == "" || t == bigIntType || t == timeType || !hasMethods(t, jsonUnmarshalerType) {
		return false
	}
	for i := 0; t.Kind() == reflect.Struct && i < t.NumField(); i++ {
		if f := t.Field(i); f.Anonymous && t.NumField() > 1 && hasMethods(pointee(f.Type), jsonUnmarshalerType) {
			return false
		}
	}
	return true
}

// receiver returns the address of v as an I. It first allocates the embedded pointers
// that the method may be promoted from, and reports false if it cannot.
func receiver[I any](v reflect.Value) (I, bool) {
	self, ok := v.Addr().Interface().(I)
	for i := 0; ok && v.Kind() == reflect.Struct && i < v.NumField(); i++ {
		if field := v.Field(i); isNilEmbedded[I](v, i) {
			ok = field.Kind() == reflect.Pointer && field.CanSet()
			if ok {
				field.Set(reflect.New(field.Type().Elem()))
			}
		}
	}
	return self, ok
}

// callMethod calls a method of the interface I on v.
func callMethod[I, A any](v reflect.Value, method func(I, A) error, argument A) error {
	self, ok := receiver[I](v)
	if !ok {
		return fault.Type("%v inherits its Unmarshal method from an embedded field that is nil; set that field first", v.Type())
	}
	return method(self, argument)
}

func isNilEmbedded[I any](v reflect.Value, i int) bool {
	field := v.Field(i)
	return v.Type().Field(i).Anonymous && isNil(field) && field.Type().Implements(reflect.TypeFor[I]())
}

func isNillable(t reflect.Type) bool {
	kind := t.Kind()
	return kind == reflect.Pointer || kind == reflect.Interface || kind == reflect.Map || kind == reflect.Slice
}

func isNil(v reflect.Value) bool { return isNillable(v.Type()) && v.IsNil() }

// newValue returns an addressable zero value.
func newValue(t reflect.Type) reflect.Value { return reflect.New(t).Elem() }

// put sets an entry of a map that may be nil.
func put[M ~map[K]V, K comparable, V any](m *M, key K, value V) {
	if *m == nil {
		*m = M{}
	}
	(*m)[key] = value
}
