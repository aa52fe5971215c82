package prepare

import (
	"cmp"
	"math/big"
	"reflect"
	"slices"
	"strings"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/tree/dispatch"
	"github.com/tensorio/tensorio/internal/tree/walk"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// seenAs returns the identity of v, or the zero value if v cannot be shared.
func seenAs(v any) seen {
	value := reflect.ValueOf(v)
	switch kind := value.Kind(); {
	case kind == reflect.Pointer, kind == reflect.Map && !value.IsNil(), kind == reflect.Slice && value.Len() > 0:
		return seen{walk.IDOf(v), value.Type()}
	}
	return seen{}
}

// goValue prepares a value that is not of one of the tree's types.
func (p *preparer) goValue(v any, at seen) any {
	if p.Adapt != nil {
		if replacement, ok, err := p.Adapt(v); p.Fail(err) || ok {
			return p.replace(at, replacement)
		}
	}
	value := reflect.ValueOf(v)
	if a, ok, err := ArrayOf(value); p.Fail(err) || ok && (len(a.Shape()) > 0 || p.TypedScalars && value.Kind() != reflect.Int) {
		return p.replace(at, (*tensor.Tensor)(a))
	}
	if t := EmptyText(value, p.format); t != nil {
		return p.replace(at, t)
	}
	switch value.Kind() {
	case reflect.Pointer:
		return p.replace(at, Member(value.Elem().Interface(), p.scope))
	case reflect.Map:
		return p.goMap(value, at)
	case reflect.Slice, reflect.Array:
		list := enter(p, at, &nested.List{Items: make([]any, value.Len())})
		for i := range list.Items {
			list.Items[i] = Member(value.Index(i).Interface(), p.scope)
		}
		p.items(list.Items)
		return list
	case reflect.Struct:
		p.Fail(fault.Type("cannot save the struct %T here; use a map", v))
	}
	scalar, ok := Scalar(value)
	if !ok {
		p.Fail(fault.Type("cannot save a %T", v))
	}
	return p.value(scalar)
}

// Member returns what to save for a value in a Go map, slice or pointer. A []uint8 there is as
// likely numbers as Python's bytes, so it is a tensor if the save would otherwise drop it.
func Member(v any, sc *scope.Scope) any {
	if data, ok := v.([]uint8); ok && sc.TensorsOnly {
		v, _ = tensor.New(data) // a vector always fits
	}
	return v
}

// EmptyText returns an empty array of strings if v is an empty slice of strings and the format is
// .npy or .npz, and otherwise nil. Saved as an empty list, it would lose its type and need a pickle.
func EmptyText(v reflect.Value, format dispatch.Codec) *tensor.Tensor {
	element, rank := Element(v.Type())
	if rank != 1 || v.Len() > 0 || element.Kind() != reflect.String || format == nil || format.Name() != "npy" && format.Name() != "npz" {
		return nil
	}
	t, _ := tensor.FromStrings(nil) // only a string can make it fail
	return t
}

// replace prepares v, and records the result as the copy of the value that at identifies.
func (p *preparer) replace(at seen, v any) any {
	p.Fail(p.scope.Limits.CheckDepth(p.depth - 1))
	prepared := p.member(v, p.place)
	if at != (seen{}) {
		p.done[at] = prepared
	}
	return prepared
}

// Scalar returns a Go bool, number or string, of any named type, as the tree holds it.
func Scalar(v reflect.Value) (any, bool) {
	switch {
	case v.Type() == halfType || v.Type() == brainType:
		return float64(v.Interface().(interface{ Float32() float32 }).Float32()), true
	case v.Kind() == reflect.Bool:
		return v.Bool(), true
	case v.Kind() == reflect.String:
		return v.String(), true
	case v.CanInt():
		return v.Int(), true
	case v.CanUint() && v.Uint()>>63 != 0:
		return new(big.Int).SetUint64(v.Uint()), true
	case v.CanUint():
		return int64(v.Uint()), true
	case v.CanFloat():
		return v.Float(), true
	case v.CanComplex():
		return v.Complex(), true
	}
	return nil, false
}

func (p *preparer) goMap(m reflect.Value, at seen) any {
	entries := make([]nested.Entry, 0, m.Len())
	for key, value := range m.Seq2() {
		prepared := p.key(key.Interface())
		if _, ok := prepared.(*tensor.Tensor); ok {
			p.Fail(fault.Type("cannot save a map whose keys are %s", key.Type()))
		}
		entries = append(entries, nested.Entry{Key: prepared, Value: Member(value.Interface(), p.scope)})
	}
	slices.SortFunc(entries, func(a, b nested.Entry) int { return CompareKeys(a.Key, b.Key) })
	d := enter(p, at, new(nested.Dict))
	d.Grow(len(entries))
	for _, e := range entries {
		p.entry(d, e.Key, e.Value)
	}
	return d
}

// CompareKeys orders the keys of a tree: numbers by value, then strings
// bytewise, then all else by its repr.
func CompareKeys(a, b any) int {
	if x, ok := a.(string); ok {
		if y, ok := b.(string); ok {
			return strings.Compare(x, y)
		}
	}
	x, y := sortKeyOf(a), sortKeyOf(b)
	return cmp.Or(cmp.Compare(x.class, y.class), cmp.Compare(x.number, y.number), cmp.Compare(x.exact, y.exact), cmp.Compare(x.text, y.text))
}

type sortKey struct {
	class  int
	number float64
	exact  int64
	text   string
}

func sortKeyOf(key any) sortKey {
	switch key := key.(type) {
	case bool:
		if key {
			return sortKeyOf(int64(1))
		}
		return sortKey{}
	case int64:
		return sortKey{number: float64(key), exact: key}
	case *big.Int:
		number, _ := key.Float64()
		return sortKey{number: number, exact: int64(key.Sign()) * (1<<63 - 1), text: key.Text(16)}
	case float64:
		return sortKey{number: key}
	case string:
		return sortKey{class: 1, text: key}
	}
	return sortKey{class: 2, text: nested.Repr(key)}
}
