package registry

import (
	"sync"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/options"
	"github.com/tensorio/tensorio/internal/engine/parallel"
	"github.com/tensorio/tensorio/internal/file/source"
	"github.com/tensorio/tensorio/internal/tree/metadata"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
	"github.com/tensorio/tensorio/textfile"
)

type allShards bool

// AllShards has [Open] of an index open every shard at once, side by side, and
// so list the tensors that the index omits. [Load], a folder and package record always do.
func AllShards() codec.Option { return options.Set(func(all *allShards) { *all = true }) }

// decodeIndex returns the tensors of a sharded checkpoint, or plain JSON if in is none.
func (r *Registry) decodeIndex(in *source.Source, openAll bool) (any, error) {
	sc := in.Scope()
	f, err := in.File()
	if err == nil {
		err = sc.Limits.CheckHeader(f.Size())
	}
	if err != nil {
		return nil, err
	}
	index, err := textfile.JSON{}.Decode((*codec.Source)(in))
	weights := weightMap(index)
	if weights == nil {
		return index, err
	}
	if err := sc.Limits.CheckMembers(int64(weights.Len())); err != nil {
		return nil, err
	}
	// OnGlobal must be called for every shard before Open returns, and one call at a time.
	strict := in.Eager() || sc.OnGlobal != nil
	shardOf, shards, err := r.shardsOf(in, weights, openAll || strict)
	if err != nil {
		return nil, err
	}
	if (openAll || strict) && sc.OnGlobal == nil {
		openSideBySide(shards, in)
	}
	if len(shards) > 0 && sc.Check(options.Load) != nil {
		_, _ = shards[0].root(nil) // an option may be for the shards' format
	}
	root := new(nested.Dict)
	root.Grow(weights.Len())
	for key, file := range weights.All() {
		name, _ := key.(string)
		if !strict {
			root.Set(name, shardOf[file].deferred(name))
			continue
		}
		value, err := shardOf[file].value(name, nil)
		if err != nil {
			return nil, err
		}
		root.Set(name, value)
	}
	if openAll || strict {
		addUnlisted(root, shards)
	}
	r.setMetadata(root, index.(*nested.Dict), shards, in.Eager())
	return root, nil
}

// shardsOf returns the shards that an index names: by their names, and in order.
func (r *Registry) shardsOf(in *source.Source, weights *nested.Dict, unlisted bool) (byName map[any]*shard, shards []*shard, err error) {
	byName = map[any]*shard{}
	files := in.SiblingSet()
	for key, value := range weights.All() {
		name, _ := key.(string)
		file, ok := value.(string)
		if !ok {
			return nil, nil, fault.AtKey(fault.Damaged("expected the name of a shard, found %s", nested.Describe(value)), name)
		}
		if s := byName[file]; s != nil {
			s.listed++
			continue
		}
		if err := source.CheckSibling(file); err != nil {
			return nil, nil, fault.AtKey(err, name)
		}
		files.Pin(file)
		s := &shard{registry: r, index: in, name: file, files: files, listed: 1, unlisted: unlisted}
		s.root = source.Lazy(in.Scope(), s.decode)
		byName[file] = s
		shards = append(shards, s)
	}
	return byName, shards, nil
}

// openSideBySide opens far shards together, since each costs some round trips. A shard keeps its own error.
func openSideBySide(shards []*shard, index *source.Source) {
	if index.Scope().FS == nil {
		return
	}
	_ = parallel.Do(index.Scope().InFlight(), len(shards), func(i int) error {
		_, _ = shards[i].root(nil)
		return nil
	})
}

// addUnlisted adds the tensors that are in a shard and not in the index, as transformers does.
func addUnlisted(root *nested.Dict, shards []*shard) {
	for _, s := range shards {
		tree, _ := s.root(nil) // its listed tensors have the error
		entries, _ := tree.(*nested.Dict)
		for key, value := range entries.All() {
			_, listed := root.Get(key)
			if _, isTensor := value.(*tensor.Tensor); isTensor && !listed {
				root.Set(key, value)
			}
		}
	}
}

// setMetadata gives root its index and the metadata of its shards, which are opened only when that is asked for.
func (r *Registry) setMetadata(root, index *nested.Dict, shards []*shard, opened bool) {
	if len(shards) == 0 {
		return
	}
	format := r.routeOf(shards[0].name).format
	if format == nil {
		return
	}
	merged := metadata.Lazy(sync.OnceValue(func() *nested.Dict {
		var each []*nested.Dict
		for _, s := range shards {
			tree, _ := s.root(nil) // its tensors have the error
			each = append(each, metadata.Of(tree).Get(format.Name()))
		}
		return mergeMetadata(each, index)
	}))
	metadata.Set(root, indexFormat, index)
	if opened {
		metadata.Set(root, format.Name(), merged()) // so that the root does not keep the shards' trees alive
	} else {
		metadata.Set(root, format.Name(), merged)
	}
}
