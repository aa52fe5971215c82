package main

import (
	"bytes"
	"errors"
	"math/big"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
	"github.com/tensorio/tensorio/tensortest"
)

// exactComparer compares values exactly.
type exactComparer struct {
	limits  codec.Limits
	visited map[[2]*nested.Object]bool // stops at cycles
}

func newExactComparer(limits codec.Limits) exactComparer {
	return exactComparer{limits, map[[2]*nested.Object]bool{}}
}

func (s exactComparer) equal(x, y any, depth int) (bool, error) {
	switch a := x.(type) {
	case string:
		return a == y || isText(y, a), nil
	case []byte:
		b, ok := y.([]byte)
		return ok && bytes.Equal(a, b), nil
	case *big.Int:
		b, ok := y.(*big.Int)
		return ok && a.Cmp(b) == 0, nil
	case *tensor.Tensor:
		b, ok := y.(*tensor.Tensor)
		if text, isString := y.(string); !ok {
			return isString && isText(a, text), nil
		}
		c, err := tensortest.Compare(a, b, tensortest.Tolerance(0, 0), tensortest.EqualNaN())
		return err == nil && c.OK(), err
	case *nested.Object:
		b, ok := y.(*nested.Object)
		if !ok || a == nil || b == nil {
			return ok && a == b, nil
		}
		return s.equalObjects(a, b, depth)
	}
	return nested.Repr(x) == nested.Repr(y), nil // None, a number or an empty container
}

// isText reports whether v is a scalar string tensor that holds text, which is how .npz stores a string.
func isText(v any, text string) bool {
	t, ok := v.(*tensor.Tensor)
	if !ok || len(t.Shape()) > 0 {
		return false
	}
	values, err := tensor.Strings(t)
	return err == nil && values[0] == text
}

// equalObjects compares the parts that have no path, such as the arguments.
func (s exactComparer) equalObjects(a, b *nested.Object, depth int) (same bool, err error) {
	const maxDepth = 10_000 // keeps the recursion within the stack
	if depth > maxDepth {
		return false, errors.New("objects are nested too deeply to compare")
	}
	if s.visited[[2]*nested.Object{a, b}] {
		return true, nil
	}
	s.visited[[2]*nested.Object{a, b}] = true
	var parts [2][]leaf
	for i, o := range []*nested.Object{a, b} {
		err := walk(contents(o), s.limits, func(l leaf) error {
			parts[i] = append(parts[i], l)
			return nil
		})
		if err != nil {
			return false, err
		}
	}
	same = a.Class == b.Class && a.Construction == b.Construction && len(parts[0]) == len(parts[1])
	for i := 0; same && i < len(parts[0]); i++ {
		same = parts[0][i].path == parts[1][i].path
		if same {
			same, err = s.equal(parts[0][i].value, parts[1][i].value, depth+1)
		}
	}
	return same, err
}
