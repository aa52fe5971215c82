package main

import (
	"cmp"
	"math/big"
	"strings"
	"unicode/utf8"

	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// numberList is a list of numbers or strings converted to a tensor. Its dtype is not compared.
type numberList struct{ *tensor.Tensor }

// gatherLists turns a list of numbers or strings into one leaf where the other file has a tensor,
// so that an array in JSON can be compared with it.
func gatherLists(leaves []leaf, tree any, others []leaf) []leaf {
	lists := map[string]*tensor.Tensor{}
	for _, other := range others {
		if t, ok := other.value.(*tensor.Tensor); ok && len(t.Shape()) > 0 {
			value, _ := nested.Lookup(tree, other.path)
			if list := listAsTensor(value, t); list != nil {
				lists[other.path] = list
			}
		}
	}
	if len(lists) == 0 {
		return leaves
	}
	var gathered []leaf
	for _, l := range leaves {
		path := l.path
		depth := 0
		for lists[path] == nil && path != "" {
			path = path[:max(strings.LastIndexByte(path, '.'), 0)]
			depth++
		}
		if list := lists[path]; list == nil || depth > len(list.Shape()) || l.isTensor() {
			gathered = append(gathered, l)
		} else if n := len(gathered); n == 0 || gathered[n-1].value != (numberList{list}) {
			gathered = append(gathered, leaf{path: path, value: numberList{list}})
		}
	}
	return gathered
}

// listAsTensor returns nil unless v is nested lists of real numbers or of strings, in the shape of other.
func listAsTensor(v any, other *tensor.Tensor) *tensor.Tensor {
	shape := other.Shape()
	level := []any{v}
	for _, length := range shape {
		var next []any
		for _, item := range level {
			items, ok := nested.Items(item)
			if !ok || len(items) != length {
				return nil
			}
			next = append(next, items...)
		}
		level = next
	}
	if other.DType().Kind() == tensor.KindText {
		return textOf(level, other)
	}
	return cmp.Or(tensorOf[int64](level, shape), tensorOf[float64](level, shape), tensorOf[bool](level, shape))
}

// textOf returns nil unless the items are strings that fit the dtype of other.
// That bounds their padding, and a longer one differs in any case.
func textOf(items []any, other *tensor.Tensor) *tensor.Tensor {
	const charBytes = 4
	values := make([]string, len(items))
	for i, item := range items {
		var ok bool
		values[i], ok = item.(string)
		if !ok || utf8.RuneCountInString(values[i]) > other.DType().Size()/charBytes {
			return nil
		}
	}
	t, _ := tensor.FromStrings(values, other.Shape()...) // nil for what NumPy's text cannot hold
	return t
}

func tensorOf[T int64 | float64 | bool](items []any, shape []int) *tensor.Tensor {
	values := make([]T, len(items))
	for i, item := range items {
		var ok bool
		values[i], ok = item.(T)
		if !ok {
			n, _ := item.(int64) // as in [0, 0.5]
			values[i], ok = any(float64(n)).(T)
			if !ok || item != any(n) {
				return nil
			}
		}
	}
	t, _ := tensor.New(values, shape...) // the shape was checked
	return t
}

// asTensors returns two values as tensors, or nil. If either had no dtype of its own, ignoreDType is true.
func asTensors(x, y any) (a, b *tensor.Tensor, ignoreDType bool) {
	a, ignoreA := asTensor(x)
	b, ignoreB := asTensor(y)
	if a == nil || b == nil {
		return nil, nil, false
	}
	return a, b, ignoreA || ignoreB
}

func asTensor(v any) (t *tensor.Tensor, ignoreDType bool) {
	switch v := v.(type) {
	case *tensor.Tensor:
		return v, false
	case numberList:
		t = v.Tensor
	case bool:
		t = tensor.Scalar(v)
	case int64:
		t = tensor.Scalar(v)
	case *big.Int:
		if v.IsUint64() {
			t = tensor.Scalar(v.Uint64())
		}
	case float64:
		t = tensor.Scalar(v)
	case complex128:
		t = tensor.Scalar(v)
	}
	return t, true
}
