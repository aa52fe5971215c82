package main

import (
	"bytes"
	"errors"
	"fmt"
	"math/big"
	"slices"

	"github.com/tensorio/tensorio/cmd/tensorio/internal/display"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
	"github.com/tensorio/tensorio/tensortest"
)

// findings compares a pair. For objects and records it returns the parts that are not equal, if there are any.
func (d *differ) findings(p pair) []finding {
	f := d.compare(p)
	if f.status != statusDifferent {
		return []finding{f}
	}
	parts, err := d.partsOf(f)
	if err != nil {
		return []finding{{pair: p, status: statusError, err: err}}
	}
	if parts == nil {
		return []finding{f}
	}
	var found []finding
	for _, part := range parts {
		part.section = p.section
		found = append(found, slices.DeleteFunc(d.findings(part), func(f finding) bool { return f.status == statusEqual })...)
	}
	if found == nil {
		return []finding{{pair: p, status: statusEqual}}
	}
	return found
}

// partsOf returns the pairs inside two containers or two tensors of records. It is nil if they are to be reported whole.
func (d *differ) partsOf(f finding) (parts []pair, err error) {
	a, b, _ := asTensors(f.a, f.b)
	if a != nil {
		if f.comparison == nil || f.comparison.ShapeDiffers || a.DType() != b.DType() && !d.ignoreDType {
			return nil, nil
		}
		return fieldsOf(f.path, a, b)
	}
	if !isContainer(f.a) || !isContainer(f.b) {
		return nil, nil
	}
	needsParts := display.Brief(f.a) == display.Brief(f.b) || isCompound(f.a) && isCompound(f.b)
	if !needsParts {
		return nil, nil
	}
	parts, err = unlistedPairs(d.a, f.path, f.a, f.b, f.likeness, nil)
	return append([]pair{}, parts...), err
}

// isCompound reports whether v is an object with more in it than a date has: a few integers and strings.
func isCompound(v any) bool {
	o, ok := v.(*nested.Object)
	if !ok {
		return false
	}
	return o.State != nil || o.Callee != nil || o.Keywords != nil || display.Brief(o) != nested.Repr(o) ||
		slices.ContainsFunc(o.Args, func(arg any) bool {
			return !slices.Contains([]string{"int", "str", "bytes", "None"}, display.Type(arg))
		})
}

func fieldsOf(path string, a, b *tensor.Tensor) (parts []pair, err error) {
	fields := a.DType().Fields()
	if !slices.EqualFunc(fields, b.DType().Fields(), func(x, y tensor.Field) bool { return x.Name == y.Name }) {
		return nil, nil
	}
	for _, field := range fields {
		x, errA := a.Field(field.Name)
		y, errB := b.Field(field.Name)
		if err := errors.Join(errA, errB); err != nil {
			return nil, err
		}
		parts = append(parts, pair{path: join(path, field.Name), a: x, b: y, unlisted: true})
	}
	return parts, nil
}

func (d *differ) compare(p pair) finding {
	f := finding{pair: p, status: statusDifferent}
	a, b, ignoreDType := asTensors(p.a, p.b)
	formA, isForm := p.a.(form)
	formB, _ := p.b.(form)
	undecoded, isOpaque := p.a.(opaque)
	switch {
	case p.b == absent{}:
		f.status = statusOnlyA
	case p.a == absent{}:
		f.status = statusOnlyB
	case isOpaque:
		f.status = statusError
		f.err = fmt.Errorf("the value of this %s is not decoded, so it cannot be compared; leave it out with --drop", undecoded.class)
		f.a, f.b = form{text: undecoded.class.String()}, form{text: p.b.(opaque).class.String()}
	case isForm:
		if formA.harmless && formB.harmless {
			f.status = statusClose
		}
	case a == nil:
		if sameScalar(p.a, p.b) {
			f.status = statusEqual
		}
	default:
		f.comparison, f.err = tensortest.Compare(a, b, d.compareOptions(p, a, b, ignoreDType)...)
		switch {
		case f.err != nil:
			f.status = statusError
		case !f.comparison.OK():
		case f.comparison.Worst == nil:
			f.status = statusEqual
		default:
			f.status = statusClose
		}
	}
	if f.status == statusEqual && p.likeness != unlike {
		return d.compareForms(f)
	}
	return f
}

// compareForms looks at how two equal values are held: 1 is not True, and only close to a tensor of it.
func (d *differ) compareForms(f finding) finding {
	a, b := formOf(f.a), formOf(f.b)
	if a == b || !a.harmless && display.Type(f.a) == display.Type(f.b) {
		return f
	}
	differs := finding{pair: f.pair, status: statusDifferent}
	differs.a = a
	differs.b = b
	if a.harmless || b.harmless || d.ignoreDType {
		differs.status = statusClose
	}
	return differs
}

// sameScalar compares two values that are not both numbers or tensors.
func sameScalar(x, y any) bool {
	switch a := x.(type) {
	case nil:
		return y == nil
	case string:
		return a == y || isText(y, a)
	case []byte:
		b, ok := y.([]byte)
		return ok && bytes.Equal(a, b)
	case *big.Int:
		b, ok := y.(*big.Int)
		return ok && a.Cmp(b) == 0
	case *tensor.Tensor:
		text, ok := y.(string)
		return ok && isText(a, text)
	}
	return false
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

func (d *differ) compareOptions(p pair, a, b *tensor.Tensor, ignoreDType bool) []tensortest.Option {
	rtolA, atolA := tensortest.DefaultTolerance(a.DType())
	rtolB, atolB := tensortest.DefaultTolerance(b.DType())
	rtol, atol := max(rtolA, rtolB), max(atolA, atolB)
	if !p.hasTensor() {
		rtol, atol = 0, 0 // settings must be equal: eps=1e-8 is not eps=1e-9
	}
	if d.flagChanged("rtol") {
		rtol = d.rtol
	}
	if d.flagChanged("atol") {
		atol = d.atol
	}
	opts := []tensortest.Option{tensortest.Tolerance(rtol, atol)}
	if d.equalNaN || p.unlisted { // NaN is an everyday setting, and a missing value in a record
		opts = append(opts, tensortest.EqualNaN())
	}
	if d.ignoreDType || ignoreDType {
		opts = append(opts, tensortest.IgnoreDType())
	}
	return opts
}
