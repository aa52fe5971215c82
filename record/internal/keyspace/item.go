package keyspace

import (
	"fmt"
	"strings"
	"sync"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/tree/bridge"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// item is a value on its way through the rules.
type item struct {
	key  string
	leaf *Leaf   // in the old space; for a made tensor, the first of its sources
	made *recipe // nil unless a rule makes it
}

// recipe is how a rule makes a tensor. It runs only for what the filters keep,
// so that a dropped key opens no shard and calls no function.
type recipe struct {
	sources []*Leaf // in the old space
	build   func() (*tensor.Tensor, error)
}

func newRecipe(sources []*Leaf, build func() (*tensor.Tensor, error)) *recipe {
	return &recipe{sources, sync.OnceValues(build)}
}

func (it item) sources() []*Leaf {
	if it.made != nil {
		return it.made.sources
	}
	return []*Leaf{it.leaf}
}

func (it item) fileKeys() string { return joinFileKeys(it.sources()) }

// tensor returns the item as a piece for the named rule.
func (it item) tensor(call string, sc *scope.Scope) (*tensor.Tensor, error) {
	if it.made != nil {
		return it.made.build()
	}
	if !it.leaf.IsTensor() {
		return nil, fault.Type("%s takes tensors, but %s is %s", call, fault.Quote(it.fileKeys()), nested.Describe(it.leaf.Value))
	}
	if _, err := it.leaf.Resolve(sc); err != nil {
		return nil, err
	}
	t := it.leaf.Value.(*tensor.Tensor)
	if err := t.Err(); err != nil {
		return nil, fmt.Errorf("%s of %s: %w", call, fault.Quote(it.fileKeys()), err)
	}
	return t, nil
}

// Failure is a key whose tensor a rule could not make.
type Failure struct {
	Leaf *Leaf
	Key  string
	Err  error
}

// madeLeaf adds the tensor of a recipe. One that fails still gets its key, so that no field also misses it.
func (b *builder) madeLeaf(at position, made *recipe) {
	t, err := made.build()
	if err != nil {
		t = bridge.Tensor(array.Deferred(func(*scope.Scope) (*array.Array, error) { return nil, err }))
	}
	b.leaf(at, made.sources[0].source, t)
	l := b.Leaves[len(b.Leaves)-1]
	l.made = made
	if err != nil {
		b.Failures = append(b.Failures, Failure{l, l.Node.Key(), err})
	}
}

// Resolve returns the array of l's tensor, if it has one. It opens the shard under sc's context,
// which the tensor's own methods would not use. It returns an error only if that context has ended.
func (l *Leaf) Resolve(sc *scope.Scope) (*array.Array, error) {
	if !l.IsTensor() {
		return nil, nil
	}
	a := (*array.Array)(l.Value.(*tensor.Tensor)).ResolveDuring(sc)
	if a.Err() != nil {
		return a, sc.Canceled()
	}
	return a, nil
}

// Sources returns the file's leaves that a rule made l of, or else l.
func (l *Leaf) Sources() []*Leaf { return item{leaf: l, made: l.made}.sources() }

// FileKeys is FileKey, but names all that a rule made l of.
func (l *Leaf) FileKeys() string {
	if l.made == nil {
		return l.FileKey()
	}
	return joinFileKeys(l.made.sources)
}

func joinFileKeys(leaves []*Leaf) string {
	const maxNamed = 4
	if len(leaves) > maxNamed {
		return leaves[0].FileKey() + " + ... + " + leaves[len(leaves)-1].FileKey()
	}
	keys := make([]string, len(leaves))
	for i, l := range leaves {
		keys[i] = l.FileKey()
	}
	return strings.Join(keys, " + ")
}
