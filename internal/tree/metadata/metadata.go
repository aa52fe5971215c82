// Package metadata holds the metadata of an open file. A root that is a dict also
// carries it, in Origin.DictItems, so that saving a loaded tree keeps the metadata.
package metadata

import (
	"cmp"

	"github.com/tensorio/tensorio/nested"
)

// marker is the class of the Origin that a plain dict gets in order to carry metadata.
var marker = nested.Global{Module: "tensorio", Name: "metadata"}

// Lazy reads metadata on demand, such as that of unopened shards. It may return nil.
type Lazy func() *nested.Dict

// IsLazyMetadata tells walk.Reachable that this is not a caller's own type.
func (Lazy) IsLazyMetadata() {}

// Failure is stored in place of metadata that could not be read.
type Failure struct{ Err error }

// Table has a dict, a Lazy or a Failure for each format. The zero value is
// empty. A copy of a table does not see later changes.
type Table struct{ byFormat *nested.Dict }

// Of returns the table that a root carries.
func Of(tree any) Table {
	if root, _ := tree.(*nested.Dict); root != nil && root.Origin != nil {
		return Table{root.Origin.DictItems}
	}
	return Table{}
}

// Set adds or replaces the metadata of a format.
func (t *Table) Set(format string, entries any) {
	t.byFormat = Copy(t.byFormat)
	t.byFormat.Set(format, entries)
}

// Get returns the metadata of a format, or nil.
func (t Table) Get(format string) *nested.Dict { return resolve(t.Note(format)) }

// Note returns what Set was given under a name, or nil.
func (t Table) Note(name string) any {
	v, _ := t.byFormat.Get(name)
	return v
}

// Last returns the metadata that was added last, or else an empty dict.
func (t Table) Last() *nested.Dict { return cmp.Or(resolve(t.last()), new(nested.Dict)) }

// Err returns why the metadata that was added last could not be read, or nil.
func (t Table) Err() error {
	failure, _ := t.last().(Failure)
	return failure.Err
}

func (t Table) last() (entries any) {
	for _, v := range t.byFormat.All() {
		entries = v
	}
	return entries
}

// Attach merges t into the table of a root that is a dict, and returns the result. For any other root it returns t.
func (t Table) Attach(tree any) Table {
	root, _ := tree.(*nested.Dict)
	if root == nil {
		return t
	}
	for format, entries := range t.byFormat.All() {
		Set(root, format.(string), entries)
	}
	return Of(root)
}

// Set is Table.Set for the table that root carries.
func Set(root *nested.Dict, format string, entries any) {
	table := Of(root)
	table.Set(format, entries)
	origin := nested.Object{Class: marker, Construction: nested.Named}
	if root.Origin != nil {
		origin = *root.Origin // a copy, because another dict may share it
	}
	origin.DictItems = table.byFormat
	root.Origin = &origin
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

// AddNotes copies a format's notes on each key, such as its type in the file, from
// one dict to d. They replace d's own notes on the same keys.
func AddNotes(d, from *nested.Dict) {
	if d.Origin == nil {
		d.Origin = from.Origin
		return
	}
	for key, added := range Of(from).byFormat.All() {
		name, _ := key.(string)
		notes := Copy(Of(d).Get(name))
		for key, note := range resolve(added).All() {
			notes.Set(key, note)
		}
		Set(d, name, notes)
	}
}
