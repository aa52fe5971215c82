package zarr

import (
	"math"

	"github.com/tensorio/tensorio/nested"
)

// get returns an entry of a JSON object, which may be nil.
func get(object *nested.Dict, key string) any {
	v, _ := object.Get(key)
	return v
}

// field returns an entry that must be a T. If it is missing or null, it returns otherwise.
func field[T any](object *nested.Dict, key string, otherwise T) (T, error) {
	switch v := get(object, key).(type) {
	case nil:
		return otherwise, nil
	case T:
		return v, nil
	}
	return otherwise, badField(object, key)
}

func badField(object *nested.Dict, key string) error {
	if v, ok := object.Get(key); ok {
		return damaged("%s cannot be %.100s", key, nested.Repr(v))
	}
	return damaged("%s is missing", key)
}

// lengths returns an entry that must be a list of integers, none of them below least.
func lengths(object *nested.Dict, key string, least int64) ([]int, error) {
	items, ok := nested.Items(get(object, key))
	values := make([]int, len(items))
	for i, item := range items {
		n, isInt := item.(int64)
		ok = ok && isInt && n >= least && n <= math.MaxInt
		values[i] = int(n)
	}
	if !ok {
		return nil, badField(object, key)
	}
	return values, nil
}

// part is a codec, a data type, or another named part of an array's document.
type part struct {
	name   string
	config *nested.Dict
}

// partOf reads a name, or an object with a name and a configuration. In version 2, that object has an id and is the configuration.
func partOf(v any) (part, error) {
	object, _ := v.(*nested.Dict)
	if name, ok := v.(string); ok {
		return part{name: name}, nil
	}
	if id, ok := get(object, "id").(string); ok {
		return part{id, object}, nil
	}
	name, ok := get(object, "name").(string)
	if !ok {
		return part{}, damaged("expected a name, or an object that has one, but found %.100s", nested.Repr(v))
	}
	config, err := field[*nested.Dict](object, "configuration", nil)
	return part{name, config}, err
}

// partsOf returns an entry that is a list of parts, or null.
func partsOf(object *nested.Dict, key string) ([]part, error) {
	list, err := field(object, key, nested.NewList())
	parts := make([]part, len(list.Items))
	for i := 0; i < len(parts) && err == nil; i++ {
		parts[i], err = partOf(list.Items[i])
	}
	return parts, err
}
