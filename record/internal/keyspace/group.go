package keyspace

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/tensor"
)

// group is what a rule on tensors found under one prefix.
type group struct {
	*tensorRule
	call    string
	prefix  string   // empty, or ends in a dot
	pieces  []item   // in the rule's order
	sources []*Leaf  // of the pieces
	err     error    // why the pieces are not all there
	old     *builder // of the space that the pieces are in
	spiller *array.Spiller

	found map[string]item // by the rule's name, with its index filled in
}

// apply replaces each group of items, at the place of its first. It reports whether there was any.
func (r *tensorRule) apply(call string, items []item, old *builder, spiller *array.Spiller) ([]item, bool, error) {
	groups := map[string]*group{}
	groupOf := make([]*group, len(items))
	for i, it := range items {
		name := r.match(it)
		if name == "" {
			continue
		}
		prefix := it.key[:len(it.key)-len(name)]
		if groups[prefix] == nil {
			groups[prefix] = &group{tensorRule: r, call: call, prefix: prefix, old: old, spiller: spiller, found: map[string]item{}}
		}
		groupOf[i] = groups[prefix]
		groupOf[i].add(name, it)
	}
	result := make([]item, 0, len(items))
	for i, g := range groupOf {
		if g == nil {
			result = append(result, items[i])
		} else if g.found != nil {
			g.order()
			made, err := r.replace(g)
			if err != nil {
				return nil, false, err
			}
			result = append(result, made...)
		}
	}
	return result, len(groups) > 0, nil
}

// match returns the longest ending of an item's key that the rule names, or "".
// None stands for a tensor that is not there, and a hidden extra is no weight.
func (r *tensorRule) match(it item) (ending string) {
	if l := it.leaf; it.made == nil && (l.Value == nil || l.level > 0 || l.alias != nil) {
		return ""
	}
	for _, name := range r.from {
		if found := matchEnding(it.key, name); len(found) > len(ending) {
			ending = found
		}
	}
	return ending
}

func matchEnding(key, name string) string {
	rest := key
	for name != "" {
		var have, want string
		rest, have = cutLast(rest)
		name, want = cutLast(name)
		if have != want && (want != anyIndex || !IsIndex(have)) || have == anyIndex {
			return ""
		}
	}
	return strings.TrimPrefix(key[len(rest):], ".")
}

func (g *group) add(name string, it item) {
	if other, taken := g.found[name]; taken {
		g.err = fault.New(fault.ErrAmbiguous, "%s: both %s and %s are its %q", g.call, fault.Quote(other.fileKeys()), fault.Quote(it.fileKeys()), name)
	}
	g.found[name] = it
	g.pieces = append(g.pieces, it)
}

// order puts the pieces in the rule's order, if they are all there.
func (g *group) order() {
	found := g.found
	g.found = nil
	names := g.from
	if strings.Contains(names[0], anyIndex) {
		names = make([]string, len(found))
		for i := range names {
			names[i] = withIndex(g.from[0], i)
		}
	}
	ordered := make([]item, len(names))
	for i, name := range names {
		it, ok := found[name]
		if !ok && g.err == nil {
			g.err = &MissingPiece{g.prefix + name, fault.New(fault.ErrNotFound, "%s needs it beside %s", g.call, fault.Quote(g.pieces[0].fileKeys()))}
		}
		ordered[i] = it
	}
	if g.err == nil {
		g.pieces = ordered
	}
}

// MissingPiece is the error of a prefix that has only some of a rule's tensors.
type MissingPiece struct {
	Key string
	Err error
}

func (m *MissingPiece) Error() string { return fault.Quote(m.Key) + ": " + m.Err.Error() }
func (m *MissingPiece) Unwrap() error { return m.Err }

// item returns the item that has the given name under g's prefix, and whose tensor build makes.
func (g *group) item(name string, build func() (*tensor.Tensor, error)) item {
	if g.sources == nil {
		g.sources = sourcesOf(g.pieces)
	}
	return item{key: g.prefix + name, leaf: g.sources[0], made: newRecipe(g.sources, build)}
}

// sourcesOf returns the leaves that the items are made of, each once.
func sourcesOf(items []item) (sources []*Leaf) {
	seen := map[*Leaf]bool{}
	seenLists := map[**Leaf]bool{} // the parts of one tensor share their list
	for _, it := range items {
		list := it.sources()
		if seenLists[&list[0]] {
			continue
		}
		seenLists[&list[0]] = true
		for _, l := range list {
			if !seen[l] {
				seen[l] = true
				sources = append(sources, l)
			}
		}
	}
	return sources
}

// part is item for part number i of g's one tensor.
func (g *group) part(name string, i int, cut func(*tensor.Tensor, int) (*tensor.Tensor, error)) item {
	return g.item(name, func() (*tensor.Tensor, error) {
		return g.combine(func(ts ...*tensor.Tensor) (*tensor.Tensor, error) { return cut(ts[0], i) })
	})
}

// combine calls f with the pieces. An error names the rule, and their keys in the file.
func (g *group) combine(f Combine) (*tensor.Tensor, error) {
	if g.err != nil {
		return nil, g.err
	}
	ts := make([]*tensor.Tensor, len(g.pieces))
	for i, piece := range g.pieces {
		var err error
		ts[i], err = piece.tensor(g.call, g.old.scope)
		if err != nil {
			return nil, err
		}
	}
	t, err := f(slices.Clone(ts)...)
	if err == nil && t == nil {
		err = fault.Type("the function returned no tensor")
	}
	if err == nil {
		err = t.Err()
	}
	if err == nil && g.derives {
		inputs := make([]*array.Array, len(ts))
		for i, input := range ts {
			inputs[i] = (*array.Array)(input).Resolve()
		}
		t = (*tensor.Tensor)(g.spiller.Keep((*array.Array)(t).Resolve(), inputs))
	}
	if err == nil {
		return t, nil
	}
	culprits := g.pieces
	if !g.derives && len(ts) > 1 {
		// A join fails because of a piece that does not go with the first.
		odd := slices.IndexFunc(ts, func(t *tensor.Tensor) bool {
			_, err := f(ts[0], t)
			return err != nil
		})
		culprits = []item{g.pieces[0], g.pieces[cmp.Or(max(odd, 0), 1)]}
	}
	keys := make([]string, len(culprits))
	for i, piece := range culprits {
		keys[i] = fault.Quote(piece.fileKeys())
	}
	return nil, fmt.Errorf("%s of %s: %w", g.call, strings.Join(keys, " and "), err)
}
