package array

import (
	"slices"
	"sync"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
)

// fieldIndex finds a record's fields by name. An array and its views share one,
// so the dtype is parsed once however many fields are taken.
type fieldIndex struct {
	record dtype.Type
	once   sync.Once
	fields []dtype.Field
	byName map[string]int
}

// newFieldIndex returns nil unless t is a record.
func newFieldIndex(t dtype.Type) *fieldIndex {
	if t.Kind() != dtype.Record {
		return nil
	}
	return &fieldIndex{record: t}
}

func (x *fieldIndex) find(name string) (int, error) {
	x.once.Do(func() {
		x.fields = x.record.Fields()
		x.byName = make(map[string]int, len(x.fields))
		for i, f := range x.fields {
			x.byName[f.Name] = i
		}
	})
	if i, ok := x.byName[name]; ok {
		return i, nil
	}
	var names []string
	for _, f := range x.fields {
		names = append(names, f.Name)
	}
	return 0, fault.New(fault.ErrNotFound, "there is no field %q among %q", name, names)
}

// Field returns the view of one field of a's records.
func (a *Array) Field(name string) (*Array, error) {
	if err := a.Broken(); err != nil {
		return nil, err
	}
	index := a.fields
	if index == nil || index.record != a.dtype {
		index = newFieldIndex(a.dtype)
	}
	if index == nil {
		return nil, fault.Type("%s has no fields", a.dtype)
	}
	i, err := index.find(name)
	if err != nil {
		return nil, err
	}
	f := index.fields[i]
	shape := slices.Concat(a.shape, f.Shape)
	if _, err := Count(f.Type, shape); err != nil {
		return nil, err
	}
	v := a.view(shape, slices.Concat(a.strides, packedStrides(f.Shape, f.Type.Size(), false)), a.offset+int64(f.Offset))
	v.dtype, v.stored, v.order = f.Type, f.Type, a.order.Field(i)
	v.fields = newFieldIndex(f.Type)
	return v, nil
}
