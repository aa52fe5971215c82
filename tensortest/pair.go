package tensortest

import (
	"bytes"
	"errors"
	"math/big"
	"reflect"
	"slices"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/npyfile"
	"github.com/tensorio/tensorio/internal/python/everyday"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/record"
	"github.com/tensorio/tensorio/tensor"
)

// Pair is what the two sides of a [Match] have at one path.
type Pair struct {
	Path string
	// Section is empty in a file's first value, and otherwise "value 1", "value 2", ... or "metadata".
	Section string
	// Got and Want are tree values, or both a [Form]. One is nil if its side lacks the path.
	Got, Want any
	// Listed is true for the paths that "tensorio ls" lists. It is false for metadata
	// and inside objects and records, where a NaN always matches a NaN.
	Listed bool

	status   Status // 0 unless matching has already decided it
	likeness likeness
	matcher  *matcher
}

// Form describes a difference in structure, in place of a value: "tuple", "the key 0".
type Form string

// Status is the outcome for one path.
type Status uint8

// The statuses. Only the first two pass.
const (
	Equal      Status = iota + 1
	Close             // within the tolerance, or held in a form that means the same
	Different         // also in shape or dtype
	OnlyGot           // want lacks the path
	OnlyWant          // got lacks the path
	Unreadable        // a value could not be read or decoded
)

// Finding is the result of comparing a pair.
type Finding struct {
	Pair
	Status     Status
	Comparison *Comparison // nil unless the values were compared as tensors
	Err        error       // why it is Unreadable
}

// OK reports whether the values are equal or close.
func (f Finding) OK() bool { return f.Status == Equal || f.Status == Close }

func (p Pair) isLone() bool { return p.status == OnlyGot || p.status == OnlyWant }

// Compare compares a pair from [Match], reading tensors as the function [Compare] does.
// For two objects or records it returns the parts that are not equal, if there are any.
//
// A number, or lists of numbers or strings, matches a tensor of any dtype. Two plain numbers
// must be equal unless a tolerance is given, since eps=1e-8 is not eps=1e-12. If Go code
// computed got (its Side has no File), they may differ by the relative tolerance of float64.
func (p Pair) Compare() []Finding {
	if p.matcher == nil { // the caller made the pair
		p.matcher = newMatcher(Side{}, Side{}, nil)
	}
	whole := p.compareWhole()
	if whole.Status != Different || p.status != 0 {
		return []Finding{whole}
	}
	parts, divided, err := whole.parts()
	if err != nil {
		return []Finding{{Pair: p, Status: Unreadable, Err: err}}
	} else if !divided {
		return []Finding{whole}
	}
	var found []Finding
	for _, part := range parts {
		part.Section = p.Section
		found = append(found, slices.DeleteFunc(part.Compare(), func(f Finding) bool { return f.Status == Equal })...)
	}
	if found == nil {
		return []Finding{{Pair: p, Status: Equal}}
	}
	return found
}

func (p Pair) compareWhole() Finding {
	f := Finding{Pair: p, Status: p.status}
	if p.status == Unreadable {
		f.Err = fault.Unsupported("the value of this %s is not decoded, so it cannot be compared; leave it out with %w", p.Got, codec.Cure("record.Drop"))
	}
	if p.status != 0 {
		return f
	}
	got, want := p.Got, p.Want
	if p.likeness == unlike && is[*nested.Object](got) != is[*nested.Object](want) {
		got, want = simplified(got), simplified(want)
	}
	f.Status = Different
	if sameScalar(got, want) {
		f.Status = Equal
	} else if isNumber(got) && isNumber(want) || is[*tensor.Tensor](got) || is[*tensor.Tensor](want) {
		f.compareAsTensors(got, want)
	}
	// Unlike formats may store one value in different forms, but every format tells a bool from a number.
	if f.Status == Equal && (p.likeness != unlike || isNumber(got) && isNumber(want) && is[bool](got) != is[bool](want)) {
		return f.compareForms()
	}
	return f
}

// simplified returns the value that an object such as a Path stands for, or else v.
func simplified(v any) any {
	if simple, ok := everyday.Value(v); ok && !isOpaque(v) {
		return simple
	}
	return v
}

func isNumber(v any) bool {
	return is[bool](v) || is[int64](v) || is[*big.Int](v) || is[float64](v) || is[complex128](v)
}

// sameScalar reports whether two values that are not containers are exactly equal.
func sameScalar(x, y any) bool {
	switch a := x.(type) {
	case string:
		return a == y || isText(y, a)
	case []byte:
		b, ok := y.([]byte)
		return ok && bytes.Equal(a, b)
	case *tensor.Tensor:
		text, ok := y.(string)
		return ok && isText(a, text)
	}
	return !isContainer(x) && reflect.DeepEqual(x, y)
}

// isText reports whether v is a tensor with no axes that holds text, which is how .npz stores a string.
func isText(v any, text string) bool {
	t, ok := v.(*tensor.Tensor)
	if !ok || len(t.Shape()) > 0 {
		return false
	}
	values, err := tensor.Strings(t)
	return err == nil && values[0] == text
}

func (f *Finding) compareAsTensors(got, want any) {
	a, aPlain := asTensor(got, want, f.matcher.scope)
	b, bPlain := asTensor(want, got, f.matcher.scope)
	if a == nil || b == nil {
		return
	}
	s := f.matcher.settings
	s.ignoreDType = s.ignoreDType || aPlain || bPlain
	s.equalNaN = s.equalNaN || !f.Listed
	rtol, atol := looserTolerance(a, b)
	if aPlain && bPlain {
		atol = 0
		if f.matcher.got.File != nil {
			rtol = 0
		}
	}
	f.Comparison, f.Err = compare(a, b, s.orTolerance(rtol, atol))
	switch {
	case f.Err != nil:
		f.Status = Unreadable
	case !f.Comparison.OK():
	case f.Comparison.Worst == nil:
		f.Status = Equal
	default:
		f.Status = Close
	}
}

// asTensor returns v as a tensor to compare with other, or nil.
// Plain reports that it was converted from numbers, strings or lists, which have no dtype.
func asTensor(v, other any, sc *scope.Scope) (t *tensor.Tensor, plain bool) {
	if t, ok := v.(*tensor.Tensor); ok {
		return t, false
	}
	like, hasTensor := other.(*tensor.Tensor)
	if hasTensor && like.DType().Kind() == tensor.KindText {
		if items, isList := nested.Items(v); isList {
			v = nested.Tuple(items) // a MATLAB cell of strings counts too
		}
		if a, err := npyfile.ArrayOf(v, sc.Fresh()); err == nil {
			t = (*tensor.Tensor)(a)
		}
	}
	if t == nil {
		t = numbersAsTensor(v, record.With(codec.WithLimits(codec.Limits(sc.Limits))))
	}
	// Lists cannot show the axes after one of length 0, nor a dtype.
	if t != nil && hasTensor && t.Len() == 0 && like.Len() == 0 {
		if shape := like.Shape(); slices.Equal(t.Shape(), shape[:slices.Index(shape, 0)+1]) {
			t = like
		}
	}
	return t, t != nil
}

// compareForms compares the types of two equal values: 1 differs from True, and is close to a tensor that holds 1.
func (f Finding) compareForms() Finding {
	got, gotIsArray := formOf(f.Got)
	want, wantIsArray := formOf(f.Want)
	if got == want || !gotIsArray && reflect.TypeOf(f.Got) == reflect.TypeOf(f.Want) {
		return f
	}
	f.Got, f.Want, f.Comparison, f.Status = got, want, nil, Different
	if gotIsArray || wantIsArray || f.matcher.ignoreDType {
		f.Status = Close
	}
	f.status = f.Status
	return f
}

func formOf(leaf any) (form Form, isArray bool) {
	t, isTensor := leaf.(*tensor.Tensor)
	if isList(leaf) {
		return "a list", true
	} else if !isTensor {
		return Form(nested.Describe(leaf)), false
	} else if parts, sparse := t.Sparse(); sparse {
		return "a sparse " + Form(parts.Layout) + " tensor", true
	}
	return "a tensor", true
}

// parts returns the pairs inside two containers or two tensors of records, unless they are to be reported whole.
func (f Finding) parts() (parts []Pair, divided bool, err error) {
	if c := f.Comparison; c != nil && !c.ShapeDiffers && (c.got.dtype == c.want.dtype || f.matcher.ignoreDType) {
		return f.fields()
	}
	got, want := f.Got, f.Want
	alike := isList(got) && isList(want) || isCompound(got) && isCompound(want) ||
		isContainer(got) && isContainer(want) && nested.Repr(got) == nested.Repr(want)
	if !alike || f.status != 0 {
		return nil, false, nil
	}
	parts, err = pairStructure(f.Pair, listedPairs{})
	return parts, true, err
}

// isCompound reports whether v is an object to report part by part. A small one, such as a date, is shown whole.
func isCompound(v any) bool {
	const maxSimpleRepr = 72
	o, _ := v.(*nested.Object)
	return o != nil && (o.State != nil || o.Callee != nil || o.Keywords != nil || len(nested.Repr(o)) > maxSimpleRepr ||
		slices.ContainsFunc(o.Args, func(arg any) bool {
			return arg != nil && !is[int64](arg) && !is[string](arg) && !is[[]byte](arg)
		}))
}

// fields pairs the fields of two tensors of records, if they have the same names.
func (f Finding) fields() (parts []Pair, divided bool, err error) {
	fields := f.Comparison.got.dtype.Fields()
	sameName := func(x, y tensor.Field) bool { return x.Name == y.Name }
	if !slices.EqualFunc(fields, f.Comparison.want.dtype.Fields(), sameName) {
		return nil, false, nil
	}
	a, _ := f.Got.(*tensor.Tensor)
	b, _ := f.Want.(*tensor.Tensor)
	for _, field := range fields {
		x, errGot := a.Field(field.Name)
		y, errWant := b.Field(field.Name)
		err = errors.Join(err, errGot, errWant)
		parts = append(parts, f.matcher.pair(string(extend([]byte(f.Path), field.Name)), x, y))
	}
	return parts, parts != nil, err
}
