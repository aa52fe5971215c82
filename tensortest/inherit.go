package tensortest

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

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

// inherit returns what to put at path for got, whose containers it edits.
func (r replacer) inherit(path string, got any) (any, error) {
	old, _ := nested.Lookup(r.old, path)
	if reference, ok := old.(*tensor.Tensor); ok {
		converted, err := r.convert(got, reference)
		return converted, fault.AtKey(err, path)
	}
	var err error
	below := func(key string, v any) any {
		if err == nil {
			v, err = r.inherit(strings.TrimPrefix(path+"."+key, "."), v)
		}
		return v
	}
	switch got := got.(type) {
	case *nested.Dict:
		if !r.enter(got) {
			break
		}
		if old, ok := old.(*nested.Dict); ok && got.Origin == nil {
			got.Origin = old.Origin
		}
		for _, key := range slices.Collect(got.Keys()) {
			name, isString := key.(string)
			if !isString {
				name = nested.Repr(key)
			}
			v, _ := got.Get(key)
			got.Set(key, below(name, v))
		}
	case *nested.List:
		if !r.enter(got) {
			break
		}
		for i, v := range got.Items {
			got.Items[i] = below(strconv.Itoa(i), v)
		}
	}
	return got, err
}

// enter reports whether a container is met for the first time.
func (r replacer) enter(container any) bool {
	first := !r.seen[container]
	r.seen[container] = true
	return first
}

// convert returns got in the dtype of reference, if it is numbers. Text takes the width that it needs.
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
		err = check(t, converted, []Option{IgnoreDType(), EqualNaN()})
	}
	if err != nil {
		return nil, fmt.Errorf("the fixture's dtype, %s, cannot hold the new values: %w", to, err)
	}
	return converted, nil
}
