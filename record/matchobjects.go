package record

import (
	"reflect"
	"slices"

	"github.com/tensorio/tensorio/internal/core/budget"
	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/saturate"
	"github.com/tensorio/tensorio/internal/python/everyday"
	"github.com/tensorio/tensorio/internal/tree/prepare"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/record/internal/keyspace"
	"github.com/tensorio/tensorio/tensor"
)

// objectMatcher matches the values that stand for another value: a Python object for a string, a number
// or a tuple, a sparse matrix for a tensor, a text tensor for lists, a structured array for its columns.
type objectMatcher struct {
	*matcher
	arrays map[arrayID]*tensor.Tensor
}

// standIn returns a node that has n's key but holds value, and marks n as used.
func (m *objectMatcher) standIn(n *node, s slot, value any) (*node, error) {
	in, cost, err := keyspace.StandIn(n, value, m.meter.scope)
	m.meter.workLeft -= cost
	if err != nil {
		m.meter.workLeft = -1 // stop the load, or each use of a shared value would repeat the work
	}
	return in, m.uses.each(n, s, err)
}

// matchAs matches s with value in place of what n holds.
func (m *objectMatcher) matchAs(n *node, s slot, value any) error {
	in, err := m.standIn(n, s, value)
	if err == nil {
		m.match(in, s)
	}
	return err
}

// matchObject fills s from the simpler value that a Python object stands for.
func (m *objectMatcher) matchObject(n *node, s slot) error {
	t := s.v.Type()
	if t.Kind() == reflect.Interface || t.Kind() == reflect.Pointer && t != tensorType || isTreeType(t) {
		return errMismatch
	}
	if mayBeSparse(n) && m.custom.takesTensor(t) {
		tree, _ := n.Value()
		sparse, err := everyday.Sparse(tree, m.meter.scope)
		if err != nil {
			return err
		}
		if sparse != nil {
			return m.matchAs(n, s, sparse)
		}
	}
	o := objectAt(n)
	if o == nil {
		return errMismatch
	}
	if err := m.uses.each(n, s, m.place.user.date(o, s)); !isMismatch(err) {
		return err
	}
	switch rule := m.objectRule(o, n, s); {
	case rule == nil:
		return errMismatch
	case n.Tensors > 0 || isOpaqueObject(n):
		return m.attemptOrDefault(n, s, rule)
	case len(m.attempt(n, s, rule)) > 0:
		return errMismatch // the object's attributes may fit instead
	}
	return nil
}

// objectRule returns the rule that fills s from o's simpler value, or nil if none suits s.
func (m *objectMatcher) objectRule(o *nested.Object, n *node, s slot) func(*node, slot) error {
	t := s.v.Type()
	if items, isTuple := everyday.Tuple(o); isTuple {
		switch {
		case isRow(t):
			return func(n *node, s slot) error { return m.matchByPosition(n, s, items) }
		case n.Child("0") != nil:
			return nil // the items have keys of their own
		case isListType(t):
			return func(n *node, s slot) error { return m.matchAs(n, s, items) }
		}
	}
	value, ok := everyday.Value(o)
	if f, isDecimal := everyday.Float(o); isDecimal && s.v.CanFloat() {
		value = f
	}
	if _, isText := value.(string); !ok || isText && !takesText(t) {
		return nil
	}
	value = m.dedupe(o, value)
	return func(n *node, s slot) (err error) {
		if !isListType(t) {
			return m.matchAs(n, s, value)
		}
		m.place.replace(s, func(made slot) { err = m.matchAs(n, made, value) })
		return err
	}
}

// matchByPosition fills a struct from a namedtuple, whose names are not in the file.
func (m *objectMatcher) matchByPosition(n *node, s slot, items nested.Tuple) (err error) {
	if info, _ := structs.Of(s.v.Type()); len(info.Fields) != len(items) {
		return fault.Shape("%s has %d items, which go by position, but %v has %d fields", describe(n), len(items), s.v.Type(), len(info.Fields))
	}
	err = checkNoLayout(s.layout, n.Tensors > 0)
	if err == nil && n.Child("0") == nil {
		n, err = m.standIn(n, s, items)
	}
	if err != nil {
		return err
	}
	return m.structs.matchFields(missingKey{under: m.meter.unpacked(n)}, s, true)
}

// objectAt returns the object at n, or nil.
func objectAt(n *node) *nested.Object {
	if !n.Intact() && (n.Leaf == nil || len(n.Children) > 0) {
		return nil
	}
	v, _ := n.Value()
	o, _ := v.(*nested.Object)
	return o
}

// isOpaqueObject reports whether n is an object, such as range(3), that holds data but
// has no keys. Loading it as an empty container would lose that data.
func isOpaqueObject(n *node) bool {
	o := objectAt(n)
	if o == nil || n.Leaf == nil || len(n.Children) > 0 {
		return false
	}
	_, hasAttributes := o.State.(*nested.Dict)
	return len(o.Args) > 0 || o.Keywords.Len() > 0 || o.Construction == nested.Named || o.State != nil && !hasAttributes
}

// isText reports whether o stands for text, although it may have attributes, as a UUID does.
func isText(o *nested.Object) bool {
	value, ok := everyday.Value(o)
	_, isString := value.(string)
	return ok && isString
}

// mayBeSparse reports whether n has the keys of one of SciPy's sparse matrices.
func mayBeSparse(n *node) bool {
	return n.Child("_shape") != nil || n.Tensors > 1 && n.Child("data") != nil && n.Child("shape") != nil
}

// arrayID identifies the bytes and the format of an array.array.
type arrayID struct {
	first  *byte
	size   int
	format any
}

// dedupe returns the same tensor for array.array objects that share their bytes.
// Otherwise the limit on expansion would count those bytes as stored once for each object.
func (m *objectMatcher) dedupe(o *nested.Object, value any) any {
	t, ok := value.(*tensor.Tensor)
	if !ok || t.Len() == 0 {
		return value
	}
	data, _ := o.Args[len(o.Args)-1].([]byte)
	id := arrayID{&data[0], len(data), o.Args[len(o.Args)-2]}
	if m.arrays[id] == nil {
		put(&m.arrays, id, t)
	}
	return m.arrays[id]
}

// takesTextAsLists reports whether n is a text tensor with axes, and t is lists.
// Some formats save lists of strings as one tensor, which must load wherever the lists would.
func takesTextAsLists(n *node, t reflect.Type) bool {
	a := n.Array()
	return a != nil && isListType(t) && a.DType().Kind() == dtype.Text && len(a.Shape()) > 0 && !slices.Contains(a.Shape()[1:], 0)
}

func (m *objectMatcher) matchTextAsLists(n *node, s slot) error {
	a := n.Array()
	if err := m.meter.reserveCopy(saturate.Mul(a.Count(), budget.Item*int64(len(a.Shape())))); err != nil {
		return err
	}
	texts, err := tensor.Strings((*tensor.Tensor)(a.Under(m.meter.scope)))
	if err != nil {
		return err
	}
	return m.matchAs(n, s, listsOf(texts, a.Shape()))
}

func listsOf(texts []string, shape []int) any {
	if len(shape) == 0 {
		return texts[0]
	}
	items := make([]any, shape[0])
	for i := range items {
		count := len(texts) / len(items)
		items[i] = listsOf(texts[i*count:][:count], shape[1:])
	}
	return nested.NewList(items...)
}

// takesColumns reports whether n is one of NumPy's structured arrays, and t
// is slices of structs, or a struct or a map of columns.
func takesColumns(n *node, t reflect.Type) bool {
	if a := n.Array(); a == nil || len(n.Children) > 0 || a.DType().Kind() != dtype.Record {
		return false
	}
	element, rank := prepare.Element(t)
	return isRow(element) && !isWrapper(t) || rank == 0 && t.Kind() == reflect.Map
}

// matchStructured matches s with a dict of the array's columns, and notes those that no field takes.
func (m *objectMatcher) matchStructured(n *node, s slot) error {
	a, err := applyLayout(n.Array(), s.layout)
	if err != nil {
		return err
	}
	s.layout = nil
	match := func(columns *node) { m.match(columns, s) }
	if isListType(s.v.Type()) {
		var spread func([]reflect.Value)
		if a, spread, err = m.place.tensors.rows(a, s); err != nil {
			return err
		}
		match = func(columns *node) { spread(m.matchColumns(columns, s)) }
	}
	dict, err := m.place.tensors.columns(a, site{n, s.at})
	if err != nil {
		return err
	}
	columns, err := m.standIn(n, s, dict)
	if err != nil {
		return err
	}
	_, uses, _ := m.trial(func() { match(columns) })
	m.problems.noteUnusedColumns(columns, uses)
	return nil
}

// matchColumns returns, for each field of the structs in rows, the slice that will hold its column, if it has one.
func (m *objectMatcher) matchColumns(columns *node, rows slot) []reflect.Value {
	row, _ := prepare.Element(rows.v.Type())
	info, _ := structs.Of(row)
	values := make([]reflect.Value, len(info.Fields))
	for i, f := range info.Fields {
		s := slot{v: newValue(reflect.SliceOf(f.Type)), at: &fieldPath{parent: rows.at, name: f.GoName}, optional: f.Optional, fresh: true}
		found := m.find.field(columns, info, &f)
		if len(found) == 0 && f.Fallback != nil {
			found = m.find.path(columns, f.Fallback...)
		}
		if len(found) == 0 {
			m.structs.missingField(m.find.extend(missingKey{under: columns}, f.Saved), s)
			continue
		}
		if isTable(columns) && found[0].IsTensor() && isNullable(f.Type) {
			s.v = newValue(reflect.SliceOf(f.Type.Elem()))
		}
		values[i] = s.v
		_, behindPointer := reflect.Zero(row).FieldByIndexErr(f.Index)
		switch a := found[0].Array(); {
		case len(found) > 1:
			m.structs.ambiguous(found, s)
		case a == nil && !isTable(columns), behindPointer != nil, f.Layout != nil:
			m.settle(found[0], s, fault.Type("a field of a row must match a single column; it cannot be behind an embedded pointer, or have a shape or axes in its tag"))
		case a != nil && !isListType(f.Type) && len(a.Shape()) > 0 && a.Count() != int64(a.Shape()[0]):
			m.settle(found[0], s, fault.Shape("each row has the shape %v here, but %v holds one element", a.Shape()[1:], f.Type))
		default:
			m.match(found[0], s)
		}
	}
	return values
}
