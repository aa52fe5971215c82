package pandas

import "github.com/tensorio/tensorio/nested"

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
		extras.Set(IndexKey, r.values(data, 0))
	case fields == nil:
		extras.Set(IndexKey, index)
	case r.get(fields, "start") != int64(0) || r.get(fields, "step") != int64(1):
		extras.Set(IndexKey, fields)
	}
}

// labels returns an index's labels. Unless n is negative, there must be n of them.
func (r *reader) labels(index any, n, depth int) (labels []any) {
	fields := indexFields(index)
	switch data := r.get(fields, "data"); {
	case data != nil:
		labels = r.Labels(r.values(data, 0))
	case r.get(fields, "levels") != nil && depth == 0:
		levels, _ := nested.Items(r.get(fields, "levels"))
		codes, _ := nested.Items(r.get(fields, "codes", "labels"))
		labels = make([]any, n)
		for i := 0; r.Expect(len(levels) == len(codes)) && i < len(levels); i++ {
			r.AddLevel(labels, r.labels(levels[i], -1, 1), r.places(r.Built(codes[i]), n))
		}
	case n >= 0:
		labels = convertAll(r.progression(r.get(fields, "start"), r.get(fields, "step"), n), func(x int64) any { return x })
	}
	r.Expect(n < 0 || len(labels) == n)
	return labels
}
