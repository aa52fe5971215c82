package record

import (
	"encoding"
	"errors"
	"fmt"
	"reflect"

	"github.com/tensorio/tensorio/internal/bridge"
	"github.com/tensorio/tensorio/internal/dispatch"
	"github.com/tensorio/tensorio/internal/fault"
	"github.com/tensorio/tensorio/tensor"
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
	s, err := newSettings(opts)
	if err == nil {
		err = checkDestination(dst)
	}
	if err != nil {
		return err
	}
	m, err := s.converters.Find(reflect.TypeOf(src), fitFor(reflect.TypeOf(dst).Elem()))
	if err != nil {
		return err
	} else if m.Fit == dispatch.None {
		return fault.Type("there is no converter from %T to %T%s", src, dst, s.registered())
	}
	if src, err = m.Argument(src); err != nil {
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

// decodeCustom reports whether a converter or a method of s takes what is at n.
func (p *planner) decodeCustom(n *node, s slot) bool {
	if p.decodeConverted(n, s, customFit) {
		return true
	}
	t := s.v.Type()
	if t.PkgPath() == "" && t.Kind() != reflect.Struct {
		return false // it has no methods
	}
	if _, ok := s.v.Addr().Interface().(Unmarshaler); ok {
		p.planCall(n, s, func(tree any, dst reflect.Value) error {
			if self, ok := hook[Unmarshaler](dst); ok {
				return self.UnmarshalTree(tree)
			}
			return errNilEmbedded(t)
		})
		return true
	}
	if !n.Scalar() {
		return false
	}
	text, isText := n.Leaf.Value.(string)
	if !isText {
		return false
	}
	v := reflect.New(t).Elem()
	self, ok := hook[encoding.TextUnmarshaler](v)
	if !ok {
		return false
	} else if err := self.UnmarshalText([]byte(text)); err != nil {
		p.reject(n, s, typeError(err))
	} else {
		p.take(n, s)
		p.set(s, v)
	}
	return true
}

// hook returns the address of v as an I. It first makes the embedded pointers
// that the method may come from, and reports false if it cannot.
func hook[I any](v reflect.Value) (I, bool) {
	self, ok := v.Addr().Interface().(I)
	for i := 0; ok && v.Kind() == reflect.Struct && i < v.NumField(); i++ {
		if field := v.Field(i); isNilEmbedded[I](v, i) {
			if ok = field.Kind() == reflect.Pointer && field.CanSet(); ok {
				field.Set(reflect.New(field.Type().Elem()))
			}
		}
	}
	return self, ok
}

func errNilEmbedded(t reflect.Type) error {
	return fault.Type("%v embeds a nil value whose method would decode it", t)
}

func isNilEmbedded[I any](v reflect.Value, i int) bool {
	field := v.Field(i)
	return v.Type().Field(i).Anonymous && isNil(field) && field.Type().Implements(reflect.TypeFor[I]())
}

func isNil(v reflect.Value) bool {
	kind := v.Kind()
	return (kind == reflect.Pointer || kind == reflect.Interface || kind == reflect.Map || kind == reflect.Slice) && v.IsNil()
}

func (p *planner) decodeByDefault(n *node, s slot) bool {
	return p.decodeConverted(n, s, dispatch.Default)
}

func (p *planner) decodeConverted(n *node, s slot, least converterFit) bool {
	if p.bestFit(s.v.Type()) < least {
		return false
	}
	tree, _ := n.Value()
	m, err := p.converters.Find(reflect.TypeOf(tree), fitFor(s.v.Type()))
	if err != nil {
		p.reject(n, s, err)
	} else if m.Fit >= least {
		p.planCall(n, s, func(tree any, dst reflect.Value) error {
			src, err := m.Argument(tree)
			if err != nil {
				return err
			}
			return m.Func(src, dst.Addr().Interface())
		})
	}
	return err != nil || m.Fit >= least
}

// planCall has a user's function fill a copy of s: now if it needs no tensor and
// can change nothing, so that its error comes with the other problems.
func (p *planner) planCall(n *node, s slot, call func(tree any, dst reflect.Value) error) {
	tree, err := n.Value()
	if err != nil {
		p.reject(n, s, err)
		return
	}
	p.takeValue(n, s, true)
	dst := reflect.New(s.v.Type()).Elem()
	dst.Set(s.v)
	run := func() error { return call(tree, dst) }
	if _, isTensor := tensorAt(n); isTensor {
		var t *tensor.Tensor
		at := len(p.tensors)
		if p.decodeTensor(n, slot{v: reflect.ValueOf(&t).Elem(), at: s.at, layout: s.layout}); len(p.tensors) == at {
			return
		}
		h := p.tensors[at]
		run = func() error { return call(bridge.Tensor(h.array), dst) }
	} else if p.kept = append(p.kept, tree); n.Tensors == 0 && dst.IsZero() && (!p.owns || len(arraysIn([]any{tree})) == 0) {
		if err := run(); err != nil {
			p.reject(n, s, typeError(err))
		}
		run = nil
	}
	if run != nil {
		p.late = append(p.late, lateCall{n, s.at, run})
	}
	p.setLater(s.v, dst)
}

// typeError has a user's error match codec.ErrType too, unless it has a kind.
func typeError(err error) error {
	if err == nil || kindOf(err) != Failed {
		return err
	} else if _, located := errors.AsType[*fault.Error](err); located {
		return err
	}
	return fault.Type("%w", err)
}
