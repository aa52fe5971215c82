package registry

import (
	"sync"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/file/source"
	"github.com/tensorio/tensorio/internal/tree/bridge"
	"github.com/tensorio/tensorio/internal/tree/metadata"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
	"github.com/tensorio/tensorio/textfile"
)

// decodeIndex returns the tensors of a sharded checkpoint, or plain JSON if in is none.
func (r *Registry) decodeIndex(in *source.Source) (any, error) {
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
	root, shards, open := new(nested.Dict), map[string]*shard{}, in.Siblings()
	root.Grow(weights.Len())
	var inOrder []*shard
	for key, value := range weights.All() {
		name, _ := key.(string)
		file, ok := value.(string)
		if !ok {
			return nil, fault.AtKey(fault.Damaged("expected the name of a shard, found %s", nested.Describe(value)), name)
		}
		if err := source.CheckSibling(file); err != nil {
			return nil, fault.AtKey(err, name)
		}
		if shards[file] == nil {
			shards[file] = r.newShard(in.Name(), file, open)
			inOrder = append(inOrder, shards[file])
		}
		// OnGlobal must be called for every shard before Open returns.
		if !in.Eager() && sc.OnGlobal == nil {
			value = shards[file].deferred(name)
		} else {
			value, err = shards[file].value(name)
		}
		if err != nil {
			return nil, err
		}
		root.Set(name, value)
	}
	r.setMetadata(root, index.(*nested.Dict), inOrder, in.Eager())
	return root, nil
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
			tree, _ := s.root() // its tensors have the error
			each = append(each, metadata.Get(tree, format.Name()))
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

// shard is a file of a sharded checkpoint, opened at its first use.
type shard struct {
	index, name string
	root        func() (any, error)
}

func (r *Registry) newShard(index, name string, open func(string) (*source.Source, error)) *shard {
	return &shard{index, name, sync.OnceValues(func() (any, error) {
		in, err := open(name)
		if err != nil {
			return nil, err
		}
		to := r.routeOf(name)
		if to.index {
			return nil, fault.Damaged("the shard %s is itself an index", fault.Quote(name))
		}
		root, err := r.decodeByContent(in, to)
		return root, fault.InFile(in.Explain(err, nil), in.Name())
	})}
}

func (s *shard) value(key string) (any, error) {
	root, err := s.root()
	if err != nil {
		return nil, fault.InFile(err, s.index)
	}
	v, ok := nested.Lookup(root, key)
	if !ok {
		err := fault.Damaged("the index puts it in %s, which does not have it", fault.Quote(s.name))
		return nil, fault.InFile(fault.AtKey(err, key), s.index)
	}
	return v, nil
}

func (s *shard) deferred(key string) *tensor.Tensor {
	return bridge.Tensor(array.Deferred(func() (*array.Array, error) {
		v, err := s.value(key)
		t, ok := v.(*tensor.Tensor)
		if !ok && err == nil {
			err = fault.InFile(fault.AtKey(fault.Type("expected a tensor, found %s; Load reads it", nested.Describe(v)), key), s.index)
		}
		return bridge.Array(t), err
	}))
}
