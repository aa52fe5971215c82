// Package pandas finds the columns of pandas' frames and the values of its series
// inside pickles. Those become extras of the inert object, which is otherwise left as it came.
package pandas

import (
	"strconv"
	"strings"

	"github.com/tensorio/tensorio/internal/python/pickle/unpickle"
	"github.com/tensorio/tensorio/nested"
)

// reader looks into one file's objects. Its methods return unpickle.ErrInert for
// a form that they do not know, which leaves an object the paths that any other has.
type reader struct {
	*unpickle.Loader
	made *[]any // the values in one object's columns that the pickle does not have
}

func (r reader) note(container any) any {
	*r.made = append(*r.made, container)
	return container
}

const indexKey = "@index"

// Resolver returns pandas' classes for the pickles of l.
func Resolver(l *unpickle.Loader) unpickle.Resolver {
	return func(g nested.Global) *unpickle.Class {
		if isPandas(g) && (g.Name == "DataFrame" || g.Name == "Series") {
			return &unpickle.Class{Build: reader{Loader: l}.build, Foreign: true}
		}
		return nil
	}
}

func isPandas(g nested.Global) bool {
	return g.Module == "pandas" || strings.HasPrefix(g.Module, "pandas.")
}

// get returns the value of the first of the keys that d has, if it is a dict.
func (r reader) get(d any, keys ...string) any {
	dict, _ := d.(*nested.Dict)
	for _, key := range keys {
		if v, ok := dict.Get(key); ok {
			return r.Built(v)
		}
	}
	return nil
}

// block is some columns, and their places among all.
type block struct{ values, places any }

func (r reader) build(o *nested.Object, state any) (any, error) {
	manager, _ := r.get(state, "_mgr", "_data").(*nested.Object)
	if manager == nil {
		return nil, unpickle.ErrInert
	}
	r.made = new([]any)
	axes, blocks, err := r.parts(manager)
	extras := new(nested.Dict)
	switch {
	case err != nil:
	case len(axes) == 2:
		err = r.addColumns(extras, axes[0], blocks)
	case len(axes) == 1 && len(blocks) == 1:
		var values any
		values, err = r.values(blocks[0].values, 0)
		extras.Set("values", values)
	default:
		err = unpickle.ErrInert
	}
	if err == nil {
		err = r.addIndex(extras, axes[len(axes)-1])
	}
	if err != nil {
		return nil, err
	}
	o.Extras = extras
	manager.Extras = new(nested.Dict) // its arrays would be listed twice
	r.HoldExtras(o, *r.made...)
	return nil, unpickle.ErrInert
}

// parts takes a manager that is called with (blocks, axes), or has them in its state, as all had before pandas 1.3.
func (r reader) parts(manager *nested.Object) (axes []any, blocks []block, err error) {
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
	return axes, blocks, r.CountWork(int64(len(given)))
}

func (r reader) addColumns(extras *nested.Dict, labels any, blocks []block) error {
	byPlace := map[int64]any{}
	count := 0
	for _, b := range blocks {
		columns, err := r.columns(b.values)
		if err != nil {
			return err
		}
		places, err := r.places(b.places, len(columns))
		if err != nil {
			return err
		}
		for i, place := range places {
			byPlace[place] = columns[i]
		}
		count += len(columns)
	}
	names, err := r.names(labels, count, 0)
	if err != nil {
		return err
	}
	for i, name := range names {
		column, ok := byPlace[int64(i)]
		if _, taken := extras.Get(name); taken || name == indexKey {
			name += "@" + strconv.Itoa(i)
		}
		if _, taken := extras.Get(name); taken || !ok {
			return unpickle.ErrInert
		}
		extras.Set(name, column)
	}
	return nil
}

// places returns n integers from a slice object or an array.
func (r reader) places(v any, n int) ([]int64, error) {
	if o, ok := v.(*nested.Object); ok && o.Class.Name == "slice" && len(o.Args) == 3 {
		return progression(o.Args[0], o.Args[2], n)
	}
	places, err := r.integers(v)
	if err == nil && len(places) != n {
		err = unpickle.ErrInert
	}
	return places, err
}

func progression(start, step any, n int) ([]int64, error) {
	first, hasFirst := start.(int64)
	stride, hasStride := step.(int64)
	if !hasFirst || !hasStride {
		return nil, unpickle.ErrInert
	}
	numbers := make([]int64, n)
	for i := range numbers {
		numbers[i] = first + int64(i)*stride
	}
	return numbers, nil
}
