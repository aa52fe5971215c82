package record

import (
	"encoding"
	"errors"
	"reflect"
	"strings"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/tree/bridge"
	"github.com/tensorio/tensorio/internal/tree/dispatch"
	"github.com/tensorio/tensorio/tensor"
)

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
				return keepLines(self.UnmarshalTree(tree))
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
		p.markUsed(n, s)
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
			ok = field.Kind() == reflect.Pointer && field.CanSet()
			if ok {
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
			return keepLines(m.Func(src, dst.Addr().Interface()))
		})
	}
	return err != nil || m.Fit >= least
}

// planCall has a user's function fill a copy of s. It runs at once if it needs no
// tensor and can change nothing, so that its error comes with the other problems.
func (p *planner) planCall(n *node, s slot, call func(tree any, dst reflect.Value) error) {
	tree, err := n.Value()
	if err != nil {
		p.reject(n, s, err)
		return
	}
	_, isTensor := tensorAt(n)
	if !isTensor && p.rejectLayout(n, s) {
		return
	}
	p.markAllUsed(n, s, true)
	dst := reflect.New(s.v.Type()).Elem()
	dst.Set(s.v)
	run := func() error { return call(tree, dst) }
	if isTensor {
		var t *tensor.Tensor
		at := len(p.tensors)
		p.decodeTensor(n, slot{v: reflect.ValueOf(&t).Elem(), at: s.at, layout: s.layout})
		if len(p.tensors) == at {
			return
		}
		h := p.tensors[at]
		run = func() error { return call(bridge.Tensor(h.array), dst) }
	} else {
		p.kept = append(p.kept, tree)
		if n.Tensors == 0 && dst.IsZero() && (p.owned == nil || !mayHoldTensors(tree)) {
			if err := run(); err != nil {
				p.reject(n, s, typeError(err))
			}
			run = nil
		}
	}
	if run != nil {
		p.late = append(p.late, lateCall{n, s.at, run})
	}
	p.setLater(s.v, dst)
}

// linesError is a user's error whose line breaks are meant. In any other error, one may be a file's.
type linesError struct{ error }

func (e linesError) Unwrap() error { return e.error }

func keepLines(err error) error {
	if err != nil && strings.Contains(err.Error(), "\n") {
		return linesError{err}
	}
	return err
}

// typeError wraps a user's error to match codec.ErrType, unless it already has a kind.
func typeError(err error) error {
	if err == nil || kindOf(err) != Failed {
		return err
	} else if _, located := errors.AsType[*fault.Error](err); located {
		return err
	}
	return fault.Type("%w", err)
}
