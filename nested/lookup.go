package nested

import (
	"slices"
	"strconv"
	"strings"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/tree/walk"
)

// Lookup returns the leaf or container at path. It reports false if two values
// have that path, as in {"a.b": 1, "a": {"b": 2}}.
func Lookup(tree any, path string) (any, bool) {
	found := find(tree, path)
	if len(found) != 1 || found[0].err != nil {
		return nil, false
	}
	return found[0].value, true
}

// Find is [Lookup] with an error that says what is wrong: codec.ErrNotFound,
// which lists some nearby keys, codec.ErrAmbiguous, or why a [Dict] could not read the value.
func Find(tree any, path string) (any, error) {
	switch found := find(tree, path); len(found) {
	case 0:
		return nil, fault.AtKey(fault.New(fault.ErrNotFound, "key not found; %s", nearbyKeys(tree, path)), path)
	case 1:
		return found[0].value, found[0].err
	default:
		return nil, walk.Ambiguous(found[0].keys, found[1].keys)
	}
}

type match struct {
	keys  []string
	value any
	err   error // of reading the value, or a container on its path
}

// finder caches the matches in each container for each suffix of the path, since
// shared containers can be reached in exponentially many ways.
type finder struct {
	cache  map[searchKey][]match
	extras bool // search the extras too
}

type searchKey struct {
	container walk.ID
	suffixLen int
}

// find returns up to two values that have the path.
func find(tree any, path string) []match {
	found := finder{cache: map[searchKey][]match{}}.below(tree, path)
	switch {
	case len(found) > 0:
		return found
	case path == "":
		return []match{{value: tree}}
	}
	return finder{cache: map[searchKey][]match{}, extras: true}.below(tree, path)
}

func (f finder) below(container any, path string) []match {
	at := searchKey{walk.IDOf(container), len(path)}
	found, known := f.cache[at]
	if known {
		return found
	}
	visit := func(key string, child any) {
		if child, err := walk.Read(child); err != nil {
			found = append(found, match{keys: []string{key}, err: err})
		} else if len(key) == len(path) {
			found = append(found, match{keys: []string{key}, value: child})
		} else if _, ok := Children(child); ok || f.extras {
			for _, m := range f.below(child, path[len(key)+1:]) {
				found = append(found, match{slices.Concat([]string{key}, m.keys), m.value, m.err})
			}
		}
	}
	prefixChildren(container, path, visit)
	if f.extras {
		prefixExtras(container, path, visit)
	}
	f.cache[at] = found[:min(len(found), 2)]
	return f.cache[at]
}

// prefixExtras is prefixChildren for extras. A reader may derive thousands, so those are looked up by key.
func prefixExtras(container any, path string, visit func(key string, child any)) {
	if extras := derivedExtras(container); extras != nil && !strings.HasPrefix(path, mark) {
		prefixChildren(extras, path, func(key string, child any) {
			taken := false
			prefixChildren(container, key, func(entry string, _ any) { taken = taken || entry == key })
			if !taken {
				visit(key, child)
			}
		})
		return
	}
	for _, m := range reachableExtras(container) {
		if rest, ok := strings.CutPrefix(path, m.Key); ok && (rest == "" || rest[0] == '.') {
			visit(m.Key, m.Value)
		}
	}
}

// derivedExtras returns the [Object.Extras] of an object, or of a dict's Origin.
// It returns nil for a dict that also has attributes, since those must be searched too.
func derivedExtras(v any) *Dict {
	if o, _ := v.(*Object); o != nil {
		return o.Extras
	}
	if d, _ := v.(*Dict); d != nil && d.Origin != nil && d.Origin.State == nil {
		return d.Origin.Extras
	}
	return nil
}

// reachableExtras returns the extras that have a path. The items of a named tuple have one only if some item holds a tensor.
func reachableExtras(v any) []walk.Member {
	members, ifTensor := extras(v)
	if o, ok := v.(*Object); ok && ifTensor && o.isOnlyArguments() && walk.NewView(o).Recorded(o) == nil {
		return nil
	}
	return members
}

// prefixChildren calls visit for each child whose key is a prefix of path, in whole segments. It may be a walk.Unread.
func prefixChildren(container any, path string, visit func(key string, child any)) {
	first, _, _ := strings.Cut(path, ".")
	n, err := strconv.ParseInt(first, 10, 64)
	numeric := err == nil && strconv.FormatInt(n, 10) == first
	if items, ok := Items(container); ok {
		if numeric && n >= 0 && n < int64(len(items)) {
			visit(first, items[n])
		}
		return
	}
	endsSegment := func(at int) bool { return at == len(path) || path[at] == '.' }
	if d, ok := container.(*Dict); ok && d != nil && d.index != nil && !d.index.hasOtherKeys {
		if child, ok := d.getUnread(n); ok && numeric {
			visit(first, child)
		}
		for at := range len(path) + 1 {
			if !endsSegment(at) {
				continue
			}
			if child, ok := d.getUnread(path[:at]); ok {
				visit(path[:at], child)
			}
		}
	} else if children, ok := childrenUnread(container); ok {
		for key, child := range children {
			if strings.HasPrefix(path, key) && endsSegment(len(key)) {
				visit(key, child)
			}
		}
	}
}

// nearbyKeys lists some keys of the deepest container on the way to path.
func nearbyKeys(tree any, path string) string {
	const maxListed = 8
	where := "the root"
	container := tree
	for end := strings.LastIndexByte(path, '.'); end > 0; end = strings.LastIndexByte(path[:end], '.') {
		if v, ok := Lookup(tree, path[:end]); ok {
			where = fault.Quote(path[:end])
			container = v
			break
		}
	}
	var keys []string
	add := func(key string) bool {
		if len(keys) == maxListed {
			keys = append(keys, "...")
		} else if len(keys) < maxListed {
			keys = append(keys, fault.Quote(key))
		}
		return len(keys) <= maxListed
	}
	if children, ok := childrenUnread(container); ok {
		children(func(key string, _ any) bool { return add(key) })
	}
	for _, m := range reachableExtras(container) {
		add(m.Key)
	}
	if keys == nil {
		return where + " has no keys"
	}
	return where + " has " + strings.Join(keys, ", ")
}
