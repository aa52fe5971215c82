package keyspace

import (
	"slices"
	"strings"

	"github.com/tensorio/tensorio/nested"
)

// metadataKey is the attribute of a state dict that maps each module's key to its version.
// It must follow renamed keys, or PyTorch loads those modules as their oldest version.
const metadataKey = "_metadata"

// originFor returns the Origin for the dict that replaces n's container.
func originFor(n *Node) *nested.Object {
	old, _ := n.Container.(*nested.Dict)
	if old == nil || old.Origin == nil {
		return nil
	}
	origin := new(*old.Origin)
	origin.Extras = nil // the new dict has them as entries
	attributes, _ := origin.State.(*nested.Dict)
	v, _ := attributes.Get(metadataKey)
	if versions, _ := v.(*nested.Dict); versions != nil {
		renamed := new(nested.Dict)
		for key, value := range attributes.All() {
			renamed.Set(key, value)
		}
		renamed.Set(metadataKey, renameModules(versions, moduleMoves(n)))
		origin.State = renamed
	}
	return origin
}

// moduleMoves maps the old key of each module in n's dict to its new keys.
func moduleMoves(n *Node) map[string][]string {
	moves := map[string][]string{}
	seen := map[[2]string]bool{}
	prefix := n.source.keys()
	for l := range n.All() {
		keys := l.source.keys()
		if len(keys) <= len(prefix) || !slices.Equal(keys[:len(prefix)], prefix) {
			continue // it came from elsewhere
		}
		from, to := strings.Join(keys[len(prefix):], "."), l.Node.KeyBelow(n)
		for first := true; from != "" && to != ""; first = false {
			fromParent, fromName := cutLast(from)
			toParent, toName := cutLast(to)
			move := [2]string{fromParent, toParent}
			if seen[move] || !first && fromName != toName && strings.Count(from, ".") < strings.Count(to, ".") {
				break
			}
			seen[move] = true
			moves[fromParent] = append(moves[fromParent], toParent)
			from, to = fromParent, toParent
		}
	}
	return moves
}

// renameModules moves each version with its module. A module without leaves follows its nearest parent that moved.
func renameModules(versions *nested.Dict, moves map[string][]string) *nested.Dict {
	renamed := &nested.Dict{Origin: versions.Origin}
	for key, version := range versions.All() {
		name, ok := key.(string)
		if !ok {
			renamed.Set(key, version)
			continue
		}
		for _, to := range moves[name] {
			if to == name || !slices.Contains(moves[to], to) { // a module that stays keeps its own
				renamed.Set(to, version)
			}
		}
		if moves[name] == nil {
			to := followParent(name, moves)
			if _, taken := renamed.Get(to); !taken {
				renamed.Set(to, version)
			}
		}
	}
	return renamed
}

func followParent(name string, moves map[string][]string) string {
	const maxDepth = 64
	parent := name
	for range maxDepth {
		parent, _ = cutLast(parent)
		if to := moves[parent]; to != nil {
			return strings.Trim(to[0]+"."+strings.TrimPrefix(name[len(parent):], "."), ".")
		}
	}
	return name
}

// pathMoves maps the old path of each container and value below root to its new one. A tensor that a rule made has none.
func pathMoves(root *Node) map[string]string {
	moves := map[string]string{}
	var visit func(*Node)
	visit = func(n *Node) {
		switch {
		case n.Container != nil:
			moves[strings.Join(n.source.keys(), ".")] = n.Key()
		case n.Leaf != nil && n.Leaf.made == nil:
			moves[n.Leaf.FileKey()] = n.Key()
		}
		if n.IsList() && n.Intact() { // its items have no metadata
			return
		}
		for _, child := range n.allChildren() {
			visit(child)
		}
	}
	visit(root)
	return moves
}
