package matfile

import (
	"bytes"
	"reflect"
	"slices"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/tree/walk"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// outcome says how a value that is being saved differs from the one that was stored.
type outcome uint8

const (
	unchanged outcome = iota
	changed
	shrunk // a container in it has lost a key
)

// comparison has the pairs of values that are equal, or are being compared.
type comparison map[valuePair]bool

type valuePair struct {
	stored any
	given  walk.ID
}

func (c comparison) of(stored, given any) (outcome, error) {
	outcome, err := c.values(stored, given)
	if outcome != unchanged {
		clear(c) // some of its pairs differ
	}
	return outcome, err
}

func (c comparison) values(stored, given any) (outcome, error) {
	children, isContainer := writtenChildren(stored)
	t, isTensor := stored.(*tensor.Tensor)
	if !isContainer && !isTensor {
		return differs(stored != given), nil // a string, an integer or nil
	}
	pair := valuePair{stored, walk.IDOf(given)}
	if c[pair] {
		return unchanged, nil
	}
	c[pair] = true
	if isTensor {
		other, _ := given.(*tensor.Tensor)
		equal, err := equalArrays((*array.Array)(t), (*array.Array)(other))
		return differs(!equal), err
	}
	others, ok := writtenChildren(given)
	if !ok {
		return changed, nil
	}
	var keys, givenKeys []string
	byKey := map[string]any{}
	for key, other := range others {
		givenKeys = append(givenKeys, key)
		byKey[key] = other
	}
	result, err := c.values(attributesOf(stored), attributesOf(given))
	for key, child := range children {
		other, ok := byKey[key]
		if !ok || err != nil {
			return shrunk, err
		}
		keys = append(keys, key)
		var inner outcome
		inner, err = c.values(child, other)
		result = max(result, inner)
	}
	return max(result, differs(!slices.Equal(keys, givenKeys) || !sameKind(stored, given))), err
}

func differs(different bool) outcome {
	if different {
		return changed
	}
	return unchanged
}

func sameKind(a, b any) bool {
	if reflect.TypeOf(a) != reflect.TypeOf(b) {
		return false
	}
	o, ok := a.(*nested.Object)
	return !ok || o.Class == b.(*nested.Object).Class
}

// attributesOf returns the descriptions of a table, or nil.
func attributesOf(v any) any {
	if d, ok := v.(*nested.Dict); ok && d.Origin != nil {
		return d.Origin.State
	}
	return nil
}

func equalArrays(a, b *array.Array) (bool, error) {
	if a == nil || b == nil {
		return a == b, nil
	}
	b = b.Resolve()
	if a.DType() != b.DType() || !slices.Equal(a.Shape(), b.Shape()) || (a.Sparse() == nil) != (b.Sparse() == nil) {
		return false, nil
	}
	if s, t := a.Sparse(), b.Sparse(); s != nil {
		for _, parts := range [][2]*array.Array{{s.Pointers, t.Pointers}, {s.Indices, t.Indices}, {s.Values, t.Values}} {
			if equal, err := equalArrays(parts[0], parts[1]); !equal {
				return false, err
			}
		}
		return s.Layout == t.Layout, nil
	}
	x, err := a.Bytes(dtype.Native)
	if err != nil {
		return false, err
	}
	y, err := b.Bytes(dtype.Native)
	return err == nil && bytes.Equal(x, y), err
}
