package stored

import (
	"bytes"
	"iter"
	"math"
	"reflect"
	"slices"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/engine/storage"
	"github.com/tensorio/tensorio/internal/tree/walk"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// outcome says how a value that is being saved differs from the one that was loaded.
type outcome uint8

const (
	unchanged outcome = iota
	changed           // or it may be, or the save's options will change it
	shrunk            // a container in it has lost a key
)

func changedUnless(same bool) outcome {
	if same {
		return unchanged
	}
	return changed
}

// comparison finds the outcome of values.
type comparison struct {
	walk.Failure
	scope *scope.Scope
	equal map[valuePair]bool // also those that are being compared, so that a cycle ends
}

type valuePair struct{ meant, given walk.ID }

// of compares given with meant, which was decoded from stored.
func (c *comparison) of(meant, stored, given any) outcome {
	if t, ok := meant.(*tensor.Tensor); ok && c.scope.CastFloats != "" && t.DType().Kind() == tensor.KindFloat {
		// The values of a sparse matrix are cast where they are stored. Codes cannot be.
		return changedUnless((*array.Array)(t).Sparse() != nil && !c.scope.Densify && c.sameTensor(t, given))
	}
	result := c.values(meant, given)
	if result != unchanged {
		clear(c.equal) // some of its pairs differ
	} else if c.scope.CastFloats != "" {
		arrays, _ := walk.Reachable([]any{stored}) // which may have more floats, such as a frame's labels
		result = changedUnless(!slices.ContainsFunc(arrays, c.isConverted))
	}
	return result
}

func (c *comparison) values(meant, given any) outcome {
	switch meant := meant.(type) {
	case nil, bool, int64, string:
		return changedUnless(meant == given)
	case float64:
		x, ok := given.(float64)
		return changedUnless(ok && math.Float64bits(x) == math.Float64bits(meant))
	}
	if walk.IsNilPointer(meant) || walk.IsNilPointer(given) {
		return changedUnless(meant == given)
	}
	pair := valuePair{walk.IDOf(meant), walk.IDOf(given)}
	sameType := reflect.TypeOf(meant) == reflect.TypeOf(given)
	if sameType && c.equal[pair] {
		return unchanged
	}
	result := changedUnless(sameType)
	switch meant := meant.(type) {
	case *tensor.Tensor:
		c.equal[pair] = true
		return changedUnless(!c.isConverted((*array.Array)(meant)) && c.sameTensor(meant, given))
	case *nested.Object:
		if o, ok := given.(*nested.Object); ok && o.Class == meant.Class {
			c.equal[pair] = true
			return c.items(partsOf(meant), partsOf(o))
		}
		result = changed
	case *nested.Dict, *nested.List, nested.Tuple:
		c.equal[pair] = true
	default:
		return changed
	}
	want, isList := nested.Items(meant)
	if have, ok := nested.Items(given); isList && ok && len(have) == len(want) {
		return max(result, c.items(want, have))
	}
	return max(result, c.members(meant, given))
}

func partsOf(o *nested.Object) []any {
	return []any{o.Callee, o.Args, o.Keywords, o.State, nested.Tuple(o.ListItems), o.DictItems}
}

// items compares two lists of one length.
func (c *comparison) items(meant, given []any) (result outcome) {
	for i := 0; i < len(meant) && result != shrunk; i++ {
		result = max(result, c.values(meant[i], given[i]))
	}
	return result
}

// members compares by key.
func (c *comparison) members(meant, given any) (result outcome) {
	if _, ok := nested.Children(given); !ok {
		return changed
	}
	var keys, givenKeys []string
	byKey := map[string]any{}
	for key, v := range membersOf(given) {
		givenKeys = append(givenKeys, key)
		byKey[key] = v
	}
	for key, v := range membersOf(meant) {
		other, ok := byKey[key]
		if !ok {
			return shrunk
		}
		keys = append(keys, key)
		result = max(result, c.values(v, other))
	}
	return max(result, changedUnless(slices.Equal(keys, givenKeys)))
}

// membersOf yields the entries of v, and then its extras.
func membersOf(v any) iter.Seq2[string, any] {
	return func(yield func(string, any) bool) {
		if children, ok := nested.Children(v); ok {
			for key, child := range children {
				if !yield(key, child) {
					return
				}
			}
		}
		nested.Extras(v)(yield)
	}
}

// isConverted reports whether the save's options change a.
func (c *comparison) isConverted(a *array.Array) bool {
	to := c.scope.CastFloats
	return c.scope.Densify && a.Sparse() != nil || to != "" && to != a.DType() && a.DType().Kind() == dtype.Float
}

func (c *comparison) sameTensor(meant *tensor.Tensor, given any) bool {
	t, _ := given.(*tensor.Tensor)
	return t != nil && c.sameArray((*array.Array)(meant), (*array.Array)(t).Resolve())
}

// sameArray reads elements only if those of meant are in memory.
func (c *comparison) sameArray(meant, given *array.Array) bool {
	s, t := meant.Sparse(), given.Sparse()
	inFile := func(store *storage.Storage) bool { return !store.IsMemory() }
	switch {
	case meant.DType() != given.DType() || !slices.Equal(meant.Shape(), given.Shape()) || (s == nil) != (t == nil):
		return false
	case s != nil:
		return s.Layout == t.Layout && c.sameArray(s.Pointers, t.Pointers) && c.sameArray(s.Indices, t.Indices) && c.sameArray(s.Values, t.Values)
	case meant.Identity() == given.Identity():
		return true
	case meant.Err() != nil || slices.ContainsFunc(array.Sources(meant), inFile):
		return false
	}
	x, xErr := meant.Bytes(dtype.Native)
	y, yErr := given.Bytes(dtype.Native)
	return !c.Fail(xErr) && !c.Fail(yErr) && bytes.Equal(x, y)
}
