package textfile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/tensorio/tensorio/internal/core/budget"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/saturate"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/python/pickle/unpickle"
	"github.com/tensorio/tensorio/internal/tree/walk"
	"github.com/tensorio/tensorio/nested"
)

// builder makes a tree of YAML's nodes. It keeps its first error, after which its results are invalid.
type builder struct {
	scope    *scope.Scope
	loader   *unpickle.Loader
	masked   bool // see maskEscapes
	depth    int
	nodes    int64
	anchored map[*yaml.Node]any
	keyCost  map[*nested.Dict]int64 // the work of hashing the keys of each finished dict
	repeated int64                  // the work on keys that merges and aliases have repeated
	err      error
}

func buildTree(root *yaml.Node, masked bool, loader *unpickle.Loader) (any, error) {
	sc := loader.Scope()
	b := builder{scope: sc, loader: loader, masked: masked, anchored: map[*yaml.Node]any{}, keyCost: map[*nested.Dict]int64{}}
	tree := b.value(root)
	if b.err != nil {
		return nil, b.err
	}
	tree, err := loader.Finalize(tree)
	if err == nil && len(b.anchored) > 0 {
		// Aliases are shared here, but expand for whoever walks the tree.
		_, err = walk.Measure(tree, nested.Children, sc)
	}
	if err != nil {
		return nil, err
	}
	return tree, nil
}

// fail keeps err with the position of n, if it is the first error. It reports whether there is any.
func (b *builder) fail(n *yaml.Node, err error) bool {
	if b.err == nil && err != nil {
		b.err = fmt.Errorf("line %d, column %d: %w", n.Line, n.Column, err)
	}
	return b.err != nil
}

func (b *builder) value(n *yaml.Node) any {
	b.nodes++
	if b.fail(n, cmp.Or(b.scope.Canceled(), b.scope.CountValues(1))) {
		return nil
	}
	if n.Kind == yaml.AliasNode {
		if v, ok := b.anchored[n.Alias]; ok {
			return v
		}
		return b.value(n.Alias) // an anchor on a << or = key, which was not built
	}
	if n.Kind != yaml.ScalarNode {
		b.depth++
		defer func() { b.depth-- }()
		b.fail(n, b.scope.Limits.CheckDepth(b.depth))
		splitEmptyValues(n)
	}
	switch kind, name, isPython := pythonTag(n.Tag); {
	case isPython:
		return b.setAnchor(n, b.python(n, kind, name))
	case n.Kind == yaml.MappingNode:
		return b.mapping(n)
	case n.Kind == yaml.SequenceNode:
		return b.sequence(n)
	}
	text := n.Value
	if b.masked {
		text = unmask(text, n.Style&yaml.DoubleQuotedStyle != 0)
	}
	v, err := scalar(tagOf(n), text, b.scope)
	b.fail(n, err)
	return b.setAnchor(n, v)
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

func (b *builder) sequence(n *yaml.Node) (v any) {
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
		b.fail(n, unknownTag(n.Tag, "sequence"))
	}
	b.setAnchor(n, v)
	for i := 0; i < len(items) && b.err == nil; i++ {
		items[i] = item(n.Content[i])
	}
	return v
}

func (b *builder) pair(n *yaml.Node) any {
	if d, ok := b.value(n).(*nested.Dict); ok && d.Len() == 1 {
		for key, value := range d.All() {
			return nested.Tuple{key, value}
		}
	}
	b.fail(n, fault.Damaged("an item of !!omap or !!pairs must be a mapping with one key"))
	return nil
}

func (b *builder) mapping(n *yaml.Node) any {
	d := new(nested.Dict)
	switch tagOf(n) {
	case "!!map":
		b.setAnchor(n, d)
		return b.fill(d, n)
	case "!!set":
		set := new(nested.Set)
		b.setAnchor(n, set)
		for key := range b.fill(d, n).Keys() {
			set.Add(key)
		}
		return set
	}
	b.fail(n, unknownTag(n.Tag, "mapping"))
	return nil
}

// fill adds the entries of n to d, and returns d. As in PyYAML, merged entries come first and later entries win.
func (b *builder) fill(d *nested.Dict, n *yaml.Node) *nested.Dict {
	var cost int64
	own := make([]nested.Entry, 0, len(n.Content)/2)
	for pair := range slices.Chunk(n.Content, 2) {
		if tagOf(pair[0]) != mergeTag {
			own = append(own, nested.Entry{Key: b.key(pair[0], &cost), Value: b.value(pair[1])})
		} else if from := b.value(pair[1]); b.err == nil {
			b.fail(pair[0], b.merge(d, from, &cost))
		}
		if b.err != nil {
			return d
		}
	}
	d.Grow(len(own))
	for _, e := range own {
		d.Set(e.Key, e.Value)
	}
	b.keyCost[d] = cost
	return d
}

// key builds a key, and adds the work of hashing it to cost.
func (b *builder) key(n *yaml.Node, cost *int64) any {
	text := n
	if n.Kind == yaml.AliasNode {
		text = n.Alias
	}
	if text.Kind != yaml.ScalarNode && !strings.HasPrefix(text.Tag, pythonPrefix) {
		b.fail(n, fault.Unsupported("a key is a list or a mapping; if this is a template's {{ placeholder }}, put it in quotes"))
	}
	own := budget.ItemWork + int64(len(text.Value)/budget.HashedBytesPerUnit)
	*cost += own
	if text != n {
		b.fail(n, b.countRepeated(own))
	}
	if _, built := b.anchored[text]; !built && tagOf(text) == valueTag {
		return text.Value
	}
	key := b.value(n)
	if b.err != nil || text.Kind == yaml.ScalarNode {
		return key
	}
	before := b.loader.Work()
	key, err := b.loader.Key(key) // a tuple or an object
	b.fail(n, err)
	*cost += b.loader.Work() - before
	return key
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
		added := int64(d.Len() - before)
		if err := cmp.Or(b.scope.CountValues(added), b.scope.Reserve(budget.DictIndex*added)); err != nil { // at worst, each needs an index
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
