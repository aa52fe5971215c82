package pandas

import (
	"strconv"
	"strings"
	"time"

	"github.com/tensorio/tensorio/internal/python/pickle/unpickle"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// indexFields returns the dict of the call _new_Index(class, dict), or nil.
func indexFields(index any) *nested.Dict {
	o, ok := index.(*nested.Object)
	if !ok || len(o.Args) != 2 {
		return nil
	}
	fields, _ := o.Args[1].(*nested.Dict)
	return fields
}

// addIndex adds the labels of the rows, unless they are just 0, 1, ...
func (r reader) addIndex(extras *nested.Dict, index any) error {
	fields := indexFields(index)
	switch data := r.get(fields, "data"); {
	case data != nil:
		values, err := r.values(data, 0)
		extras.Set(indexKey, values)
		return err
	case fields == nil:
		extras.Set(indexKey, index)
	case r.get(fields, "start") != int64(0) || r.get(fields, "step") != int64(1):
		extras.Set(indexKey, fields)
	}
	return nil
}

// names returns an index's n labels as keys. If n is negative, it is as many as there are.
func (r reader) names(index any, n, depth int) (names []string, err error) {
	fields := indexFields(index)
	switch data := r.get(fields, "data"); {
	case data != nil:
		data, err = r.values(data, 0)
		if err == nil {
			names, err = r.spell(data)
		}
	case r.get(fields, "levels") != nil && depth == 0:
		names, err = r.joinLevels(fields, n)
	case n >= 0:
		var numbers []int64
		numbers, err = progression(r.get(fields, "start"), r.get(fields, "step"), n)
		names = spellAll(numbers)
	}
	if err == nil && n >= 0 && len(names) != n {
		err = unpickle.ErrInert
	}
	return names, err
}

// joinLevels returns the labels of a MultiIndex, with dots between their levels.
func (r reader) joinLevels(fields *nested.Dict, n int) ([]string, error) {
	levels, _ := nested.Items(r.get(fields, "levels"))
	codesOf, _ := nested.Items(r.get(fields, "codes", "labels"))
	if len(levels) != len(codesOf) {
		return nil, unpickle.ErrInert
	}
	names := make([]string, n)
	for i, level := range levels {
		labels, err := r.names(level, -1, 1)
		if err != nil {
			return nil, err
		}
		codes, err := r.places(r.Built(codesOf[i]), n)
		if err != nil {
			return nil, err
		}
		for j, code := range codes {
			if code < 0 || code >= int64(len(labels)) {
				return nil, unpickle.ErrInert
			}
			names[j] = strings.TrimSuffix(strings.TrimPrefix(names[j]+"."+labels[code], "."), ".")
			if err := r.CountWork(int64(len(names[j]))); err != nil {
				return nil, err
			}
		}
	}
	return names, nil
}

func (r reader) spell(labels any) ([]string, error) {
	t, isTensor := labels.(*tensor.Tensor)
	if !isTensor {
		return r.spellObjects(labels)
	}
	if err := r.countItems(t.Len()); err != nil {
		return nil, err
	}
	switch t.DType().Kind() {
	case tensor.KindFloat:
		numbers, err := tensor.Values[float64](t)
		return spellAll(numbers), err
	case tensor.KindBool:
		flags, err := tensor.Values[bool](t)
		return spellAll(flags), err
	case tensor.KindDateTime:
		return spellTimes(t)
	}
	numbers, err := r.integers(t)
	return spellAll(numbers), err
}

func (r reader) spellObjects(labels any) ([]string, error) {
	items, ok := nested.Items(labels)
	if !ok {
		return nil, unpickle.ErrInert
	}
	names := spellAll(items)
	size := int64(len(names))
	for _, name := range names {
		size += int64(len(name))
	}
	return names, r.CountWork(size)
}

func spellAll[T any](labels []T) []string {
	names := make([]string, len(labels))
	for i, label := range labels {
		switch label := any(label).(type) {
		case string:
			names[i] = label
		case int64, float64, bool, nil:
			names[i] = nested.Repr(label)
		default:
			names[i] = "@" + strconv.Itoa(i)
		}
	}
	return names
}

func spellTimes(t *tensor.Tensor) ([]string, error) {
	times, err := tensor.Times(t)
	if err != nil {
		return nil, unpickle.ErrInert
	}
	names := make([]string, len(times))
	for i, at := range times {
		names[i] = strings.TrimSuffix(at.Format(time.DateTime), " 00:00:00")
	}
	return names, nil
}
