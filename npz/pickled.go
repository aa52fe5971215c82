package npz

import "github.com/tensorio/tensorio/nested"

// pickledNote marks the Origin of an archive's dict. Its State is the set of
// the keys whose members were pickles, which a save does not take apart.
var pickledNote = nested.Global{Module: "numpy.lib.npyio", Name: "NpzFile"}

func notePickled(root *nested.Dict, key string) {
	if root.Origin == nil {
		root.Origin = &nested.Object{Class: pickledNote, Construction: nested.Named, State: new(nested.Set)}
	}
	root.Origin.State.(*nested.Set).Add(key)
}

// whole hides a container from flattening, so that it is saved as one member.
type whole struct{ value any }

// keepPickled returns tree with each member that was loaded from a pickle wrapped in a whole.
func keepPickled(tree any) any {
	root, _ := tree.(*nested.Dict)
	if root == nil || root.Origin == nil || root.Origin.Class != pickledNote {
		return tree
	}
	keys, _ := root.Origin.State.(*nested.Set)
	kept := new(nested.Dict)
	for key, value := range root.All() {
		if _, container := nested.Children(value); container && keys != nil && keys.Has(key) {
			value = &whole{value}
		}
		kept.Set(key, value)
	}
	return kept
}
