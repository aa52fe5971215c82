package metadata

import (
	"maps"

	"github.com/tensorio/tensorio/internal/tree/walk"
	"github.com/tensorio/tensorio/nested"
)

// mirrorKey names the note that says which format's metadata has a dict for each child of the tree.
const mirrorKey = "mirrors the tree"

// SetMirror is Set for metadata that has the shape of the tree, as the attributes of HDF5 do.
func SetMirror(root *nested.Dict, format string, entries *nested.Dict) {
	Set(root, mirrorKey, format)
	Set(root, format, entries)
}

// HasMirror reports whether SetMirror was called on tree, or on the root that it replaces.
func HasMirror(tree any) bool { return Of(tree).Note(mirrorKey) != nil }

// Follow has each value's metadata move with it, from the tree old to root.
// moves has the new dotted path of each old one that is kept.
func Follow(root, old *nested.Dict, moves map[string]string) {
	format, _ := Of(root).Note(mirrorKey).(string)
	f := follower{moves: moves, moved: new(nested.Dict)}
	entries := f.group(old, Of(root).Get(format), "", "")
	for path, own := range f.moved.All() {
		entries.Set(path, own) // a save finds the value of a dotted path
	}
	Set(root, format, entries)
}

type follower struct {
	moves map[string]string
	moved *nested.Dict // the metadata of what has left its group, by its new path
}

// group returns a copy of a group's metadata, without that of the children that left it. from and to are its paths, with a dot at the end.
func (f follower) group(old, entries *nested.Dict, from, to string) *nested.Dict {
	all, _ := walk.Tree.ChildrenUnread(old)
	children := maps.Collect(all)
	kept := Copy(entries)
	for key, v := range entries.All() {
		name, _ := key.(string)
		own, isDict := v.(*nested.Dict)
		child, isChild := children[name]
		if !isDict || !isChild {
			continue
		}
		path, isKept := f.moves[from+name]
		if group, ok := child.(*nested.Dict); ok {
			own = f.group(group, own, from+name+".", path+".")
		}
		if path == to+name {
			kept.Set(name, own)
			continue
		}
		kept.Delete(name)
		if isKept {
			f.moved.Set(path, own)
		}
	}
	return kept
}
