package bridge

import (
	"math/big"
	"slices"

	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/tree/metadata"
	"github.com/tensorio/tensorio/internal/tree/walk"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// Reachable returns every tensor that the trees lead to, also through extras
// and the parts of an object that have no path. It also reports whether they have a value of
// a type that is not the tree's own, whose inside it cannot see.
func Reachable(trees []any) (arrays []*array.Array, opaque bool) {
	seen := map[walk.ID]bool{}
	for todo := slices.Clone(trees); len(todo) > 0; {
		v := todo[len(todo)-1]
		todo = todo[:len(todo)-1]
		if isScalar(v) || seen[walk.IDOf(v)] && walk.IDOf(v) != (walk.ID{}) {
			continue
		}
		seen[walk.IDOf(v)] = true
		switch v := v.(type) {
		case *tensor.Tensor:
			arrays = append(arrays, Array(v))
			attributes, _ := walk.Tree.Extras(v)
			for _, m := range attributes {
				todo = append(todo, m.Value)
			}
		case *nested.List:
			todo = append(todo, v.Items...)
			todo = append(todo, v.Origin)
		case *nested.Dict:
			for key, value := range v.All() {
				todo = append(todo, key, value)
			}
			todo = append(todo, v.Origin)
		case *nested.Object:
			todo = append(todo, v.Callee, v.Args, v.Keywords, v.State, v.DictItems, v.Extras)
			todo = append(todo, v.ListItems...)
		default:
			children, isContainer := nested.Children(v)
			if !isContainer {
				opaque = true
				continue
			}
			for _, child := range children {
				todo = append(todo, child)
			}
		}
	}
	slices.Reverse(arrays)
	return arrays, opaque
}

func isScalar(v any) bool {
	switch v.(type) {
	case nil, bool, int, int64, *big.Int, float64, complex128, string, []byte, metadata.Lazy:
		return true
	}
	return walk.IsNilPointer(v)
}
