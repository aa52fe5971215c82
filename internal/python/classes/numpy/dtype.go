package numpy

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tensorio/tensorio/internal/core/budget"
	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/python/classes/numpy/descr"
	"github.com/tensorio/tensorio/internal/python/pickle/unpickle"
	"github.com/tensorio/tensorio/nested"
)

// element is a pickled dtype.
type element struct {
	dtype   dtype.Type
	order   dtype.Order
	shape   []int // of a subarray
	objects bool  // the array's data is a list
	foreign bool  // a type from another library, which we do not know
}

const stringDType = "core._convert_to_stringdtype_kwargs"

// mlDTypes are the types of the ml_dtypes library.
var mlDTypes = []dtype.Type{
	dtype.BFloat16, dtype.Float8E4M3FN, dtype.Float8E4M3FNUZ, dtype.Float8E5M2, dtype.Float8E5M2FNUZ,
	dtype.Float8E8M0FNU, dtype.Float4E2M1FN,
}

// typeNamed returns the type of a scalar class, such as numpy.float32.
func typeNamed(g nested.Global) (dtype.Type, bool) {
	t := dtype.Type(g.Name)
	if g.Module == "ml_dtypes" || g.Module == "jax.numpy" {
		return t, slices.Contains(mlDTypes, t)
	}
	if g.Module != "numpy" || len(g.Name) < 4 { // shorter ones are codes, not classes
		return "", false
	}
	t, _, err := descr.Parse(g.Name)
	return t, err == nil && t.Kind() != dtype.Record
}

const maxDTypeDepth = 32

func (r *reader) element(v any, depth int) (*element, error) {
	o, ok := v.(*nested.Object)
	if !ok {
		return nil, unpickle.ErrArguments
	}
	e, known := r.dtypes[o]
	if !known {
		if depth > maxDTypeDepth {
			return nil, fault.Unsupported("dtypes are nested more than %d deep", maxDTypeDepth)
		}
		var err error
		e, err = r.parseElement(o, depth)
		if errors.Is(err, unpickle.ErrArguments) {
			return nil, fault.Damaged("the state of %.100s does not describe a dtype", o)
		} else if err != nil {
			return nil, err
		}
		r.dtypes[o] = e
	}
	return e, r.CountWork(int64(len(e.dtype)))
}

// dtypeState is the state of a dtype, of any version.
type dtypeState struct {
	order                            string
	subarray, names, fields, details any
	size                             int64
}

func parseState(v any) (s dtypeState, ok bool) {
	items, _ := v.(nested.Tuple)
	switch len(items) {
	case 5:
		items = slices.Insert(slices.Clone(items), 0, any(int64(0)))
		fallthrough
	case 6: // the names are among the fields
		fields, _ := items[3].(*nested.Dict)
		names, _ := fields.Get(int64(-1))
		items = slices.Insert(slices.Clone(items), 3, names)
	case 7, 8:
	case 9:
		s.details = items[8]
	default:
		return s, false
	}
	s.subarray, s.names, s.fields = items[2], items[3], items[4]
	s.size, _ = items[5].(int64)
	s.order, ok = textOf(items[1])
	return s, ok
}

func textOf(v any) (string, bool) {
	if b, ok := v.([]byte); ok {
		return string(b), true
	}
	s, ok := v.(string)
	return s, ok
}

func (r *reader) parseElement(o *nested.Object, depth int) (*element, error) {
	if name := canonicalName(o.Class); name != "dtype" {
		return &element{objects: name == stringDType, foreign: name != stringDType}, nil
	}
	state, ok := parseState(o.State)
	if !ok || len(o.Args) == 0 {
		return nil, unpickle.ErrArguments
	}
	switch {
	case state.subarray != nil:
		return r.subarray(state.subarray, depth)
	case state.names != nil:
		return r.record(state, depth)
	}
	e := &element{order: dtype.Order{Big: state.order == ">"}}
	code, ok := textOf(o.Args[0])
	if !ok {
		g, _ := unpickle.NameOf(o.Args[0])
		e.dtype, ok = typeNamed(g)
		e.foreign = !ok
		return e, nil
	}
	if descr.IsObject(code) {
		e.objects = true
		return e, nil
	}
	var err error
	e.dtype, _, err = descr.Parse(fullTypeCode(code, state))
	if err == nil && e.dtype.Kind() == dtype.Record {
		err = unpickle.ErrArguments
	}
	return e, err
}

// fullTypeCode adds to a type code the size or time unit that only the state has.
func fullTypeCode(code string, state dtypeState) string {
	const longest = 64
	details, _ := state.details.(nested.Tuple)
	code = code[:min(len(code), longest)]
	switch {
	case strings.HasPrefix(code, "U") && state.size >= 0:
		return fmt.Sprintf("U%d", state.size/4)
	case (strings.HasPrefix(code, "S") || strings.HasPrefix(code, "V")) && state.size >= 0:
		return fmt.Sprintf("%c%d", code[0], state.size)
	case (code == "M8" || code == "m8") && len(details) == 2:
		if tick, _ := details[1].(nested.Tuple); len(tick) >= 2 {
			unit, _ := textOf(tick[0])
			if count, _ := tick[1].(int64); unit != "generic" {
				return fmt.Sprintf("%s[%d%.8s]", code, count, unit)
			}
		}
	}
	return code
}

func (r *reader) subarray(v any, depth int) (*element, error) {
	pair, _ := v.(nested.Tuple)
	if len(pair) != 2 {
		return nil, unpickle.ErrArguments
	}
	base, err := r.element(pair[0], depth+1)
	if err != nil {
		return nil, err
	}
	dims := pair[1]
	if _, bare := dims.(int64); bare {
		dims = nested.Tuple{dims}
	}
	e := *base
	e.shape, err = r.Shape(dims)
	e.shape = append(e.shape, base.shape...)
	return &e, err
}

func (r *reader) record(state dtypeState, depth int) (*element, error) {
	names, _ := nested.Items(state.names)
	described, _ := state.fields.(*nested.Dict)
	if err := r.CountWork(int64(len(names)) * budget.FieldWork); err != nil {
		return nil, err
	}
	e := new(element)
	fields := make([]dtype.Field, len(names))
	orders := make([]dtype.Order, len(names))
	for i, v := range names {
		name, named := v.(string)
		v, _ = described.Get(name)
		parts, _ := v.(nested.Tuple)
		if !named || len(parts) < 2 {
			return nil, unpickle.ErrArguments
		}
		field, err := r.element(parts[0], depth+1)
		if err == nil {
			err = r.CountWork(int64(len(name)))
		}
		offset, hasOffset := parts[1].(int64)
		if err != nil {
			return nil, err
		} else if !hasOffset || offset < 0 || offset > dtype.MaxSize {
			return nil, unpickle.ErrArguments
		}
		fields[i] = dtype.Field{Name: name, Type: field.dtype, Shape: field.shape, Offset: int(offset)}
		orders[i] = field.order
		if len(parts) > 2 {
			fields[i].Title, _ = parts[2].(string)
		}
		e.objects = e.objects || field.objects
		e.foreign = e.foreign || field.foreign
	}
	if e.objects || e.foreign {
		return e, nil
	}
	if state.size < 0 || state.size > dtype.MaxSize {
		return nil, unpickle.ErrArguments
	}
	var err error
	e.order = descr.RecordOrder(orders)
	e.dtype, err = dtype.RecordOf(int(state.size), fields)
	if err == nil && e.order.Fields != nil && overlap(fields) { // swapping one field's bytes would change the other
		return nil, fault.Unsupported("a record has fields that overlap, and some are big-endian")
	}
	return e, fault.AsDamaged(err)
}

// overlap sorts fields, and reports whether two share a byte.
func overlap(fields []dtype.Field) bool {
	slices.SortFunc(fields, func(a, b dtype.Field) int { return cmp.Compare(a.Offset, b.Offset) })
	end := 0
	for _, f := range fields {
		size := f.Count() * f.Type.Size()
		if size > 0 && f.Offset < end {
			return true
		}
		end = max(end, f.Offset+size)
	}
	return false
}
