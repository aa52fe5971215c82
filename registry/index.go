package registry

import (
	"path/filepath"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/options"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/engine/parallel"
	"github.com/tensorio/tensorio/internal/file/source"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
	"github.com/tensorio/tensorio/textfile"
)

type allShards bool

// AllShards has [Open] of an index open every shard at once, side by side, and
// so list the tensors that the index omits. [Load], a folder and package record always do.
func AllShards() codec.Option { return options.Set(func(all *allShards) { *all = true }) }

// shard is a file of a sharded checkpoint, opened at its first use.
type shard struct {
	index  *source.Source
	name   string
	listed int // how many keys the index gives it
	root   source.Lazy[any]
}

// decodeIndex returns the tensors of a sharded checkpoint, or plain JSON if in is none.
func (r *Registry) decodeIndex(in *source.Source, inFolder bool) (any, error) {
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
	openAll := strict || inFolder || bool(options.Get[allShards](&sc.Options))
	shardOf, shards, err := r.shardsOf(in, weights, openAll)
	if err != nil {
		return nil, err
	}
	if openAll && sc.OnGlobal == nil && sc.FS != nil { // each open of a remote shard costs some round trips
		_ = parallel.Do(sc.InFlight(), len(shards), func(i int) error {
			_, _ = shards[i].root(nil) // its tensors get the error
			return nil
		})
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
	if openAll {
		addUnlisted(root, shards)
	}
	r.setMetadata(root, index.(*nested.Dict), shards, in.Eager())
	return root, nil
}

// shardsOf returns the shards that an index names: by their names, and in order.
func (r *Registry) shardsOf(in *source.Source, weights *nested.Dict, withUnlisted bool) (byName map[any]*shard, shards []*shard, err error) {
	byName = map[any]*shard{}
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
		s := &shard{index: in, name: file, listed: 1}
		s.root = source.LazySibling(in, file, func(in *source.Source) (any, error) { return s.decode(r, in, withUnlisted) })
		byName[file] = s
		shards = append(shards, s)
	}
	return byName, shards, nil
}

func (s *shard) decode(r *Registry, in *source.Source, withUnlisted bool) (any, error) {
	to := r.routeOf(s.name)
	if to.index {
		return nil, fault.Damaged("the shard %s is itself an index", fault.Quote(s.name))
	}
	root, err := r.decodeByContent(in, to)
	in.Metadata().Attach(root)
	if d, ok := root.(*nested.Dict); ok && !withUnlisted && d.Len() > s.listed {
		in.Scope().Origin.PassOver("the tensors that its index omits (registry.AllShards lists them)")
	}
	return root, explained(in, err)
}

func (s *shard) value(key string, call *scope.Scope) (any, error) {
	root, err := s.root(call)
	v, ok := nested.Lookup(root, key)
	if err == nil && !ok {
		err = fault.AtKey(fault.Damaged("the index puts it in %s, which does not have it", fault.Quote(s.name)), key)
	}
	return v, fault.InFile(err, s.index.Name())
}

// deferred returns a tensor that opens the shard when it is first used.
func (s *shard) deferred(key string) *tensor.Tensor {
	return (*tensor.Tensor)(array.Deferred(func(call *scope.Scope) (*array.Array, error) {
		v, err := s.value(key, call)
		t, ok := v.(*tensor.Tensor)
		if !ok && err == nil {
			err = fault.InFile(fault.AtKey(fault.Type("expected a tensor, found %s; Load reads it", nested.Describe(v)), key), s.index.Name())
		}
		return (*array.Array)(t).Resolve(), err
	}))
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

// shardNames returns the shard of each tensor of an index.
func shardNames(index any) (names []string) {
	for _, value := range weightMap(index).All() {
		if name, ok := value.(string); ok && source.CheckSibling(name) == nil {
			names = append(names, filepath.Clean(name))
		}
	}
	return names
}
