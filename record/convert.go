package record

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/tree/dispatch"
	"github.com/tensorio/tensorio/internal/tree/prepare"
)

// Unmarshaler is a type that decodes itself.
type Unmarshaler interface {
	// UnmarshalTree gets what is at the field's key: a tensor, another leaf, or
	// a container; see package nested. It may keep that, and may pass it to
	// [Decode]. All keys in it count as used.
	UnmarshalTree(tree any) error
}

// Marshaler is a type that encodes itself, for [Save] and for registry.Save.
type Marshaler interface {
	// MarshalTree returns what is saved in the value's place.
	MarshalTree() (any, error)
}

type (
	convertFunc = func(src, dst any) error
	converter   = dispatch.Entry[reflect.Type, convertFunc]
)

// customFit is the lowest fit at which a converter takes precedence over the built-in rules.
const customFit = dispatch.General

var globalConverters dispatch.Global[reflect.Type, convertFunc]

// RegisterConverter makes every load use convert to put a value of type S into a
// field. S is a type of the tree, such as *tensor.Tensor or *nested.Dict, or an
// interface. D, the type of the field's address, is one of:
//
//   - a pointer, *T, for fields of type T and *T;
//   - an interface, for fields whose addresses implement it;
//   - any, for a default: it is used for an S that nothing else can decode.
//
// For S, a load tries the value's own type, then the type of its only field if
// that is embedded, then the interfaces that it implements. For each S it tries
// the three kinds of D in order. It is an error if two converters tie. A converter
// from float64, float32 or int64 is also used for each element of a tensor.
//
// A second converter for the same S and D is an error. RegisterConverter is
// safe for concurrent use. For saving, see registry.RegisterAdapter.
func RegisterConverter[S, D any](convert func(src S, dst D) error) error {
	entry, err := newConverter(convert)
	if err != nil {
		return err
	}
	return globalConverters.Add(entry)
}

// Converter is [RegisterConverter] for one call. It replaces a registered
// converter for the same S and D.
func Converter[S, D any](convert func(src S, dst D) error) Option {
	entry, err := newConverter(convert)
	return func(s *settings) {
		s.custom.converters = s.custom.converters.With(entry)
		s.fail(err)
	}
}

func newConverter[S, D any](convert func(S, D) error) (entry converter, err error) {
	entry = converter{Type: reflect.TypeFor[S](), Key: reflect.TypeFor[D]()}
	entry.Func = func(src, dst any) error { return convert(src.(S), dst.(D)) }
	if kind := entry.Key.Kind(); convert == nil || kind != reflect.Pointer && kind != reflect.Interface {
		err = fault.Type("the converter for %v must be a function whose dst is a pointer or an interface", entry)
	}
	return entry, err
}

// Convert finds the converter for src and what dst points to, and calls it.
// If there is none, the error lists what is registered.
func Convert(src, dst any, opts ...Option) error {
	s, err := newSettings(convertCall, opts)
	if err := cmp.Or(err, checkDestination(dst)); err != nil {
		return err
	}
	if err := prepare.CheckLoad(src, s.scope); err != nil {
		return err
	}
	m, err := s.custom.converter(reflect.TypeOf(src), reflect.TypeOf(dst).Elem())
	if err != nil {
		return err
	}
	if m.Fit == dispatch.None {
		return fault.Type("there is no converter from %T to %T%s", src, dst, s.custom.registered())
	}
	src, err = m.Argument(src)
	if err != nil {
		return err
	}
	return m.Func(src, dst)
}

// Variants lists the types that a field of the interface type I may hold. Pass one
// value of each. A load picks the type whose fields all have keys in the file, and
// prefers one that leaves no key unused. It is an error if no type fits, or two tie.
func Variants[I any](examples ...I) Option {
	t := reflect.TypeFor[I]()
	types := make([]reflect.Type, len(examples))
	for i, example := range examples {
		types[i] = reflect.TypeOf(example)
	}
	return func(s *settings) {
		if t.Kind() != reflect.Interface || len(types) == 0 || slices.Contains(types, nil) {
			s.fail(fault.Type("Variants[%v] takes an interface type, and a value of each type that it may hold", t))
		}
		put(&s.custom.variants, t, slices.Concat(s.custom.variants[t], types))
	}
}

// customTypes is the converters and the variants that apply to one call.
type customTypes struct {
	converters dispatch.Table[reflect.Type, convertFunc]
	variants   map[reflect.Type][]reflect.Type
	bestFits   map[reflect.Type]dispatch.Fit // a cache
}

// fitFor returns a function that rates a converter's target for a field's type.
func fitFor(field reflect.Type) func(reflect.Type) dispatch.Fit {
	target := reflect.PointerTo(field)
	return func(key reflect.Type) dispatch.Fit {
		switch {
		case key == target:
			return dispatch.Exact
		case key.Kind() != reflect.Interface || !target.Implements(key):
			return dispatch.None
		case key.NumMethod() == 0:
			return dispatch.Default
		}
		return dispatch.General
	}
}

func (c *customTypes) converter(from, field reflect.Type) (dispatch.Match[convertFunc], error) {
	return c.converters.Find(from, fitFor(field))
}

// bestFit returns the best fit of any converter, from any source, to a field's type.
func (c *customTypes) bestFit(field reflect.Type) dispatch.Fit {
	best, known := c.bestFits[field]
	if !known && len(c.converters) > 0 {
		fit := fitFor(field)
		for _, entry := range c.converters {
			best = max(best, fit(entry.Key))
		}
		put(&c.bestFits, field, best)
	}
	return best
}

// converts reports whether some converter may take precedence over the built-in rules for a field's type.
func (c *customTypes) converts(field reflect.Type) bool { return c.bestFit(field) >= customFit }

// takesTensor reports whether a tensor can go into a field's type, directly or through a converter.
func (c *customTypes) takesTensor(field reflect.Type) bool {
	_, numeric := numericRank(field)
	found, _ := c.converter(tensorType, field)
	return numeric || isTensorType(field) || found.Fit >= customFit
}

func (c *customTypes) registered() string { return fmt.Sprintf(" (registered: %v)", c.converters) }

// mismatchError says that no rule or converter puts the value at n into a field of type t.
func (c *customTypes) mismatchError(n *node, t reflect.Type) error {
	element, _ := prepare.Element(t)
	to, _, _ := prepare.DTypeOf(element)
	advice := ""
	switch a := n.Array(); {
	case a != nil && looksLikeHalf(a.DType(), to):
		return fault.Type("%s does not go into %v, which may be meant to hold bits; use float16.Float16, "+
			"tensor.BFloat16 or a record.Converter%s", a.DType(), t, c.registered())
	case t.Kind() == reflect.Interface:
		advice = "; name its types with record.Variants, or give a record.Converter" + c.registered()
	case element.PkgPath() != "" && n.Tensors > 0 && n.Scalar() || len(c.converters) > 0:
		advice = "; it needs a record.Converter" + c.registered()
	}
	return fault.Type("%s does not go into %v%s", describe(n), t, advice)
}
