// Package metadata keeps a file's metadata with the root of its tree: in the
// DictItems of that dict's Origin, by the name of the format.
package metadata

import "github.com/tensorio/tensorio/nested"

// note is the class of the Origin that a plain dict is given.
var note = nested.Global{Module: "tensorio", Name: "metadata"}

// Lazy is metadata that has to be read first, as that of shards does. It may return nil.
type Lazy func() *nested.Dict

// Failure stands for metadata that could not be read.
type Failure struct{ Err error }

// Set gives root the metadata of a format.
func Set[M *nested.Dict | Lazy | Failure](root *nested.Dict, format string, entries M) {
	origin := nested.Object{Class: note, Construction: nested.Named}
	if root.Origin != nil {
		origin = *root.Origin // another dict may have the same one
	}
	origin.DictItems = Copy(origin.DictItems)
	origin.DictItems.Set(format, entries)
	root.Origin = &origin
}

// Get returns the metadata of a format, or nil.
func Get(tree any, format string) *nested.Dict {
	v, _ := byFormat(tree).Get(format)
	return resolve(v)
}

// Last returns the metadata that was added last, or nil.
func Last(tree any) *nested.Dict { return resolve(last(tree)) }

// Err returns the error of the metadata that was added last, if that is a Failure.
func Err(tree any) error {
	failure, _ := last(tree).(Failure)
	return failure.Err
}

func last(tree any) (entries any) {
	for _, v := range byFormat(tree).All() {
		entries = v
	}
	return entries
}

func byFormat(tree any) *nested.Dict {
	root, _ := tree.(*nested.Dict)
	if root == nil || root.Origin == nil {
		return nil
	}
	return root.Origin.DictItems
}

func resolve(v any) *nested.Dict {
	if read, ok := v.(Lazy); ok {
		return read()
	}
	entries, _ := v.(*nested.Dict)
	return entries
}

// Copy returns a new dict with the entries and the Origin of d, which may be nil.
func Copy(d *nested.Dict) *nested.Dict {
	copied := new(nested.Dict)
	for key, value := range d.All() {
		copied.Set(key, value)
	}
	if d != nil {
		copied.Origin = d.Origin
	}
	return copied
}

// AddNotes gives d the notes that a format keeps on the keys of from, such as
// their types in the file. Where both have one for a key, that of from wins.
func AddNotes(d, from *nested.Dict) {
	if d.Origin == nil {
		d.Origin = from.Origin
		return
	}
	for key, added := range byFormat(from).All() {
		name, _ := key.(string)
		notes := Copy(Get(d, name))
		for key, note := range resolve(added).All() {
			notes.Set(key, note)
		}
		Set(d, name, notes)
	}
}
