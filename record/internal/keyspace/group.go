package keyspace

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// AnyIndex is the segment that stands for an index in the names of a rule on tensors.
const AnyIndex = "*"

// item is a leaf of the old space, or one that a rule makes, with its key so far.
type item struct {
	key  string
	leaf *Leaf
}

// recipe is how a rule makes a tensor. It runs only if the filters keep the
// result, so that a dropped key opens no shard and calls no function.
type recipe struct {
	sources []*Leaf // in the old space
	build   func() (*tensor.Tensor, error)
}

// Failure is a key whose tensor a rule could not make.
type Failure struct {
	Leaf *Leaf
	Key  string
	Err  error // for a missing piece, a *fault.Error that has its key and matches ErrNotFound
}

// group is the tensors that a rule found under one prefix.
type group struct {
	rule    *Rule
	scope   *scope.Scope
	spiller *array.Spiller
	prefix  string // empty, or ends in a dot
	first   int    // the position of the first piece among all items
	pieces  []item
	byName  map[string]item // by the rule's name, with its index filled in
	err     error           // a piece is missing, or is there twice
}

// apply replaces the pieces under each prefix with the rule's results, at the
// position of the first piece. It reports whether the rule matched any key.
func (r *Rule) apply(items []item, old *builder, spiller *array.Spiller) ([]item, bool, error) {
	groups := map[string]*group{}
	groupOf := make([]*group, len(items))
	for i, it := range items {
		name := r.match(it)
		if name == "" {
			continue
		}
		prefix := strings.TrimSuffix(it.key, name)
		if groups[prefix] == nil {
			groups[prefix] = &group{rule: r, scope: old.scope, spiller: spiller, prefix: prefix, first: i, byName: map[string]item{}}
		}
		groupOf[i] = groups[prefix]
		groupOf[i].add(name, it)
	}
	result := make([]item, 0, len(items))
	for i, g := range groupOf {
		if g == nil {
			result = append(result, items[i])
		} else if g.first == i {
			g.sortPieces()
			names, err := g.resultNames(old)
			if err != nil {
				return nil, false, err
			}
			result = g.appendResults(result, names)
		}
	}
	return result, len(groups) > 0, nil
}

// match returns the longest ending of an item's key that the rule names, or "".
// It skips None, which stands for an absent tensor, and hidden extras, which are not weights.
func (r *Rule) match(it item) (ending string) {
	if l := it.leaf; l.made == nil && (l.Value == nil || l.level > 0 || l.alias != nil) {
		return ""
	}
	for _, name := range r.From {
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
		if have != want && (want != AnyIndex || !IsIndex(have)) || have == AnyIndex {
			return ""
		}
	}
	return strings.TrimPrefix(key[len(rest):], ".")
}

func (g *group) add(name string, it item) {
	if other, taken := g.byName[name]; taken {
		g.err = fault.New(fault.ErrAmbiguous, "%s: both %s and %s match the name %q", g.rule.Call, other.quoted(), it.quoted(), name)
	}
	g.byName[name] = it
	g.pieces = append(g.pieces, it)
}

func (it item) quoted() string { return fault.Quote(it.leaf.FileKeys()) }

// sortPieces puts the pieces in the rule's order, if they are all there.
func (g *group) sortPieces() {
	names := g.rule.From
	if strings.Contains(names[0], AnyIndex) {
		names = numbered(names[0], len(g.byName))
	}
	sorted := make([]item, len(names))
	for i, name := range names {
		it, ok := g.byName[name]
		if !ok && g.err == nil {
			g.err = fault.AtKey(fault.New(fault.ErrNotFound, "%s needs this key as well as %s", g.rule.Call, g.pieces[0].quoted()), g.prefix+name)
		}
		sorted[i] = it
	}
	if g.err == nil {
		g.pieces = sorted
	}
}

// numbered returns name with each of the indexes from 0 to count-1.
func numbered(name string, count int) []string {
	names := make([]string, count)
	for i := range names {
		names[i] = strings.Replace(name, AnyIndex, strconv.Itoa(i), 1)
	}
	return names
}

// resultNames returns the rule's names or, if it has an index, one for each position along the piece's first axis.
func (g *group) resultNames(old *builder) ([]string, error) {
	if !strings.Contains(g.rule.To[0], AnyIndex) {
		return g.rule.To, nil
	}
	count := 1 // if the piece has no axis to count, one result carries the error
	if ts, err := g.tensors(); err == nil && len(ts[0].Shape()) > 0 {
		count = ts[0].Shape()[0]
	}
	if err := old.countWork(count); err != nil { // a damaged file can claim any length
		return nil, fault.AtKey(err, g.pieces[0].leaf.FileKeys())
	}
	return numbered(g.rule.To[0], count), nil
}

// appendResults appends an item for each name. Its leaf has the position of the first source.
func (g *group) appendResults(items []item, names []string) []item {
	sources := sourcesOf(g.pieces)
	for i, name := range names {
		leaf := new(*sources[0])
		leaf.made = &recipe{sources, sync.OnceValues(func() (*tensor.Tensor, error) { return g.result(i) })}
		items = append(items, item{g.prefix + name, leaf})
	}
	return items
}

// sourcesOf returns the leaves of the old space that the items are made of, each once.
func sourcesOf(items []item) (sources []*Leaf) {
	seen := map[*Leaf]bool{}
	seenLists := map[**Leaf]bool{} // the results of one group share their list
	for _, it := range items {
		list := it.leaf.Sources()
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

// tensors returns the tensors of the pieces. It makes those that come from earlier rules.
func (g *group) tensors() (ts []*tensor.Tensor, err error) {
	ts, err = make([]*tensor.Tensor, len(g.pieces)), g.err
	for i := 0; i < len(ts) && err == nil; i++ {
		ts[i], err = g.tensorOf(g.pieces[i])
	}
	return ts, err
}

func (g *group) tensorOf(piece item) (*tensor.Tensor, error) {
	l := piece.leaf
	if l.made != nil {
		return l.made.build()
	}
	if !l.IsTensor() {
		return nil, fault.Type("%s takes tensors, but %s is %s", g.rule.Call, piece.quoted(), nested.Describe(l.Value))
	}
	a, err := l.Resolve(g.scope)
	if err == nil && a.Err() != nil {
		err = fmt.Errorf("%s of %s: %w", g.rule.Call, piece.quoted(), a.Err())
	}
	return l.Value.(*tensor.Tensor), err
}

// result makes result i. An error names the rule, and the pieces' keys in the file.
func (g *group) result(i int) (*tensor.Tensor, error) {
	ts, err := g.tensors()
	if err != nil {
		return nil, err
	}
	t, err := g.rule.Make(slices.Clone(ts), i)
	if err == nil && t == nil {
		err = fault.Type("the function returned no tensor")
	} else if err == nil {
		err = t.Err()
	}
	if err != nil {
		return nil, fmt.Errorf("%s of %s: %w", g.rule.Call, g.culprits(ts), err)
	}
	if !g.rule.Derives {
		return t, nil
	}
	inputs := make([]*array.Array, len(ts))
	for i, input := range ts {
		inputs[i] = (*array.Array)(input).Resolve()
	}
	return (*tensor.Tensor)(g.spiller.Keep((*array.Array)(t).Resolve(), inputs)), nil
}

// culprits returns the keys to name in an error. For a join, those are the first piece and one that cannot be joined to it.
func (g *group) culprits(ts []*tensor.Tensor) string {
	if !g.rule.Derives && len(ts) > 1 {
		odd := slices.IndexFunc(ts, func(t *tensor.Tensor) bool {
			_, err := g.rule.Make([]*tensor.Tensor{ts[0], t}, 0)
			return err != nil
		})
		return g.pieces[0].quoted() + " and " + g.pieces[max(odd, 1)].quoted()
	}
	keys := make([]string, len(g.pieces))
	for i, piece := range g.pieces {
		keys[i] = piece.quoted()
	}
	return strings.Join(keys, " and ")
}
