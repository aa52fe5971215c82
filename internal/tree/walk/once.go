package walk

import (
	"math/big"
	"slices"

	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/tensor"
)

// Once calls visit for every value that root holds at any depth: entries, extras, dict
// keys and the parts of objects. It visits each container and tensor once, however it is
// shared, and skips scalars. It does not recurse, so no depth is too great.
func Once(root any, visit func(v any)) {
	seen := map[ID]bool{}
	var todo []any
	push := func(v any) {
		if !isScalar(v) {
			todo = append(todo, v)
		}
	}
	for push(root); len(todo) > 0; {
		last := len(todo) - 1
		v := todo[last]
		todo = todo[:last]
		if id := IDOf(v); id == (ID{}) || !seen[id] {
			seen[id] = true
			visit(v)
			Tree.EachPart(v, push)
			slices.Reverse(todo[last:]) // so that they are visited in the order of the file
		}
	}
}

// unread matches metadata.Lazy, whose package imports this one.
type unread interface{ IsLazyMetadata() }

// Reachable returns the arrays of all the tensors that the trees hold. It sets opaque if
// it meets a value of a caller's own type, which may hold more tensors.
func Reachable(trees []any) (arrays []*array.Array, opaque bool) {
	Once(trees, func(v any) {
		if t, ok := v.(*tensor.Tensor); ok {
			arrays = append(arrays, (*array.Array)(t).Resolve())
		} else if _, known := v.(unread); !known && !isContainer(v) {
			opaque = true
		}
	})
	return arrays, opaque
}

func isScalar(v any) bool {
	switch v.(type) {
	case nil, bool, int, int64, *big.Int, float64, complex128, string, []byte:
		return true
	}
	return IsNilPointer(v)
}
