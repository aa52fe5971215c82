package record

import (
	"encoding"
	"fmt"
	"reflect"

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
	convertFunc  = func(src, dst any) error
	converter    = dispatch.Entry[reflect.Type, convertFunc]
	converters   = dispatch.Table[reflect.Type, convertFunc]
	converterFit = dispatch.Fit
)

// customFit is the least fit with which a converter goes before what is built in.
const customFit = dispatch.General

var (
	globalConverters    dispatch.Global[reflect.Type, convertFunc]
	unmarshalerType     = reflect.TypeFor[Unmarshaler]()
	textUnmarshalerType = reflect.TypeFor[encoding.TextUnmarshaler]()
)

// RegisterConverter has every load call convert when an S meets a field that
// dst can point to. S is a type of the tree, such as *tensor.Tensor or
// *nested.Dict, or an interface. D is one of:
//
//   - a pointer, *T, for fields of type T and *T;
//   - an interface, for fields whose addresses implement it;
//   - any, for S's default, which gets what nothing else can decode.
//
// A load tries the value's own type, then a type that it only wraps by
// embedding, then the interfaces that it implements. For each it tries those
// three in order. Two equally near converters are an error. A converter from
// float64, float32 or int64 also serves each element of a tensor.
//
// A second converter for the same S and D is an error. RegisterConverter is
// safe for concurrent use. For the way back, see registry.RegisterAdapter.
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
		s.converters = s.converters.With(entry)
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
	if err == nil {
		err = checkDestination(dst)
	}
	if err != nil {
		return err
	}
	if err := prepare.CheckLoad(src, s.scope); err != nil {
		return err
	}
	m, err := s.converters.Find(reflect.TypeOf(src), fitFor(reflect.TypeOf(dst).Elem()))
	if err != nil {
		return err
	} else if m.Fit == dispatch.None {
		return fault.Type("there is no converter from %T to %T%s", src, dst, s.registered())
	}
	src, err = m.Argument(src)
	if err != nil {
		return err
	}
	return m.Func(src, dst)
}

func (s *settings) registered() string { return fmt.Sprintf(" (registered: %v)", s.converters) }

func fitFor(field reflect.Type) func(reflect.Type) converterFit {
	target := reflect.PointerTo(field)
	return func(key reflect.Type) converterFit {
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

// bestFit returns the best fit of any converter, from any source, to a field's type.
func (p *planner) bestFit(field reflect.Type) converterFit {
	best, known := p.bestFits[field]
	if !known && len(p.converters) > 0 {
		fit := fitFor(field)
		for _, entry := range p.converters {
			best = max(best, fit(entry.Key))
		}
		put(&p.bestFits, field, best)
	}
	return best
}
