package keyspace

import (
	"slices"
	"strings"

	"github.com/tensorio/tensorio/nested"
)

// metadataKey is the attribute in which a state dict has each module's version, under the module's key.
// PyTorch reads a module whose version it does not find as one of the oldest.
const metadataKey = "_metadata"

// origin returns the Origin for the dict that takes the place of n's.
func (n *Node) origin() *nested.Object {
	old, _ := n.container.(*nested.Dict)
	if old == nil || old.Origin == nil {
		return nil
	}
	origin := new(*old.Origin)
	origin.Extras = nil // they are entries now
	attributes, _ := origin.State.(*nested.Dict)
	v, _ := attributes.Get(metadataKey)
	if versions, _ := v.(*nested.Dict); versions != nil {
		renamed := new(nested.Dict)
		for key, value := range attributes.All() {
			renamed.Set(key, value)
		}
		renamed.Set(metadataKey, renameModules(versions, n.moduleMoves()))
		origin.State = renamed
	}
	return origin
}

// moduleMoves returns, for the key of each module in n's dict, the keys that its leaves are under now.
func (n *Node) moduleMoves() map[string][]string {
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

func cutLast(key string) (parent, name string) {
	dot := strings.LastIndexByte(key, '.')
	return key[:max(dot, 0)], key[dot+1:]
}

// renameModules moves each version with its module. One that has no leaves goes with its nearest parent that has.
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
