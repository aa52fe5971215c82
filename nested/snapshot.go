package nested

import (
	"hash/crc32"
	"slices"

	"github.com/tensorio/tensorio/tensor"
)

// snapshot records the contents of a dict, a list or a tensor, so that later edits can be detected.
type snapshot struct {
	container any
	members   []any
}

// snapshotExtras implements walk.Tree.SnapshotExtras.
func snapshotExtras(object any, inside ...any) (members [][]any) {
	o := object.(*Object)
	o.snapshots = nil
	for _, container := range append([]any{o.Extras}, inside...) {
		s := snapshot{container, contentsOf(container)}
		o.snapshots = append(o.snapshots, s)
		members = append(members, s.members)
	}
	return members
}

// extrasEdited implements walk.Tree.ExtrasEdited.
func extrasEdited(object any) bool {
	o := object.(*Object)
	if o.Extras == nil || o.snapshots == nil {
		return false
	}
	return o.snapshots[0].container != o.Extras || slices.ContainsFunc(o.snapshots, func(s snapshot) bool {
		return !slices.EqualFunc(s.members, contentsOf(s.container), same)
	})
}

func contentsOf(container any) (members []any) {
	switch c := container.(type) {
	case *List:
		return slices.Clone(c.Items)
	case *tensor.Tensor: // tensor.View lets a caller write to it
		sum := crc32.NewIEEE()
		_, _ = c.WriteTo(sum) // it is in memory, so this cannot fail
		return []any{int64(sum.Sum32())}
	case *Dict:
		for key, value := range c.All() {
			members = append(members, key, value)
		}
	}
	return members
}
