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

// comparison finds out whether a value that is being saved is the one that was loaded.
type comparison struct {
	walk.Failure
	scope *scope.Scope
	equal map[valuePair]bool // also those that are being compared, so that a cycle ends
}

type valuePair struct{ meant, given walk.ID }

// isUnchanged compares given with meant, which was decoded from stored. A value that the save's options will convert has changed.
func (c *comparison) isUnchanged(meant, stored, given any) bool {
	if t, ok := meant.(*tensor.Tensor); ok && c.scope.CastFloats != "" && t.DType().Kind() == tensor.KindFloat {
		// The values of a sparse matrix are cast where they are stored. Codes cannot be.
		return (*array.Array)(t).Sparse() != nil && !c.scope.Densify && c.sameTensor(t, given)
	}
	if !c.same(meant, given) {
		clear(c.equal) // some of its pairs differ
		return false
	}
	if c.scope.CastFloats == "" {
		return true
	}
	arrays, _ := walk.Reachable([]any{stored}) // which may have more floats, such as a frame's labels
	return !slices.ContainsFunc(arrays, c.isConverted)
}

func (c *comparison) same(meant, given any) bool {
	switch meant := meant.(type) {
	case nil, bool, int64, string:
		return meant == given
	case float64:
		x, ok := given.(float64)
		return ok && math.Float64bits(x) == math.Float64bits(meant)
	}
	if reflect.TypeOf(meant) != reflect.TypeOf(given) {
		return false
	}
	if walk.IsNilPointer(meant) || walk.IsNilPointer(given) {
		return meant == given
	}
	pair := valuePair{walk.IDOf(meant), walk.IDOf(given)}
	if c.equal[pair] && pair.meant != (walk.ID{}) {
		return true
	}
	c.equal[pair] = true
	switch meant := meant.(type) {
	case *tensor.Tensor:
		return !c.isConverted((*array.Array)(meant)) && c.sameTensor(meant, given)
	case *nested.Object:
		o := given.(*nested.Object)
		return o.Class == meant.Class && slices.EqualFunc(partsOf(meant), partsOf(o), c.same)
	case *nested.List, nested.Tuple:
		want, _ := nested.Items(meant)
		have, _ := nested.Items(given)
		return slices.EqualFunc(want, have, c.same)
	case *nested.Dict:
		return slices.EqualFunc(keysAndValues(meant), keysAndValues(given), c.same)
	}
	return false
}

func partsOf(o *nested.Object) []any {
	return []any{o.Callee, o.Args, o.Keywords, o.State, nested.Tuple(o.ListItems), o.DictItems}
}

// keysAndValues lists the entries of a dict, and then its extras.
func keysAndValues(dict any) (flat []any) {
	children, _ := nested.Children(dict)
	for _, members := range []iter.Seq2[string, any]{children, nested.Extras(dict)} {
		for key, v := range members {
			flat = append(flat, key, v)
		}
	}
	return flat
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
