package unpickle

import (
	"cmp"
	"math"
	"math/big"
	"slices"

	"github.com/nlpodyssey/gopickle/types"

	"github.com/tensorio/tensorio/internal/core/budget"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/tree/walk"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// forPlugin returns the values as gopickle's types, with sharing and cycles kept.
func (l *Loader) forPlugin(values ...any) ([]any, error) {
	t := translator{loader: l, done: map[walk.ID]any{}}
	translated := t.all(values)
	return translated, t.err
}

type translator struct {
	loader *Loader
	done   map[walk.ID]any
	depth  int
	err    error
}

func (t *translator) all(values []any) []any {
	translated := make([]any, len(values))
	for i, v := range values {
		translated[i] = t.value(v)
	}
	return translated
}

func (t *translator) value(v any) any {
	l := t.loader
	t.err = cmp.Or(t.err, l.CountWork(budget.VisitWork), l.scope.Limits.CheckDepth(t.depth))
	if t.err != nil {
		return nil
	}
	switch v := v.(type) {
	case int64:
		if v < math.MinInt || v > math.MaxInt {
			return big.NewInt(v)
		}
		return int(v)
	case *plugged:
		return v.value
	case Placeholder:
		var finalized any
		finalized, t.err = v.Finalize()
		return t.value(finalized)
	case *tensor.Tensor:
		return l.source.LendTensor((*array.Array)(v).Resolve())
	case *nested.Dict, *nested.List, nested.Tuple, *nested.Set, *nested.Object:
		if translated, ok := t.done[walk.IDOf(v)]; ok {
			return translated
		}
		t.depth++
		defer func() { t.depth-- }()
		return t.container(v)
	}
	return v
}

// noted records v's translation before that is filled, which closes cycles.
func noted[T any](t *translator, v any, translation T) T {
	t.done[walk.IDOf(v)] = translation
	return translation
}

func (t *translator) container(v any) any {
	switch c := v.(type) {
	case nested.Tuple:
		tuple := noted(t, v, new(types.Tuple))
		*tuple = t.all(c)
		return tuple
	case *nested.List:
		list := noted(t, v, types.NewList())
		*list = t.all(c.Items)
		return list
	case *nested.Set:
		members := t.all(slices.Collect(c.All()))
		if c.Frozen {
			return noted(t, v, types.NewFrozenSetFromSlice(members))
		}
		return noted(t, v, types.NewSetFromSlice(members))
	case *nested.Dict:
		var dict types.DictSetter = types.NewDict()
		if c.Origin != nil && c.Origin.Class.Name == "OrderedDict" {
			dict = types.NewOrderedDict()
		}
		noted(t, v, dict)
		for key, value := range c.All() {
			dict.Set(t.value(key), t.value(value))
		}
		return dict
	}
	return t.object(v.(*nested.Object))
}

func (t *translator) object(o *nested.Object) any {
	class := types.NewGenericClass(o.Class.Module, o.Class.Name)
	switch known := t.loader.classOf(o); {
	case o.Construction == nested.Named && known != nil && known.plugin != nil:
		return known.plugin
	case o.Construction == nested.Named:
		return class
	case o.State != nil || o.DictItems != nil || o.ListItems != nil || o.Keywords != nil || o.Callee != nil:
		t.loader.Hold(nested.Tuple{o})
		return o // gopickle's object has no room for these
	}
	generic := noted(t, o, &types.GenericObject{Class: class})
	generic.ConstructorArgs = t.all(o.Args)
	return generic
}
