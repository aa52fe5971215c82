package textfile

import (
	"fmt"
	"slices"

	"gopkg.in/yaml.v3"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/saturate"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/tree/walk"
	"github.com/tensorio/tensorio/nested"
)

// builder makes a tree of YAML's nodes.
type builder struct {
	scope    *scope.Scope
	masked   bool // see maskEscapes
	depth    int
	nodes    int64
	anchored map[*yaml.Node]any
	keyCost  map[*nested.Dict]int64 // of each finished dict; see repeat
	repeated int64
}

func buildTree(root *yaml.Node, masked bool, sc *scope.Scope) (any, error) {
	b := builder{scope: sc, masked: masked, anchored: map[*yaml.Node]any{}, keyCost: map[*nested.Dict]int64{}}
	tree, err := b.value(root)
	if err == nil && len(b.anchored) > 0 {
		// Aliases cost nothing here, but would cost whoever goes through the tree.
		_, err = walk.Measure(tree, nested.Children, &sc.Limits)
	}
	if err != nil {
		return nil, err
	}
	return tree, nil
}

func at(n *yaml.Node, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("line %d, column %d: %w", n.Line, n.Column, err)
}

func (b *builder) value(n *yaml.Node) (any, error) {
	b.nodes++
	if err := b.scope.CountValues(1); err != nil {
		return nil, at(n, err)
	}
	switch n.Kind {
	case yaml.AliasNode:
		if v, ok := b.anchored[n.Alias]; ok {
			return v, nil
		}
		return b.value(n.Alias) // a key that was special there
	case yaml.ScalarNode:
		text := n.Value
		if b.masked {
			text = unmask(text, n.Style&yaml.DoubleQuotedStyle != 0)
		}
		v, err := scalar(tagOf(n), text, b.scope)
		return b.keep(n, v), at(n, err)
	}
	b.depth++
	defer func() { b.depth-- }()
	if err := b.scope.Limits.CheckDepth(b.depth); err != nil {
		return nil, at(n, err)
	}
	if err := b.scope.Canceled(); err != nil {
		return nil, err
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
	return n.Tag
}

// keep notes a container before it is filled, since it may hold an alias of itself.
func (b *builder) keep(n *yaml.Node, v any) any {
	if n.Anchor != "" {
		b.anchored[n] = v
	}
	return v
}

func (b *builder) sequence(n *yaml.Node) (v any, err error) {
	items := make([]any, len(n.Content))
	item := b.value
	switch n.Tag {
	case "!!seq":
		v = &nested.List{Items: items}
	case "!!omap", "!!pairs":
		v, item = &nested.List{Items: items}, b.pair
	case "!!python/tuple":
		v = nested.Tuple(items)
	default:
		return nil, at(n, unknownTag(n.Tag, "sequence"))
	}
	b.keep(n, v)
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
	return nil, at(n, fault.Damaged("an item of !!omap or !!pairs must be a mapping with one key"))
}

func (b *builder) mapping(n *yaml.Node) (any, error) {
	d := new(nested.Dict)
	switch n.Tag {
	case "!!map":
		return b.keep(n, d), b.fill(d, n)
	case "!!set":
		set := new(nested.Set)
		b.keep(n, set)
		err := b.fill(d, n)
		for key := range d.Keys() {
			set.Add(key)
		}
		return set, err
	}
	return nil, at(n, unknownTag(n.Tag, "mapping"))
}

// fill puts merged entries first and lets later entries win, as PyYAML does.
func (b *builder) fill(d *nested.Dict, n *yaml.Node) error {
	var cost int64
	own := make([]nested.Entry, 0, len(n.Content)/2)
	for pair := range slices.Chunk(n.Content, 2) {
		merges := tagOf(pair[0]) == mergeTag
		var key any
		var err error
		if !merges {
			key, err = b.key(pair[0], &cost)
		}
		if err != nil {
			return err
		}
		value, err := b.value(pair[1])
		if err != nil {
			return err
		}
		if !merges {
			own = append(own, nested.Entry{Key: key, Value: value})
		} else if err := b.merge(d, value, &cost); err != nil {
			return at(pair[0], err)
		}
	}
	d.Grow(len(own))
	for _, e := range own {
		d.Set(e.Key, e.Value)
	}
	b.keyCost[d] = cost
	return nil
}

// An entry that a merge copies takes memory and time, and so counts as many
// shared values; a long key as one more for each few bytes that are hashed.
const (
	entryCost     = 16
	keyBytesValue = 16
)

func (b *builder) key(n *yaml.Node, cost *int64) (any, error) {
	text := n
	if n.Kind == yaml.AliasNode {
		text = n.Alias
	}
	if text.Kind != yaml.ScalarNode {
		return nil, at(n, fault.Unsupported("a key is a list or a mapping; if this is a template's {{ placeholder }}, put it in quotes"))
	}
	own := entryCost + int64(len(text.Value)/keyBytesValue)
	if *cost += own; text != n {
		if err := b.repeat(own); err != nil {
			return nil, at(n, err)
		}
	}
	if tagOf(text) == valueTag {
		return text.Value, nil
	}
	return b.value(n)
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
			return fault.Damaged("<< takes a mapping or a list of mappings, and none that it is itself inside")
		}
		if err := b.repeat(more + 1); err != nil {
			return err
		}
		before := d.Len()
		for key, value := range other.All() {
			d.Set(key, value)
		}
		if d.Len() > before {
			*cost += more
		}
		if err := b.scope.CountValues(int64(d.Len() - before)); err != nil {
			return err
		}
	}
	return b.scope.Canceled()
}

// repeat bounds the work on keys that the file spells only once.
func (b *builder) repeat(cost int64) error {
	limits := &b.scope.Limits
	if b.repeated = saturate.Add(b.repeated, cost); b.repeated > limits.SharedValues && b.repeated/limits.ExpansionRatio > b.nodes {
		return fault.Limit("SharedValues", limits.SharedValues, "the number of values that merges and aliases make of %d", b.nodes)
	}
	return nil
}

func unknownTag(tag, kind string) error {
	return fault.Unsupported("a %s has the tag %s, which yaml.safe_load refuses too; write plain values, as yaml.safe_dump does", kind, fault.Quote(tag))
}
