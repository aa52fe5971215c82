package pandas

import (
	"strconv"
	"strings"
	"time"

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
func (r *reader) addIndex(extras *nested.Dict, index any) {
	fields := indexFields(index)
	switch data := r.get(fields, "data"); {
	case data != nil:
		extras.Set(indexKey, r.values(data, 0))
	case fields == nil:
		extras.Set(indexKey, index)
	case r.get(fields, "start") != int64(0) || r.get(fields, "step") != int64(1):
		extras.Set(indexKey, fields)
	}
}

// names returns an index's labels as keys. Unless n is negative, there must be n of them.
func (r *reader) names(index any, n, depth int) (names []string) {
	fields := indexFields(index)
	switch data := r.get(fields, "data"); {
	case data != nil:
		names = r.spell(r.values(data, 0))
	case r.get(fields, "levels") != nil && depth == 0:
		names = r.joinLevels(fields, n)
	case n >= 0:
		names = spellAll(r.progression(r.get(fields, "start"), r.get(fields, "step"), n))
	}
	r.expect(n < 0 || len(names) == n)
	return names
}

// joinLevels returns the labels of a MultiIndex, with dots between their levels.
func (r *reader) joinLevels(fields *nested.Dict, n int) []string {
	levels, _ := nested.Items(r.get(fields, "levels"))
	codesOf, _ := nested.Items(r.get(fields, "codes", "labels"))
	if !r.expect(len(levels) == len(codesOf)) {
		return nil
	}
	names := make([]string, n)
	for i, level := range levels {
		labels := r.names(level, -1, 1)
		for j, code := range r.places(r.Built(codesOf[i]), n) {
			if !r.expect(code >= 0 && code < int64(len(labels))) {
				return nil
			}
			names[j] = strings.TrimSuffix(strings.TrimPrefix(names[j]+"."+labels[code], "."), ".")
			r.work(len(names[j]))
		}
	}
	return names
}

// spell formats labels, which are a tensor or a list, as keys.
func (r *reader) spell(labels any) []string {
	t, isTensor := labels.(*tensor.Tensor)
	switch {
	case !isTensor:
		return r.spellObjects(labels)
	case !r.countItems(t.Len()):
		return nil
	}
	switch t.DType().Kind() {
	case tensor.KindFloat:
		return spellAll(valuesOf[float64](r, t))
	case tensor.KindBool:
		return spellAll(valuesOf[bool](r, t))
	case tensor.KindDateTime:
		return r.spellTimes(t)
	}
	return spellAll(r.integers(t))
}

func (r *reader) spellObjects(labels any) []string {
	items, ok := nested.Items(labels)
	if !r.expect(ok) {
		return nil
	}
	names := spellAll(items)
	size := int64(len(names))
	for _, name := range names {
		size += int64(len(name))
	}
	r.check(r.CountWork(size))
	return names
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

func (r *reader) spellTimes(t *tensor.Tensor) []string {
	times, err := tensor.Times(t)
	r.expect(err == nil)
	names := make([]string, len(times))
	for i, at := range times {
		names[i] = strings.TrimSuffix(at.Format(time.DateTime), " 00:00:00")
	}
	return names
}
