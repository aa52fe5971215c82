package tensortest

import (
	"fmt"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// replacer gives new values the dtypes and the metadata of those that they replace.
type replacer struct {
	old         any // the fixture's tree
	ignoreDType bool
	seen        map[any]bool // the new containers, which may form a cycle
}

// inherit returns got with the dtypes and metadata of the old value at path. It edits got's containers in place.
func (r replacer) inherit(path string, got any) (any, error) {
	old, _ := nested.Lookup(r.old, path)
	if reference, ok := old.(*tensor.Tensor); ok {
		converted, err := r.convert(got, reference)
		return converted, fault.AtKey(err, path)
	}
	if !is[*nested.Dict](got) && !is[*nested.List](got) || r.seen[got] {
		return got, nil
	}
	r.seen[got] = true
	if d, ok := got.(*nested.Dict); ok && d.Origin == nil && is[*nested.Dict](old) {
		d.Origin = old.(*nested.Dict).Origin
	}
	for i, c := range childrenOf(got) {
		v, err := r.inherit(string(extend([]byte(path), c.segment)), c.value)
		if err != nil {
			return nil, err
		}
		setChild(got, i, c, v)
	}
	return got, nil
}

// convert converts numbers to the dtype of reference. Text keeps its own width.
func (r replacer) convert(got any, reference *tensor.Tensor) (any, error) {
	t, plain := asTensor(got, reference, scope.Default)
	if t == nil {
		return got, nil
	}
	from, to := t.DType(), reference.DType()
	if isString(to) && from.Kind() == to.Kind() {
		return got, nil
	}
	if from == to {
		return t, nil
	}
	if !plain && !r.ignoreDType {
		return nil, fault.Type("got %s, but an update keeps the fixture's dtype, %s; "+
			"to convert, give tensortest.IgnoreDType, and to change it, delete the fixture first", from, to)
	}
	converted, err := t.Convert(to)
	if err == nil {
		err = checkTensor(t, converted, []Option{IgnoreDType(), EqualNaN()})
	}
	if err != nil {
		return nil, fmt.Errorf("the fixture's dtype, %s, cannot hold the new values: %w", to, err)
	}
	return converted, nil
}
