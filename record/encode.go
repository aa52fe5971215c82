package record

import (
	"encoding"
	"encoding/json"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/tree/dispatch"
	"github.com/tensorio/tensorio/internal/tree/prepare"
	"github.com/tensorio/tensorio/internal/tree/walk"
	"github.com/tensorio/tensorio/record/internal/fields"
	"github.com/tensorio/tensorio/tensor"
	"github.com/tensorio/tensorio/textfile"
)

// encoder turns Go values into drafts. A second pass chooses between nested dicts and
// dotted keys, since that choice depends on everything inside a value.
type encoder struct {
	scope        *scope.Scope
	saver        *dispatch.Saver
	format       codec.Traits
	allowMissing bool
	filtered     bool // an option leaves keys out

	path   []string // not unwound after an error, so that it names the key
	depth  int
	steps  int64
	drafts map[reference]*draft // nil for a value that is still being encoded
}

// reference identifies a pointer, a map or a slice. It includes the layout, since two tags may save one value differently.
type reference struct {
	id     walk.ID
	t      reflect.Type
	layout *fields.Layout
}

func (e *encoder) root(src any) (any, error) {
	d, err := e.encodeValue(reflect.ValueOf(src), nil)
	if err != nil {
		return nil, fault.AtKey(err, strings.Join(e.path[:min(len(e.path), 16)], "."))
	}
	if d.size > e.scope.Limits.Values {
		return nil, fault.Limit("Values", e.scope.Limits.Values, "a count of %d values", d.size)
	}
	return d.tree(e.format.Nested, true)
}

func (e *encoder) child(key string, v reflect.Value, layout *fields.Layout) (*draft, error) {
	e.path = append(e.path, key)
	d, err := e.encodeValue(v, layout)
	if err == nil {
		e.path = e.path[:len(e.path)-1]
	}
	return d, err
}

// encodeValue returns the draft of v. It encodes a shared value only once, and refuses a cycle.
func (e *encoder) encodeValue(v reflect.Value, layout *fields.Layout) (*draft, error) {
	if v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	if !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil() {
		return leafDraft(nil), nil
	}
	e.steps++
	if err := e.scope.Poll(e.steps); err != nil {
		return nil, err
	}
	e.depth++
	defer func() { e.depth-- }()
	// One level of the tree can take three calls: a pointer, an adapter and the container.
	if err := e.scope.Limits.CheckDepth(e.depth / 3); err != nil {
		return nil, err
	}
	if !isNillable(v.Type()) || v.IsNil() || v.Kind() == reflect.Slice && v.Len() == 0 {
		return e.encodeNew(v, layout)
	}
	at := reference{walk.IDOf(v.Interface()), v.Type(), layout}
	if d, seen := e.drafts[at]; d != nil {
		return d, nil
	} else if seen {
		return nil, fault.Type("the %v contains itself", v.Type())
	}
	put(&e.drafts, at, nil)
	d, err := e.encodeNew(v, layout)
	e.drafts[at] = d
	return d, err
}

func (e *encoder) encodeNew(v reflect.Value, layout *fields.Layout) (*draft, error) {
	t := v.Type()
	switch {
	case t == tensorType:
		return tensorDraft((*array.Array)(v.Interface().(*tensor.Tensor)).Resolve(), layout, false)
	case isTensorType(t), t == bigIntType, isTreeType(t) && t.Kind() == reflect.Struct:
		return e.encodeValue(addressOf(v), layout)
	case isTreeType(t), t == reflect.PointerTo(bigIntType):
		return treeDraft(v.Interface()), checkNoLayout(layout, false)
	}
	if replacement, ok, err := e.custom(v); err != nil {
		return nil, err
	} else if ok {
		return e.encodeValue(reflect.ValueOf(replacement), layout)
	}
	if layout == nil && !e.format.NumbersAsTensors && hasJSONMethod(t) {
		if self, ok := addressOf(v).Interface().(json.Marshaler); ok && !embedsNil[json.Marshaler](v) {
			return e.encodeJSON(v, self)
		}
	}
	return e.encodeBuiltIn(v, layout)
}

func (e *encoder) encodeBuiltIn(v reflect.Value, layout *fields.Layout) (*draft, error) {
	t := v.Type()
	if a, ok, err := prepare.ArrayOf(v); err != nil {
		return nil, err
	} else if ok && (len(a.Shape()) > 0 || layout != nil || e.format.NumbersAsTensors) && !e.adaptsElements(v) {
		if layout == nil {
			markPlain(a, t)
		}
		return tensorDraft(a, layout, len(a.Shape()) == 1)
	}
	switch t.Kind() {
	case reflect.Pointer:
		return e.encodeValue(v.Elem(), layout)
	case reflect.Struct:
		return e.encodeStruct(v, layout)
	case reflect.Map:
		return e.encodeMap(v, layout)
	case reflect.Slice, reflect.Array:
		return e.encodeList(v, layout)
	}
	scalar, ok := prepare.Scalar(v)
	if !ok {
		return nil, fault.Type("cannot save a %v; tag the field \"-\"", t)
	}
	if f, isFloat := scalar.(float64); isFloat && e.format.Text && t.Kind() == reflect.Float32 {
		// Write 0.1, not 0.10000000149011612.
		if short, _ := strconv.ParseFloat(strconv.FormatFloat(f, 'g', -1, 32), 64); float32(short) == float32(f) {
			scalar = short
		}
	}
	d := leafDraft(scalar)
	d.number = v
	return d, nil
}

// markPlain spares a from casts if it was made of a float64, which is Python's plain float.
func markPlain(a *array.Array, from reflect.Type) {
	if from.Kind() == reflect.Float64 {
		a.SetOrigin(prepare.PlainNumber{})
	}
}

func addressOf(v reflect.Value) reflect.Value {
	if v.CanAddr() {
		return v.Addr()
	}
	copied := reflect.New(v.Type())
	copied.Elem().Set(v)
	return copied
}

// custom returns what an adapter or a method of v or &v saves in place of v.
func (e *encoder) custom(v reflect.Value) (replacement any, ok bool, err error) {
	if v.Kind() == reflect.Pointer {
		v = v.Elem()
	}
	address := addressOf(v).Interface()
	for _, candidate := range []any{address, v.Interface()} {
		replacement, ok, err = e.saver.Registered(candidate)
		if ok || err != nil {
			return replacement, ok, err
		}
	}
	if self, ok := address.(Marshaler); ok && !embedsNil[Marshaler](v) {
		replacement, err = self.MarshalTree()
		return replacement, true, err
	}
	if self, ok := address.(encoding.TextMarshaler); ok && !embedsNil[encoding.TextMarshaler](v) {
		text, err := self.MarshalText()
		return string(text), true, err
	}
	return nil, false, nil
}

func embedsNil[I any](v reflect.Value) bool {
	for i := 0; v.Kind() == reflect.Struct && i < v.NumField(); i++ {
		if isNilEmbedded[I](v, i) {
			return true
		}
	}
	return false
}

// adaptsElements reports whether the numbers in v have an adapter or a MarshalTree method.
func (e *encoder) adaptsElements(v reflect.Value) bool {
	element, _ := prepare.Element(v.Type())
	return element.PkgPath() != "" && e.isAdapted(element)
}

// isAdapted reports whether an adapter or MarshalTree saves the values of t.
func (e *encoder) isAdapted(t reflect.Type) bool {
	return e.saver.Has(t) || e.saver.Has(reflect.PointerTo(t)) || hasMethods(t, marshalerType)
}

// encodeJSON uses MarshalJSON, unless v would be saved with tensors. A load uses UnmarshalJSON in the same cases.
func (e *encoder) encodeJSON(v reflect.Value, self json.Marshaler) (*draft, error) {
	depth := len(e.path)
	d, err := e.encodeBuiltIn(v, nil)
	if err == nil && d.tensors && !e.format.Text {
		return d, nil
	}
	e.path = e.path[:depth]
	text, err := self.MarshalJSON()
	if err != nil || len(text) == 0 {
		return leafDraft(nil), err
	}
	tree, err := codec.LoadBytes(textfile.JSON{}, text)
	return treeDraft(tree), err
}

// tensorDraft reverses a tag's permutation. A flat slice first gets the tag's shape.
func tensorDraft(a *array.Array, layout *fields.Layout, flat bool) (d *draft, err error) {
	if err := a.Broken(); err != nil {
		return nil, err
	}
	if layout == nil {
		return leafDraft((*tensor.Tensor)(a)), nil
	}
	if flat && layout.Shape != nil && len(layout.Shape) != 1 {
		if i := slices.Index(layout.Shape, fields.Any); i >= 0 && slices.Contains(layout.Shape[i+1:], fields.Any) {
			return nil, fault.Shape("a flat slice cannot be saved in the shape %s; only one length may be *", layout.Pattern())
		}
		a, err = a.Reshape(layout.Shape)
		if err != nil {
			return nil, err
		}
	}
	switch {
	case !layout.Fits(a.Shape()):
		return nil, fault.Shape("the shape is %v, but the tag says %s", a.Shape(), layout.Pattern())
	case layout.Axes == nil:
	case len(layout.Axes) != len(a.Shape()):
		return nil, fault.Shape("the shape is %v, but the tag reorders %d axes; a flat slice needs a shape in its tag", a.Shape(), len(layout.Axes))
	default:
		a, err = a.Permute(layout.InverseAxes())
	}
	return leafDraft((*tensor.Tensor)(a)), err
}
