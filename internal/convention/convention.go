// Package convention turns the tree that a format stores into the tree that it
// means. Each convention knows one tool, and is a row of the table.
package convention

import (
	"github.com/tensorio/tensorio/internal/convention/quantized"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/file/source"
	"github.com/tensorio/tensorio/internal/tree/stored"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// convention is a row of the table.
type convention struct {
	// applies reports whether the tree follows the convention. It must be cheap, since every open asks.
	applies func(*stored.Tree) bool
	// decode says what the stored values mean, or returns an error if it cannot.
	decode func(*stored.Tree) error
}

// table lists the conventions. The first that applies decodes the tree.
var table = []convention{
	{quantized.Applies, quantized.Decode},
}

// Apply returns the tree that t.Root means or, with codec.Stored, t.Root.
func Apply(in *source.Source, t *stored.Tree) (*nested.Dict, error) {
	t.Scope = in.Scope()
	for _, c := range table {
		switch {
		case !c.applies(t):
		case t.Scope.Stored:
			stored.NoteCodes(t.Scope)
			return t.Root, nil
		default:
			return c.run(in, t)
		}
	}
	return t.Root, nil
}

// run has a load into memory read the tensors of the result, and none that they are decoded from.
func (c convention) run(in *source.Source, t *stored.Tree) (*nested.Dict, error) {
	eachArray(t.Root, t.Scope, (*array.Array).Untrack)
	if err := c.decode(t); err != nil {
		return nil, err
	}
	root, err := t.Result()
	if err != nil {
		return nil, err
	}
	eachArray(root, t.Scope, func(a *array.Array) { in.TrackTensor(a) })
	return root, nil
}

func eachArray(root *nested.Dict, sc *scope.Scope, visit func(*array.Array)) {
	each := func(v any) {
		if t, ok := v.(*tensor.Tensor); ok {
			visit((*array.Array)(t).ResolveDuring(sc))
		}
	}
	for _, v := range root.All() {
		each(v)
	}
	for _, v := range nested.Extras(root) {
		each(v)
	}
}
