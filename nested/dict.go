package nested

import (
	"iter"
	"slices"

	"github.com/tensorio/tensorio/internal/tree/walk"
)

// Dict is a Python dict: it keeps its order, and takes any key that Python
// does, with 1, 1.0 and true being one key. The zero value is empty, and a nil
// *Dict can be read.
//
// In an open file a large value, such as HDF5's list of strings, may be read only when
// Get or All first gives it. If that fails, the value is a tensor whose Err says why.
type Dict struct {
	entries []Entry
	index   *index // nil for a few string keys, which are searched linearly
	// Origin, if not nil, records how Python built a dict of a special class, such
	// as an OrderedDict, so that a save can write that class again. Its State holds
	// a state dict's _metadata. An Origin whose Construction is [Named] is a marker
	// left by another format, and is not pickled.
	Origin *Object
}

// Entry is a key and its value.
type Entry struct{ Key, Value any }

// index maps keys to positions. Only a large dict has one, or a dict with a key that is not a string.
type index struct {
	strings      map[string]int
	others       map[any]int
	hasOtherKeys bool // some key is neither a string nor an int64
}

// maxScanned is the most entries that a dict searches linearly.
const maxScanned = 8

// NewDict returns a dict of the entries. It takes ownership of the slice.
func NewDict(entries ...Entry) *Dict {
	d := new(Dict)
	d.adopt(entries) // apart, so that NewDict is inlined, and a dict that is only copied is not allocated
	return d
}

func (d *Dict) adopt(entries []Entry) {
	if d.entries = slices.Clip(entries); scannable(entries) {
		return
	}
	d.entries = d.entries[:0]
	for _, e := range entries {
		d.Set(e.Key, e.Value)
	}
}

// scannable reports whether the keys are a few distinct strings, and so need no index.
func scannable(entries []Entry) bool {
	var names [maxScanned]string
	ok := len(entries) <= maxScanned
	for i := 0; i < len(entries) && ok; i++ {
		names[i], ok = entries[i].Key.(string)
		ok = ok && !slices.Contains(names[:i], names[i])
	}
	return ok
}

// Len returns the number of entries.
func (d *Dict) Len() int {
	if d == nil {
		return 0
	}
	return len(d.entries)
}

// Grow makes room for n more entries.
func (d *Dict) Grow(n int) {
	if n > cap(d.entries)-len(d.entries) {
		d.entries = slices.Grow(d.entries, max(n, len(d.entries)))
	}
}

func (d *Dict) find(key any) (i int, ok bool) {
	if d == nil {
		return 0, false
	}
	name, isString := key.(string)
	switch {
	case d.index != nil && isString:
		i, ok = d.index.strings[name]
	case d.index != nil:
		i, ok = d.index.others[hashable(key)]
	case isString:
		for i := range d.entries {
			if d.entries[i].Key.(string) == name {
				return i, true
			}
		}
	}
	return i, ok
}

// Get returns the value of key, and whether there is one.
func (d *Dict) Get(key any) (any, bool) {
	v, ok := d.getUnread(key)
	return read(v), ok
}

// getUnread is Get, but leaves a walk.Unread as it is.
func (d *Dict) getUnread(key any) (any, bool) {
	if i, ok := d.find(key); ok {
		return d.entries[i].Value, true
	}
	return nil, false
}

// read is walk.Read for a caller that cannot return an error. The value then holds it.
func read(v any) any {
	v, _ = walk.Read(v)
	return v
}

// Set sets the value of key. A new key goes last, and an existing key keeps its position.
func (d *Dict) Set(key, value any) {
	if i, ok := d.find(key); ok {
		d.entries[i].Value = value
		return
	}
	_, isString := key.(string)
	if !isString {
		key = widen(key)
	}
	d.entries = append(d.entries, Entry{key, value})
	if d.index != nil {
		d.index.add(key, len(d.entries)-1)
	} else if !isString || len(d.entries) > maxScanned {
		d.reindex()
	}
}

// Delete removes key, in time proportional to the dict's size.
func (d *Dict) Delete(key any) {
	if i, ok := d.find(key); ok {
		d.entries = slices.Delete(d.entries, i, i+1)
		if d.index != nil {
			d.reindex()
		}
	}
}

func (d *Dict) reindex() {
	d.index = new(index)
	if len(d.entries) > maxScanned {
		d.index.strings = make(map[string]int, cap(d.entries))
	}
	for i, e := range d.entries {
		d.index.add(e.Key, i)
	}
}

func (x *index) add(key any, i int) {
	if name, ok := key.(string); ok {
		x.strings = put(x.strings, name, i)
		return
	}
	_, isInt := key.(int64)
	x.others = put(x.others, hashable(key), i)
	x.hasOtherKeys = x.hasOtherKeys || !isInt
}

func put[K comparable](m map[K]int, key K, i int) map[K]int {
	if m == nil {
		m = map[K]int{}
	}
	m[key] = i
	return m
}

// All yields the keys and values in order.
func (d *Dict) All() iter.Seq2[any, any] {
	return func(yield func(any, any) bool) {
		for i := 0; i < d.Len(); i++ {
			if !yield(d.entries[i].Key, read(d.entries[i].Value)) {
				return
			}
		}
	}
}

// Keys yields the keys in order.
func (d *Dict) Keys() iter.Seq[any] {
	return func(yield func(any) bool) {
		for i := 0; i < d.Len(); i++ {
			if !yield(d.entries[i].Key) {
				return
			}
		}
	}
}

// String returns [Repr] of d.
func (d *Dict) String() string { return Repr(d) }

func (d *Dict) children(yield func(string, any) bool) bool {
	for key, value := range d.All() {
		if !yield(segment(key), value) {
			return false
		}
	}
	return true
}
