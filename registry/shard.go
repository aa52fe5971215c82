package registry

import (
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/file/source"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// shard is a file of a sharded checkpoint, opened at its first use.
type shard struct {
	registry *Registry
	index    *source.Source
	name     string
	files    *source.SiblingSet
	listed   int  // how many keys the index gives it
	unlisted bool // the tree also gets its other tensors

	// root returns the shard's tree, under the context of a later call if there is one.
	root func(call *scope.Scope) (any, error)
}

func (s *shard) decode(sc *scope.Scope) (any, error) {
	in, err := s.files.Open(s.name, sc)
	if err != nil {
		return nil, err
	}
	to := s.registry.routeOf(s.name)
	if to.index {
		return nil, fault.Damaged("the shard %s is itself an index", fault.Quote(s.name))
	}
	root, err := s.registry.decodeByContent(in, to)
	in.Metadata().Attach(root)
	if d, ok := root.(*nested.Dict); ok && !s.unlisted && d.Len() > s.listed {
		sc.Origin.PassOver("the tensors that its index omits (registry.AllShards lists them)")
	}
	return root, fault.InFile(in.Explain(err, nil), in.Name())
}

func (s *shard) value(key string, call *scope.Scope) (any, error) {
	root, err := s.root(call)
	if err != nil {
		return nil, fault.InFile(err, s.index.Name())
	}
	v, ok := nested.Lookup(root, key)
	if !ok {
		err := fault.Damaged("the index puts it in %s, which does not have it", fault.Quote(s.name))
		return nil, fault.InFile(fault.AtKey(err, key), s.index.Name())
	}
	return v, nil
}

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
