package record

import (
	"encoding"
	"reflect"
	"slices"
	"strconv"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/tree/prepare"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/npy"
	"github.com/tensorio/tensorio/record/internal/fields"
)

func (e *encoder) encodeStruct(v reflect.Value, layout *fields.Layout) (*draft, error) {
	t := v.Type()
	info, err := structs.Of(t)
	switch {
	case err != nil:
		return nil, err
	case isWrapper(t) && t.Field(0).Type == tensorType && t.Field(0).Tag == "":
		return e.encodeValue(v.Field(0), layout)
	case hasOnlyUnexported(t, info):
		return nil, e.saver.NoAdapter(v.Interface())
	}
	d := &draft{kind: structDraft}
	for _, f := range info.Fields {
		field, err := v.FieldByIndexErr(f.Index)
		if err != nil || (f.Optional || e.allowMissing) && (isNil(field) || isTensorType(f.Type) && field.IsZero()) {
			continue
		}
		child, err := e.child(f.Saved, field, f.Layout)
		if err == nil && !f.Optional && !e.allowMissing {
			err = e.checkGetsKey(f.Saved, child)
		}
		if err != nil {
			return nil, err
		}
		d.add(f.Saved, child)
	}
	if !e.format.Text {
		d.promoteNumbers()
	}
	return d, checkNoLayout(layout, d.tensors)
}

// checkGetsKey refuses an empty list or map that the format would leave out, since a load would report it missing.
func (e *encoder) checkGetsKey(key string, d *draft) error {
	if !e.format.NumbersAsTensors || e.filtered || !d.isEmpty() {
		return nil
	}
	format := e.saver.Codec.Name()
	if format == "npy" || format == "npz" { // these have object arrays
		return nil
	}
	e.path = append(e.path, key)
	return fault.Type("%s has no key for an empty list or map, so it would not load again; tag a field optional to leave it out", format)
}

func (e *encoder) encodeList(v reflect.Value, layout *fields.Layout) (*draft, error) {
	if t := prepare.EmptyText(v, e.saver.Codec); t != nil {
		return leafDraft(t), nil
	}
	// An .npy has no keys, so structs become a structured array.
	if _, oneArray := e.saver.Codec.(npy.Codec); oneArray && len(e.path) == 0 {
		if t, err := e.structured(v); t != nil || err != nil {
			return leafDraft(t), err
		}
	}
	d := &draft{kind: listDraft}
	if rank, numeric := numericRank(v.Type()); numeric && rank > 1 && layout != nil {
		return nil, fault.Shape("the rows differ in length, so the tag's shape or order of axes cannot apply")
	}
	for i := range v.Len() {
		child, err := e.child(strconv.Itoa(i), v.Index(i), layout)
		if err == nil && v.Type().Elem().Kind() != reflect.Interface {
			err = e.checkGetsKey(strconv.Itoa(i), child)
		}
		if err != nil {
			return nil, err
		}
		d.add(int64(i), child)
	}
	return d, nil
}

func (e *encoder) encodeMap(v reflect.Value, layout *fields.Layout) (*draft, error) {
	entries := make([]nested.Entry, 0, v.Len())
	for k, value := range v.Seq2() {
		if k.Kind() == reflect.Interface && !k.IsNil() {
			k = k.Elem()
		}
		key, ok := prepare.Scalar(k)
		if self, isText := k.Interface().(encoding.TextMarshaler); isText && !isNil(k) && k.Kind() != reflect.String {
			text, err := self.MarshalText()
			if err != nil {
				return nil, err
			}
			key = string(text)
		} else if !ok {
			return nil, fault.Type("cannot save a map whose keys are %v", k.Type())
		}
		entries = append(entries, nested.Entry{Key: key, Value: value})
	}
	slices.SortFunc(entries, func(a, b nested.Entry) int { return prepare.CompareKeys(a.Key, b.Key) })
	d := &draft{kind: mapDraft}
	for _, entry := range entries {
		child, err := e.child(keySegment(entry.Key), entry.Value.(reflect.Value), layout)
		if err != nil {
			return nil, err
		}
		d.add(entry.Key, child)
	}
	return d, nil
}
