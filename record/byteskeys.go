package record

import (
	"slices"
	"strings"

	"github.com/tensorio/tensorio/nested"
)

// isBytesKey reports whether name starts as the path of a bytes key does, which is its repr.
func isBytesKey(name string) bool {
	return strings.HasPrefix(name, "b'") || strings.HasPrefix(name, `b"`)
}

// findBytesKey is findBelow for a path whose first segment, or all of it, is a bytes key in the file.
func (p *planner) findBytesKey(top, n *node, path []string, claimed func(key string) bool) []*node {
	spelled := func(segments []string) []string {
		return strings.Split(nested.Repr([]byte(strings.Join(segments, "."))), ".")
	}
	found := p.findBelow(top, n, slices.Concat(spelled(path[:1]), path[1:]), claimed)
	if len(found) == 0 && len(path) > 1 {
		return p.findBelow(top, n, spelled(path), claimed)
	}
	return found
}

// bytesKeys returns the text of each bytes key of the dict at n, by its path. One
// whose text is also a key of the dict keeps its path, so that neither is lost.
func bytesKeys(n *node) (texts map[string]string) {
	if !slices.ContainsFunc(n.Children, func(child *node) bool { return isBytesKey(child.Name) }) {
		return nil
	}
	tree, _ := n.Value()
	dict, _ := tree.(*nested.Dict)
	for key := range dict.Keys() {
		if data, ok := key.([]byte); ok {
			if _, taken := dict.Get(string(data)); !taken && n.Child(string(data)) == nil {
				put(&texts, nested.Repr(key), string(data))
			}
		}
	}
	return texts
}
