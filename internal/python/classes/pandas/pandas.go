// Package pandas finds the columns of pandas' frames and the values of its series
// inside pickles. Those become extras of the inert object, which is otherwise left as it came.
// Its [Builder] also serves the frames that pandas and AnnData store in HDF5 and Zarr.
package pandas

import (
	"strings"

	"github.com/tensorio/tensorio/internal/python/pickle/unpickle"
	"github.com/tensorio/tensorio/nested"
)

// reader looks into one object. If its form is not known, the object loads like one of any other class.
type reader struct {
	*unpickle.Loader
	Builder
}

// Resolver returns pandas' classes for the pickles of l.
func Resolver(l *unpickle.Loader) unpickle.Resolver {
	return func(g nested.Global) *unpickle.Class {
		if isPandas(g) && (g.Name == "DataFrame" || g.Name == "Series") {
			build := func(o *nested.Object, state any) (any, error) {
				r := reader{l, Builder{scope: l.Scope(), countWork: l.CountWork}}
				return nil, r.addExtras(o, state)
			}
			return &unpickle.Class{Build: build, Foreign: true}
		}
		return nil
	}
}

func isPandas(g nested.Global) bool {
	return g.Module == "pandas" || strings.HasPrefix(g.Module, "pandas.")
}

// get returns the value of the first of the keys that d has, if it is a dict.
func (r *reader) get(d any, keys ...string) any {
	dict, _ := d.(*nested.Dict)
	for _, key := range keys {
		if v, ok := dict.Get(key); ok {
			return r.Built(v)
		}
	}
	return nil
}

// block is a group of columns, with their positions in the frame.
type block struct{ values, places any }

// addExtras returns unpickle.ErrInert even if it succeeds, since o stays in the tree.
func (r *reader) addExtras(o *nested.Object, state any) error {
	manager, _ := r.get(state, "_mgr", "_data").(*nested.Object)
	if manager == nil {
		return unpickle.ErrInert
	}
	extras := new(nested.Dict)
	switch axes, blocks := r.parts(manager); {
	case !r.Expect(len(axes) == 2 || len(axes) == 1 && len(blocks) == 1):
	case len(axes) == 2:
		r.addColumns(extras, axes[0], blocks)
		r.addIndex(extras, axes[1])
	default:
		extras.Set(ValuesKey, r.values(blocks[0].values, 0))
		r.addIndex(extras, axes[0])
	}
	if r.Err != nil {
		return r.Err
	}
	o.Extras = extras
	manager.Extras = new(nested.Dict) // its arrays would be listed twice
	r.HoldExtras(o, r.made...)
	return unpickle.ErrInert
}

// parts returns a block manager's axes and blocks. They are its arguments or, before pandas 1.3, in its state.
func (r *reader) parts(manager *nested.Object) (axes []any, blocks []block) {
	var given []any
	state, _ := manager.State.(nested.Tuple)
	if len(state) == 4 {
		parts := r.get(state[3], "0.14.1")
		axes, _ = nested.Items(r.get(parts, "axes"))
		given, _ = nested.Items(r.get(parts, "blocks"))
	} else if len(manager.Args) >= 2 {
		given, _ = nested.Items(manager.Args[0])
		axes, _ = nested.Items(manager.Args[1])
	}
	for _, v := range given {
		if call, ok := v.(*nested.Object); ok && len(call.Args) >= 2 {
			blocks = append(blocks, block{r.Built(call.Args[0]), r.Built(call.Args[1])})
		} else {
			blocks = append(blocks, block{r.get(v, "values"), r.get(v, "mgr_locs")})
		}
	}
	r.work(len(given))
	return axes, blocks
}

func (r *reader) addColumns(extras *nested.Dict, labels any, blocks []block) {
	byPlace := map[int64]any{}
	count := 0
	for _, b := range blocks {
		columns := r.Split(r.values(b.values, 0))
		for i, place := range r.places(b.places, len(columns)) {
			byPlace[place] = columns[i]
		}
		count += len(columns)
	}
	for i, label := range r.labels(labels, count, 0) {
		column, ok := byPlace[int64(i)]
		if !r.Expect(ok) {
			return
		}
		r.AddColumn(extras, label, column)
	}
}

// places returns n integers from a slice object or an array, or none after an error.
func (r *reader) places(v any, n int) []int64 {
	if o, ok := v.(*nested.Object); ok && o.Class.Name == "slice" && len(o.Args) == 3 {
		return r.progression(o.Args[0], o.Args[2], n)
	}
	if places := r.Integers(v); r.Expect(len(places) == n) {
		return places
	}
	return nil
}

func (r *reader) progression(start, step any, n int) []int64 {
	first, hasFirst := start.(int64)
	stride, hasStride := step.(int64)
	if !r.Expect(hasFirst && hasStride) {
		return nil
	}
	numbers := make([]int64, n)
	for i := range numbers {
		numbers[i] = first + int64(i)*stride
	}
	return numbers
}
