package record

import (
	"encoding/json"
	"errors"
	"reflect"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/textfile"
)

var jsonUnmarshalerType = reflect.TypeFor[json.Unmarshaler]()

// hasJSONMethod reports whether t is to be read by its UnmarshalJSON. One that
// may come from an embedded field would leave the other fields empty.
func hasJSONMethod(t reflect.Type) bool {
	if t.PkgPath() == "" || t == bigIntType || t == timeType || !reflect.PointerTo(t).Implements(jsonUnmarshalerType) {
		return false
	}
	for i := 0; t.Kind() == reflect.Struct && i < t.NumField(); i++ {
		f := t.Field(i)
		if f.Anonymous && t.NumField() > 1 && reflect.PointerTo(pointee(f.Type)).Implements(jsonUnmarshalerType) {
			return false
		}
	}
	return true
}

// decodeJSON gives what is at n, as JSON, to the method of s. If the value is in a
// form that the method does not read, the built-in rules get a try: a save by them writes such forms.
func (p *planner) decodeJSON(n *node, s slot) {
	text := jsonBuffer{planner: p}
	unmarshal := func(_ any, dst reflect.Value) error {
		if self, ok := hook[json.Unmarshaler](dst); ok {
			return self.UnmarshalJSON(text.data)
		}
		return errNilEmbedded(dst.Type())
	}
	tree, err := n.Value()
	if err == nil {
		err = codec.Write(textfile.JSON{}, &text, tree, codec.WithLimits(codec.Limits(p.scope.Limits)), codec.Context(p.scope.Context))
	}
	made := reflect.New(s.v.Type()).Elem()
	refused := false
	if err == nil {
		err = unmarshal(nil, made)
		refused = err != nil && json.Valid(text.data) && !isWrongForm(err) && !isSavedInAnotherForm(s.v.Type())
		err = typeError(keepLines(err))
	}
	switch {
	case err == nil && !s.v.IsZero(): // the method may keep some of what is there
		p.planCall(n, s, unmarshal)
	case err == nil:
		p.markAllUsed(n, s, true)
		p.set(s, made)
	case refused || len(p.attempt(func() { p.decodeBuiltIn(n, s) })) > 0:
		p.reject(n, s, err)
	}
}

// isWrongForm reports whether a method wanted another kind of JSON value, such as a string for a number.
func isWrongForm(err error) bool {
	_, ok := errors.AsType[*json.UnmarshalTypeError](err)
	return ok
}

// isSavedInAnotherForm reports whether t's method reads strings, while a save writes
// a number or a container, as for an enum that has names but no MarshalJSON.
func isSavedInAnotherForm(t reflect.Type) bool {
	v := reflect.New(t)
	if _, savesItself := v.Interface().(json.Marshaler); savesItself || t.Kind() == reflect.String {
		return false
	}
	self, ok := hook[json.Unmarshaler](v.Elem())
	return !ok || !isWrongForm(self.UnmarshalJSON([]byte(`""`)))
}

// jsonBuffer bounds all the JSON of a load, which shared strings could make of any size.
type jsonBuffer struct {
	data    []byte
	planner *planner
}

func (b *jsonBuffer) Write(piece []byte) (int, error) {
	const most = 256 << 20
	if len(piece) > most-b.planner.jsonBytes {
		return 0, fault.Unsupported("UnmarshalJSON methods would get more than %d bytes; use UnmarshalTree", most)
	}
	b.planner.jsonBytes += len(piece)
	if !b.planner.reserve(2 * int64(len(piece))) { // the text, and what the method makes of it
		return 0, b.planner.stop
	}
	b.data = append(b.data, piece...)
	return len(piece), nil
}

// encodeJSON saves by MarshalJSON what a load will give to UnmarshalJSON: a value with no tensor in the file.
func (e *encoder) encodeJSON(v reflect.Value, self json.Marshaler) (*draft, error) {
	depth := len(e.path)
	d, err := e.encodeBuiltIn(v, nil)
	if err == nil && d.tensors && !e.text {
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
