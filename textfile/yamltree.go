package textfile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/saturate"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/python/pickle/unpickle"
	"github.com/tensorio/tensorio/internal/tree/walk"
	"github.com/tensorio/tensorio/nested"
)

// builder makes a tree of YAML's nodes.
type builder struct {
	scope    *scope.Scope
	loader   *unpickle.Loader
	masked   bool // see maskEscapes
	depth    int
	nodes    int64
	anchored map[*yaml.Node]any
	keyCost  map[*nested.Dict]int64 // of each finished dict; see countRepeated
	repeated int64
}

func buildTree(root *yaml.Node, masked bool, loader *unpickle.Loader) (any, error) {
	sc := loader.Scope()
	b := builder{scope: sc, loader: loader, masked: masked, anchored: map[*yaml.Node]any{}, keyCost: map[*nested.Dict]int64{}}
	tree, err := b.value(root)
	if err == nil {
		tree, err = loader.Finalize(tree)
	}
	if err == nil && len(b.anchored) > 0 {
		// Aliases are shared here, but expand for whoever walks the tree.
		_, err = walk.Measure(tree, nested.Children, sc)
	}
	if err != nil {
		return nil, err
	}
	return tree, nil
}

func atNode(n *yaml.Node, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("line %d, column %d: %w", n.Line, n.Column, err)
}

func (b *builder) value(n *yaml.Node) (any, error) {
	b.nodes++
	if err := b.scope.Canceled(); err != nil {
		return nil, err
	}
	if err := b.scope.CountValues(1); err != nil {
		return nil, atNode(n, err)
	}
	kind, name, isPython := pythonTag(n.Tag)
	switch n.Kind {
	case yaml.AliasNode:
		if v, ok := b.anchored[n.Alias]; ok {
			return v, nil
		}
		return b.value(n.Alias) // an anchor on a << or = key, which was not built
	case yaml.ScalarNode:
		if isPython {
			return b.python(n, kind, name)
		}
		text := n.Value
		if b.masked {
			text = unmask(text, n.Style&yaml.DoubleQuotedStyle != 0)
		}
		v, err := scalar(tagOf(n), text, b.scope)
		return b.setAnchor(n, v), atNode(n, err)
	}
	b.depth++
	defer func() { b.depth-- }()
	if err := b.scope.Limits.CheckDepth(b.depth); err != nil {
		return nil, atNode(n, err)
	}
	splitEmptyValues(n)
	if isPython {
		return b.python(n, kind, name)
	}
	if n.Kind == yaml.MappingNode {
		return b.mapping(n)
	}
	return b.sequence(n)
}

// tagOf does not trust yaml.v3 with a plain scalar, which it resolves by other rules.
func tagOf(n *yaml.Node) string {
	if n.Kind == yaml.ScalarNode && n.Style == 0 {
		return resolve(n.Value)
	}
	if name, ok := strings.CutPrefix(n.Tag, pythonPrefix); ok {
		return cmp.Or(plainTags[name], n.Tag)
	}
	return n.Tag
}

// setAnchor records v under n's anchor. A container is recorded before it is
// filled, since it may hold an alias of itself.
func (b *builder) setAnchor(n *yaml.Node, v any) any {
	if n.Anchor != "" {
		b.anchored[n] = v
	}
	return v
}

func (b *builder) sequence(n *yaml.Node) (v any, err error) {
	items := make([]any, len(n.Content))
	item := b.value
	switch tagOf(n) {
	case "!!seq":
		v = &nested.List{Items: items}
	case "!!omap", "!!pairs":
		v = &nested.List{Items: items}
		item = b.pair
	case "!!python/tuple":
		v = nested.Tuple(items)
	default:
		return nil, atNode(n, unknownTag(n.Tag, "sequence"))
	}
	b.setAnchor(n, v)
	for i := 0; i < len(items) && err == nil; i++ {
		items[i], err = item(n.Content[i])
	}
	return v, err
}

func (b *builder) pair(n *yaml.Node) (any, error) {
	v, err := b.value(n)
	if err != nil {
		return nil, err
	}
	if d, ok := v.(*nested.Dict); ok && d.Len() == 1 {
		for key, value := range d.All() {
			return nested.Tuple{key, value}, nil
		}
	}
	return nil, atNode(n, fault.Damaged("an item of !!omap or !!pairs must be a mapping with one key"))
}

func (b *builder) mapping(n *yaml.Node) (any, error) {
	d := new(nested.Dict)
	switch tagOf(n) {
	case "!!map":
		return b.setAnchor(n, d), b.fill(d, n)
	case "!!set":
		set := new(nested.Set)
		b.setAnchor(n, set)
		err := b.fill(d, n)
		for key := range d.Keys() {
			set.Add(key)
		}
		return set, err
	}
	return nil, atNode(n, unknownTag(n.Tag, "mapping"))
}

// fill puts merged entries first and lets later entries win, as PyYAML does.
func (b *builder) fill(d *nested.Dict, n *yaml.Node) error {
	var cost int64
	own := make([]nested.Entry, 0, len(n.Content)/2)
	for pair := range slices.Chunk(n.Content, 2) {
		isMerge := tagOf(pair[0]) == mergeTag
		var key any
		var err error
		if !isMerge {
			key, err = b.key(pair[0], &cost)
		}
		if err != nil {
			return err
		}
		value, err := b.value(pair[1])
		if err != nil {
			return err
		}
		if !isMerge {
			own = append(own, nested.Entry{Key: key, Value: value})
		} else if err := b.merge(d, value, &cost); err != nil {
			return atNode(pair[0], err)
		}
	}
	d.Grow(len(own))
	for _, e := range own {
		d.Set(e.Key, e.Value)
	}
	b.keyCost[d] = cost
	return nil
}

// The cost of an entry that a merge copies, counted against Limits.SharedValues:
// entryCost, and one more for every keyBytesPerCost bytes of key to hash.
const (
	entryCost       = 16
	keyBytesPerCost = 16
)

func (b *builder) key(n *yaml.Node, cost *int64) (any, error) {
	text := n
	if n.Kind == yaml.AliasNode {
		text = n.Alias
	}
	if text.Kind != yaml.ScalarNode && !strings.HasPrefix(text.Tag, pythonPrefix) {
		return nil, atNode(n, fault.Unsupported("a key is a list or a mapping; if this is a template's {{ placeholder }}, put it in quotes"))
	}
	own := entryCost + int64(len(text.Value)/keyBytesPerCost)
	*cost += own
	if text != n {
		if err := b.countRepeated(own); err != nil {
			return nil, atNode(n, err)
		}
	}
	if _, built := b.anchored[text]; !built && tagOf(text) == valueTag {
		return text.Value, nil
	}
	key, err := b.value(n)
	if err != nil || text.Kind == yaml.ScalarNode {
		return key, err
	}
	return b.objectKey(n, key, cost)
}

// objectKey checks a key that is a tuple or an object, and adds what hashing it takes to the cost.
func (b *builder) objectKey(n *yaml.Node, key any, cost *int64) (any, error) {
	before := b.loader.Work()
	key, err := b.loader.Key(key)
	*cost += b.loader.Work() - before
	return key, atNode(n, err)
}

func (b *builder) merge(d *nested.Dict, from any, cost *int64) error {
	sources := []any{from}
	if list, ok := from.(*nested.List); ok {
		sources = list.Items
	}
	for _, source := range slices.Backward(sources) {
		other, _ := source.(*nested.Dict)
		more, finished := b.keyCost[other]
		if !finished {
			return fault.Damaged("<< takes a mapping or a list of mappings, and cannot merge a mapping that contains it")
		}
		if err := b.countRepeated(more + 1); err != nil {
			return err
		}
		before := d.Len()
		for key, value := range other.All() {
			d.Set(key, value)
		}
		if d.Len() > before {
			*cost += more
		}
		const indexBytes = 256 // at most, for each entry of a small dict whose keys are not strings
		added := int64(d.Len() - before)
		if err := cmp.Or(b.scope.CountValues(added), b.scope.Reserve(indexBytes*added)); err != nil {
			return err
		}
	}
	return b.scope.Canceled()
}

// countRepeated bounds the work on keys that merges and aliases repeat.
func (b *builder) countRepeated(cost int64) error {
	limits := &b.scope.Limits
	b.repeated = saturate.Add(b.repeated, cost)
	if b.repeated > limits.SharedValues && b.repeated/limits.ExpansionRatio > b.nodes {
		return fault.Limit("SharedValues", limits.SharedValues, "expanding the merges and aliases in %d values", b.nodes)
	}
	return nil
}

func unknownTag(tag, kind string) error {
	return fault.Unsupported("a %s has the tag %s, which PyYAML does not know either; write plain values, as yaml.safe_dump does", kind, fault.Quote(tag))
}
