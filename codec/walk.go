package codec

import (
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/tree/walk"
)

// WalkAll is nested.WalkAll under these limits. visit returns about how many bytes it
// keeps of the leaf. Shared references can make their sum far more than the tree
// itself takes, so the walk fails once that is past the limits.
func (l Limits) WalkAll(tree any, visit func(path string, leaf any, extra bool) (kept int64, err error)) error {
	sc := scope.New([]Option{WithLimits(l)})
	kept := walk.Kept{Tree: tree, Limits: &sc.Limits}
	return walk.Leaves(tree, true, sc, func(path string, leaf any, extra bool) error {
		bytes, err := visit(path, leaf, extra)
		if err != nil {
			return err
		}
		return kept.Add(bytes)
	})
}
