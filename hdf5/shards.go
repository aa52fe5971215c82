package hdf5

import (
	"bytes"
	"cmp"
	"strings"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/nested"
)

func isShardList(name string, head []byte) bool {
	return strings.HasSuffix(strings.ToLower(name), ".json") && bytes.HasPrefix(bytes.TrimSpace(head), []byte("{"))
}

// decodeShards merges the files that Keras's save_weights writes with max_shard_size.
func decodeShards(src *codec.Source) (any, error) {
	names, err := shardNames(src)
	if err != nil {
		return nil, err
	}
	root, metadata := new(nested.Dict), new(nested.Dict)
	for _, name := range names {
		if err := addShard(src, name, root, metadata); err != nil {
			return nil, err
		}
	}
	codec.SetMetadata(root, Codec{}.Name(), metadata)
	return root, nil
}

// shardNames returns the files of the weight_map, which gives one or a list for each group.
func shardNames(src *codec.Source) (names []string, err error) {
	index, err := src.ReadJSON()
	if err != nil {
		return nil, err
	}
	found, _ := nested.Lookup(index, "weight_map")
	groups, ok := found.(*nested.Dict)
	if !ok {
		return nil, codec.Errorf(codec.ErrDamaged, "this JSON is not a list of Keras shards: it has no weight_map")
	}
	seen := map[string]bool{}
	for _, files := range groups.All() {
		items, isList := nested.Items(files)
		if !isList {
			items = []any{files}
		}
		for _, item := range items {
			name, ok := item.(string)
			if !ok {
				return nil, codec.Errorf(codec.ErrDamaged, "expected the name of a shard, found %s", nested.Describe(item))
			}
			if !seen[name] {
				seen[name] = true
				names = append(names, name)
			}
		}
	}
	return names, src.Budget().CheckMembers(int64(len(names)))
}

func addShard(src *codec.Source, name string, root, metadata *nested.Dict) error {
	sibling, err := src.Sibling(name)
	if err != nil {
		return err
	}
	shard, err := sibling.DecodeWith(plain{})
	if err != nil {
		return err
	}
	err = merge(root, shard.(*nested.Dict), map[*nested.Dict]bool{}, true)
	if err = cmp.Or(err, merge(metadata, codec.Metadata(shard), map[*nested.Dict]bool{}, false)); err != nil {
		return &codec.Error{File: sibling.Name(), Offset: -1, Err: err}
	}
	return nil
}

// merge adds the leaves of from to into. If unique is set, a key that both have is an error.
func merge(into, from *nested.Dict, seen map[*nested.Dict]bool, unique bool) error {
	if seen[from] {
		return codec.Errorf(codec.ErrDamaged, "a shard has several links to one group")
	}
	seen[from] = true
	for key, v := range from.All() {
		old, taken := into.Get(key)
		group, isGroup := v.(*nested.Dict)
		if isGroup && !taken {
			old = new(nested.Dict)
			into.Set(key, old)
		}
		oldGroup, wasGroup := old.(*nested.Dict)
		switch {
		case isGroup && wasGroup:
			if err := merge(oldGroup, group, seen, unique); err != nil {
				return err
			}
		case !taken:
			into.Set(key, v)
		case unique:
			return codec.Errorf(codec.ErrAmbiguous, "two shards have %s in the same group", nested.Repr(key))
		}
	}
	return nil
}
