package nested

import "slices"

// snapshot is what a dict or a list held when a reader made it.
type snapshot struct {
	container any
	members   []any
}

// snapshotExtras is walk.Tree.SnapshotExtras.
func snapshotExtras(object any, inside ...any) (members [][]any) {
	o := object.(*Object)
	o.snapshots = nil
	for _, container := range append([]any{o.Extras}, inside...) {
		s := snapshot{container, keysAndValues(container)}
		o.snapshots = append(o.snapshots, s)
		members = append(members, s.members)
	}
	return members
}

// extrasEdited is walk.Tree.ExtrasEdited.
func extrasEdited(object any) bool {
	o := object.(*Object)
	if o.Extras == nil || o.snapshots == nil {
		return false
	}
	return o.snapshots[0].container != o.Extras || slices.ContainsFunc(o.snapshots, func(s snapshot) bool {
		return !slices.EqualFunc(s.members, keysAndValues(s.container), same)
	})
}

func keysAndValues(container any) (members []any) {
	if list, ok := container.(*List); ok {
		return slices.Clone(list.Items)
	}
	for key, value := range container.(*Dict).All() {
		members = append(members, key, value)
	}
	return members
}
