package keyspace

import (
	"slices"
	"strings"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/tree/walk"
	"github.com/tensorio/tensorio/tensor"
)

// Leaf is a value without keys of its own: a tensor, a scalar, an empty
// container or a list of scalars that is [Node.Packed].
type Leaf struct {
	Value     any
	Node      *Node // nil if a filter dropped it
	Index     int   // in Space.Leaves; a detached leaf has that of the leaf it came from, or -1
	Duplicate *Leaf // another leaf with the same key
	Extra     bool  // it is an extra and not an entry, so no field has to take it

	source step
	order  int      // the position among all leaves, hidden or not
	level  int      // how many hidden members are on its path
	alias  *builder // set if the value is listed under another key; see [Expand]
	made   *recipe  // set if a rule made the value from other leaves
}

// step is a key of the original tree, linked to the keys that lead to it.
type step struct {
	before *step
	key    string
	root   bool // the path is empty
}

func (s *step) keys() []string {
	var keys []string
	for ; !s.root; s = s.before {
		keys = append(keys, s.key)
	}
	slices.Reverse(keys)
	return keys
}

// FileKey returns the leaf's path in the tree, before any rule.
func (l *Leaf) FileKey() string {
	if l.source.root || l.source.before.root {
		return l.source.key
	}
	return strings.Join(l.source.keys(), ".")
}

// Sources returns the file's leaves that a rule made l from, or else l.
func (l *Leaf) Sources() []*Leaf {
	if l.made != nil {
		return l.made.sources
	}
	return []*Leaf{l}
}

// FileKeys returns the paths of all the Sources, joined by +.
func (l *Leaf) FileKeys() string {
	const maxNamed = 4
	if l.made == nil {
		return l.FileKey()
	}
	sources := l.made.sources
	if len(sources) > maxNamed {
		return sources[0].FileKey() + " + ... + " + sources[len(sources)-1].FileKey()
	}
	keys := make([]string, len(sources))
	for i, source := range sources {
		keys[i] = source.FileKey()
	}
	return strings.Join(keys, " + ")
}

// IsTensor reports whether the leaf is a tensor.
func (l *Leaf) IsTensor() bool {
	t, ok := l.Value.(*tensor.Tensor)
	return ok && t != nil
}

// IsListedTensor reports whether l is a tensor, and not an alias of one.
func (l *Leaf) IsListedTensor() bool { return l.IsTensor() && l.alias == nil }

// Resolve returns the array of l's tensor, or nil. It opens the tensor's shard under sc's context,
// and returns an error only if that context has ended.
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

// Renamed reports whether l and l.Duplicate had different keys before the rules.
func (l *Leaf) Renamed() bool { return l.FileKey() != l.Duplicate.FileKey() }

// DuplicateError returns the error that names l and l.Duplicate.
func (l *Leaf) DuplicateError() error {
	if l.Renamed() {
		return fault.New(fault.ErrAmbiguous, "the keys %s and %s both become %s",
			fault.Quote(l.FileKey()), fault.Quote(l.Duplicate.FileKey()), fault.Quote(l.Node.Key()))
	}
	return fault.New(fault.ErrAmbiguous, "two values have this path: %s and %s",
		walk.Subscripts(l.source.keys()), walk.Subscripts(l.Duplicate.source.keys()))
}
