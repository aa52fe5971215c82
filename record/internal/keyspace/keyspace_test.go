package keyspace_test

import (
	"slices"
	"strconv"
	"testing"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/record/internal/keyspace"
	"github.com/tensorio/tensorio/tensor"
)

var weight = tensor.Scalar(float32(1))

// dict takes keys and values in turn.
func dict(pairs ...any) *nested.Dict {
	d := new(nested.Dict)
	for pair := range slices.Chunk(pairs, 2) {
		d.Set(pair[0], pair[1])
	}
	return d
}

func build(tree any, rules keyspace.Rules) *keyspace.Space {
	return check.Must(keyspace.New(tree, &rules, scope.Default))
}

func selected(tree any, rules keyspace.Rules) (any, error) {
	tree, _, err := keyspace.Select(tree, &rules, scope.Default)
	return tree, err
}

func keys(s *keyspace.Space) (list []string) {
	for _, leaf := range s.Leaves {
		list = append(list, leaf.Node.Key())
	}
	return list
}

func names(nodes []*keyspace.Node) (list []string) {
	for _, n := range nodes {
		list = append(list, n.Name)
	}
	return list
}

func remap(pattern, replacement string) keyspace.Rule {
	return check.Must(keyspace.NewRule("Remap", pattern, replacement))
}

func filter(option, pattern string) []keyspace.Rule {
	return []keyspace.Rule{check.Must(keyspace.NewRule(option, pattern))}
}

func TestFlatAndNestedKeysAreOneNamespace(t *testing.T) {
	for name, tree := range map[string]any{
		"flat":   dict("a.0.w", weight, "a.1.w", weight, "a.1.lr", 0.5),
		"nested": dict("a", nested.NewList(dict("w", weight), dict("w", weight, "lr", 0.5))),
		"mixed":  dict("a", dict(int64(0), dict("w", weight), "1.w", weight), "a.1", dict("lr", 0.5)),
	} {
		t.Run(name, func(t *testing.T) {
			s := build(tree, keyspace.Rules{})
			check.Equal(t, keys(s), []string{"a.0.w", "a.1.w", "a.1.lr"})
			a := s.Root.Child("a")
			check.Equal(t, a.Leaves, 3)
			check.Equal(t, a.Tensors, 2)
			lr := a.Child("1").Child("lr")
			check.Equal(t, lr.Leaf.Value, any(0.5))
			check.Equal(t, lr.KeyBelow(a), "1.lr")
			check.Equal(t, a.Child("2"), nil)
		})
	}
}

func TestChildrenOfAWideNode(t *testing.T) {
	d := dict("0", int64(-1))
	for i := range 40 {
		d.Set("k"+strconv.Itoa(i), int64(i))
	}
	root := build(d, keyspace.Rules{}).Root
	for key, value := range d.All() {
		check.Equal(t, root.Child(key.(string)).Leaf.Value, value)
	}
	check.Equal(t, root.Child("k40"), nil)
}

func TestNumberedSortsByValue(t *testing.T) {
	const huge = "123456789012345678901234567890"
	root := build(dict(huge, true, "10", true, "x", true, "2", true, "01", true, "-1", true, "0", true), keyspace.Rules{}).Root
	check.Equal(t, names(root.Numbered()), []string{"0", "2", "10", huge})
	if got, fits := keyspace.Number(huge); fits {
		t.Errorf("got %d for %s, want no int", got, huge)
	}
}

func TestListOfScalarsIsOneLeaf(t *testing.T) {
	sizes := nested.NewList(int64(3), int64(4))
	s := build(dict("sizes", sizes, "none", dict()), keyspace.Rules{})
	check.Equal(t, keys(s), []string{"sizes", "none"})
	second := s.Root.Child("sizes").Unpacked().Child("1").Leaf
	check.Equal(t, second.Value, any(int64(4)))
	check.Equal(t, second.FileKey(), "sizes.1")

	// Unless another key leads into it.
	s = build(dict("sizes", sizes, "sizes.2", int64(5)), keyspace.Rules{})
	check.Equal(t, keys(s), []string{"sizes.0", "sizes.1", "sizes.2"})
}

func TestCycleHasNoKeyButSharingHasEach(t *testing.T) {
	shared := dict("w", weight)
	root := dict("a", shared, "b", shared)
	shared.Set("parent", root)
	check.Equal(t, keys(build(root, keyspace.Rules{})), []string{"a.w", "b.w"})
}

func TestLimits(t *testing.T) {
	sc := scope.Default.Fresh()
	sc.Limits.Depth = 3
	_, err := keyspace.New(dict("a.b.c", weight), new(keyspace.Rules), sc)
	check.OK(t, err)
	_, err = keyspace.New(dict("a.b.c.d", weight), new(keyspace.Rules), sc)
	check.Fails(t, err, fault.ErrLimit, "Depth")

	doubled := dict("w", weight)
	for range 40 {
		doubled = dict("a", doubled, "b", doubled)
	}
	_, err = keyspace.New(doubled, new(keyspace.Rules), scope.Default)
	check.Fails(t, err, fault.ErrLimit, "SharedValues")
}

func TestRulesApplyInOrder(t *testing.T) {
	tree := dict("epoch", int64(3), "model", dict("module.fc1.w", weight, "module.fc1.b", weight, "module.head.w", weight))
	s := build(tree, keyspace.Rules{
		TopLevelKey: "model",
		Remaps:      []keyspace.Rule{remap(`^module\.`, ""), remap(`^fc(\d)`, "layers.$1"), remap(`^conv`, "c")},
		Keeps:       filter("Keep", `^layers\.`),
		Drops:       filter("Drop", `\.b$`),
		Compact:     true,
	})
	check.Equal(t, keys(s), []string{"layers.0.w"})
	check.Equal(t, s.Leaves[0].FileKey(), "model.module.fc1.w")
	var dropped []string
	for _, drop := range s.Dropped {
		dropped = append(dropped, drop.Key)
	}
	check.Equal(t, dropped, []string{"layers.1.b", "head.w"})
	check.Equal(t, s.Idle, []keyspace.IdleRule{{Call: "Remap(`^conv`, \"c\")"}})
}

func TestReplacementMustNameAGroup(t *testing.T) {
	const pattern = `(a)(?P<rest>.*)`
	for _, replacement := range []string{"$0", "$2", "${1}x", "${rest}", "$$3"} {
		_, err := keyspace.NewRule("Remap", pattern, replacement)
		check.OK(t, err)
	}
	for replacement, text := range map[string]string{
		"$3": "no group $3", "$other": "no group $other", "$1x": "write ${1}x", "${1": "write $$", "a$": "write $$",
	} {
		_, err := keyspace.NewRule("Remap", pattern, replacement)
		check.Fails(t, err, nil, text)
	}
}

func TestTopLevelKey(t *testing.T) {
	inner := dict("w", weight)
	tree := dict("a", dict("b", inner, "c.x", int64(1)), "a.c.y", int64(2), "a.cd", int64(3))
	check.Same(t, check.Must(selected(tree, keyspace.Rules{TopLevelKey: "a.b"})), inner)
	check.Equal(t, nested.Repr(check.Must(selected(tree, keyspace.Rules{TopLevelKey: "a.c"}))), "{'x': 1, 'y': 2}")
	_, err := selected(tree, keyspace.Rules{TopLevelKey: "a.z"})
	check.Fails(t, err, fault.ErrNotFound, `"a" has "b", "c", "cd"`)
}

func TestCompactRenumbersOnlyAboveTensors(t *testing.T) {
	tree := dict("net.10.w", weight, "net.2.w", weight, "labels", dict(int64(5), "cat"))
	check.Equal(t, keys(build(tree, keyspace.Rules{Compact: true})), []string{"net.1.w", "net.0.w", "labels.5"})
}

func TestSelectKeepsContainers(t *testing.T) {
	config := dict("lr", 0.5)
	tree := dict("config", config, "pair", nested.Tuple{"x", "y", "z"}, "ids", dict(int64(7), "a", int64(8), "b"), "flat.key", true)
	got := check.Must(selected(tree, keyspace.Rules{
		Remaps: []keyspace.Rule{remap(`^config`, "options")},
		Drops:  filter("Drop", `\.[28]$`),
	})).(*nested.Dict)
	check.Equal(t, nested.Repr(got), "{'options': {'lr': 0.5}, 'pair': ('x', 'y'), 'ids': {7: 'a'}, 'flat.key': True}")
	options, _ := got.Get("options")
	check.Same(t, options, config)
	check.Equal(t, nested.Repr(tree), "{'config': {'lr': 0.5}, 'pair': ('x', 'y', 'z'), 'ids': {7: 'a', 8: 'b'}, 'flat.key': True}")
}

func TestDuplicateKeys(t *testing.T) {
	_, err := selected(dict("a", weight, "b", weight), keyspace.Rules{Remaps: []keyspace.Rule{remap(`b`, "a")}})
	check.Fails(t, err, fault.ErrAmbiguous, `"a" and "b" both become "a"`)

	leaf := build(dict("a.b", int64(1), "a", dict("b", int64(2))), keyspace.Rules{}).Leaves[0]
	check.Equal(t, leaf.Duplicate.Value, any(int64(2)))
	check.Equal(t, leaf.Renamed(), false)
	check.Fails(t, leaf.DuplicateError(), fault.ErrAmbiguous, `["a.b"]`, `["a"]["b"]`)
}

func TestOverlappingKeysCanBeSeparated(t *testing.T) {
	root := build(dict("file", dict("size", int64(1)), "file.txt", dict("size", int64(2))), keyspace.Rules{}).Root
	check.Equal(t, keyspace.HasOverlappingKeys(root), true)
	entries := check.Must(keyspace.SeparateEntries(root, scope.Default))
	check.Equal(t, names(entries), []string{"file", "file.txt"})
	check.Equal(t, nested.Repr(check.Must(entries[0].Value())), "{'size': 1}")
	check.Equal(t, nested.Repr(check.Must(entries[1].Value())), "{'size': 2}")
}
