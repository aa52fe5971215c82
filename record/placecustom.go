package record

import (
	"cmp"
	"encoding"
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"time"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/python/pytime"
	"github.com/tensorio/tensorio/internal/tree/dispatch"
	"github.com/tensorio/tensorio/internal/tree/walk"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
	"github.com/tensorio/tensorio/textfile"
)

// userPlacer plans the calls of the user's converters and Unmarshal methods.
type userPlacer struct {
	*plan
	meter   *meter
	custom  *customTypes
	tensors *tensorPlacer
}

// fill fills s with a converter, UnmarshalTree or UnmarshalText.
func (p *userPlacer) fill(n *node, s slot) error {
	if err := p.convert(n, s, customFit); !isMismatch(err) {
		return err
	}
	if t := s.v.Type(); t.PkgPath() == "" && t.Kind() != reflect.Struct {
		return errMismatch // the type has no methods
	}
	if _, ok := s.v.Addr().Interface().(Unmarshaler); ok {
		return p.call(n, s, func(tree any, dst reflect.Value) error {
			return keepLines(callMethod(dst, Unmarshaler.UnmarshalTree, tree))
		})
	}
	if n.Leaf != nil {
		if text, isText := n.Leaf.Value.(string); isText {
			return p.text(text, s)
		}
	}
	return errMismatch
}

// text fills s with UnmarshalText.
func (p *userPlacer) text(text string, s slot) error {
	v := newValue(s.v.Type())
	self, ok := receiver[encoding.TextUnmarshaler](v)
	if !ok {
		return errMismatch
	}
	err := self.UnmarshalText([]byte(text))
	if err == nil {
		p.set(s, v)
	}
	return typeError(err)
}

// date gives one of Python's dates or times to UnmarshalText.
func (p *userPlacer) date(o *nested.Object, s slot) error {
	date, kind, ok := pytime.Time(o)
	if !ok {
		return errMismatch
	}
	err := p.text(pytime.Format(date, kind), s)
	// A time.Time needs a time of day and a zone, so try RFC 3339 too.
	if err != nil && p.text(date.Format(time.RFC3339Nano), s) != nil {
		return err
	}
	if s.v.Type() == timeType && date.Location().String() != "" {
		p.set(s, reflect.ValueOf(date)) // the text lacks the zone's name
	}
	return nil
}

// convert fills s with the best converter. It ignores one whose fit is below least.
func (p *userPlacer) convert(n *node, s slot, least dispatch.Fit) error {
	if p.custom.bestFit(s.v.Type()) < least {
		return errMismatch
	}
	tree, _ := n.Value()
	found, err := p.custom.converter(reflect.TypeOf(tree), s.v.Type())
	if err != nil || found.Fit < least {
		return cmp.Or(err, errMismatch)
	}
	return p.call(n, s, func(tree any, dst reflect.Value) error {
		src, err := found.Argument(tree)
		if err != nil {
			return err
		}
		return keepLines(found.Func(src, dst.Addr().Interface()))
	})
}

// call runs a user's function on a copy of s, which replaces s at the commit. The function
// runs now if it needs no tensor and s is zero, so that its error is listed with the
// other problems. Otherwise it runs after the reads.
func (p *userPlacer) call(n *node, s slot, fill func(tree any, dst reflect.Value) error) error {
	tree, err := n.Value()
	if err != nil {
		return err
	}
	dst := newValue(s.v.Type())
	dst.Set(s.v)
	p.setLater(s.v, dst)
	if n.IsTensor() {
		if err := p.tensors.tensor(n, slot{v: newValue(tensorType), at: s.at, layout: s.layout}); err != nil {
			return err
		}
		loaded := p.assignments[len(p.assignments)-1]
		p.afterReads(site{n, s.at}, func() error { return fill((*tensor.Tensor)(loaded.array), dst) })
		return nil
	}
	if err := checkNoLayout(s.layout, n.Tensors > 0); err != nil {
		return err
	}
	p.kept = append(p.kept, tree)
	if n.Tensors == 0 && dst.IsZero() && (!p.tensors.closes || !mayHoldTensors(tree)) {
		return typeError(fill(tree, dst))
	}
	p.afterReads(site{n, s.at}, func() error { return fill(tree, dst) })
	return nil
}

func mayHoldTensors(tree any) bool {
	arrays, opaque := walk.Reachable([]any{tree})
	return opaque || len(arrays) > 0
}

// json fills s with UnmarshalJSON. Refused means that the method understood the
// value and rejected it, rather than wanting another form of it.
func (p *userPlacer) json(n *node, s slot) (refused bool, err error) {
	text := jsonBuffer{meter: p.meter}
	tree, err := n.Value()
	if sc := p.meter.scope; err == nil {
		err = codec.Write(textfile.JSON{}, &text, tree, codec.WithLimits(codec.Limits(sc.Limits)), codec.Context(sc.Context))
	}
	if err != nil {
		return false, err
	}
	unmarshal := func(_ any, dst reflect.Value) error {
		return callMethod(dst, json.Unmarshaler.UnmarshalJSON, text.data)
	}
	made := newValue(s.v.Type())
	if err := unmarshal(nil, made); err != nil {
		return json.Valid(text.data) && !isWrongForm(err) && !isSavedInAnotherForm(made.Type()), typeError(keepLines(err))
	}
	if !s.v.IsZero() { // the method may keep some of what is there
		return true, p.call(n, s, unmarshal)
	}
	p.set(s, made)
	return false, nil
}

// isWrongForm reports whether a method wanted another kind of JSON value, such as a string for a number.
func isWrongForm(err error) bool {
	_, ok := errors.AsType[*json.UnmarshalTypeError](err)
	return ok
}

// isSavedInAnotherForm reports whether t's UnmarshalJSON reads strings, while a save writes
// a number or a container, as for an enum that has names but no MarshalJSON.
func isSavedInAnotherForm(t reflect.Type) bool {
	v := reflect.New(t)
	if _, savesItself := v.Interface().(json.Marshaler); savesItself || t.Kind() == reflect.String {
		return false
	}
	self, ok := receiver[json.Unmarshaler](v.Elem())
	return !ok || !isWrongForm(self.UnmarshalJSON([]byte(`""`)))
}

// jsonBuffer collects JSON within the limits.
type jsonBuffer struct {
	data  []byte
	meter *meter
}

func (b *jsonBuffer) Write(piece []byte) (int, error) {
	if err := b.meter.reserveJSON(int64(len(piece))); err != nil {
		return 0, err
	}
	b.data = append(b.data, piece...)
	return len(piece), nil
}

// linesError marks an error from the user's own code, so that a report keeps its line breaks.
// In any other error a line break may come from the file, and is escaped.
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
	if _, located := errors.AsType[*fault.Error](err); err == nil || located || kindOf(err) != Failed {
		return err
	}
	return fault.Type("%w", err)
}
