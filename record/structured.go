package record

import (
	"cmp"
	"reflect"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/saturate"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/engine/storage"
	"github.com/tensorio/tensorio/internal/tree/bridge"
	"github.com/tensorio/tensorio/internal/tree/prepare"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/record/internal/fields"
)

// decodeStructured reports whether n is one of NumPy's structured arrays, and s
// is slices of structs, or a struct or a map of columns.
func (p *planner) decodeStructured(n *node, s slot) bool {
	a, ok := tensorAt(n)
	if !ok || len(n.Children) > 0 || a.DType().Kind() != dtype.Record {
		return false
	}
	element, rank := prepare.Element(s.v.Type())
	if !isRow(element) && (rank > 0 || element.Kind() != reflect.Map) {
		return false
	}
	if rank == 0 && isWrapper(element) {
		return false // decodeStruct goes on to what it embeds
	}
	p.decodeOrDefault(n, s, func() {
		a, err := applyLayout(a, s.layout)
		inner := s
		inner.layout = nil
		switch {
		case err != nil:
		case rank == 0:
			err = p.withColumns(n, s, a, func(columns *node) { p.decode(columns, inner) })
		default:
			err = p.decodeRows(n, inner, a)
		}
		if err != nil {
			p.reject(n, s, err)
		}
	})
	return true
}

// isRow reports whether t is a struct that is filled field by field, and has no indexes for keys.
func isRow(t reflect.Type) bool {
	if t.Kind() != reflect.Struct || structs.Opaque(t) {
		return false
	}
	info, err := structs.Of(t)
	return err == nil && needsNamedKeys(info)
}

// withColumns calls decode with a dict of a's columns, and notes those that it did not use.
func (p *planner) withColumns(n *node, s slot, a *array.Array, decode func(columns *node)) error {
	dict := new(nested.Dict)
	for _, f := range a.DType().Fields() {
		if !p.reserve(columnBytes) {
			return p.stop
		}
		column, err := a.Field(f.Name)
		if err != nil {
			return err
		}
		dict.Set(f.Name, bridge.Tensor(column))
	}
	columns := p.standIn(n, s, dict)
	if columns == nil {
		return nil
	}
	if stored := a.Storage(); stored != nil && stored.Checksummed() {
		// A column is only part of what the checksum covers.
		p.late = append(p.late, lateCall{n, s.at, func() error { return a.Under(p.scope).Stream(dtype.Native, func([]byte) error { return nil }) }})
	}
	put(&p.records, a.Storage(), true)
	before := len(p.taken)
	decode(columns)
	used := map[*node]bool{}
	for _, u := range p.taken[before:] {
		used[u.leaf.Node] = true
	}
	for leaf := range columns.All() {
		if !used[leaf.Node] && leaf.Index >= 0 && p.stop == nil {
			p.addProblem(&p.notes, unused(leaf))
		}
	}
	return nil
}

// bufferRecords reads into memory the records of which many columns are wanted, since
// each column takes a pass over all of them. The fills need reserved bytes besides.
func (p *planner) bufferRecords(reserved int64) error {
	const maxPasses = 32
	columns := map[*storage.Storage][]*fill{}
	for _, f := range p.fills {
		if s := f.array.Storage(); s != nil && p.records[s] && !s.IsMemory() {
			columns[s] = append(columns[s], f)
		}
	}
	for s, fills := range columns {
		spanned := int64(0)
		for _, f := range fills {
			from, to := f.array.Span()
			spanned = saturate.Add(spanned, to-from)
		}
		whole, err := array.BytesOf(s)
		if err != nil || spanned/maxPasses <= s.Size() || cmp.Or(array.CheckAlloc(reserved, whole), p.scope.CheckAlloc(reserved+s.Size())) != nil {
			continue // the passes are few, or the limits leave no room for a copy
		}
		data, err := whole.Under(p.scope).Bytes(dtype.Native)
		if err != nil {
			return err
		}
		reserved += s.Size()
		buffer := storage.InMemory(data, s.Scope())
		for _, f := range fills {
			f.array = f.array.Over(buffer)
		}
	}
	return nil
}

// decodeRows reads each column into a slice, and at commit deals those out to the structs.
func (p *planner) decodeRows(n *node, s slot, a *array.Array) error {
	shape, inPlace, err := fit(s.v, a)
	if err == nil {
		err = array.CheckAlloc(allocSize(s.v.Type(), shape), a)
	}
	if err == nil {
		a, err = a.Reshape([]int{int(a.Count())})
	}
	if err != nil {
		return err
	}
	element, _ := prepare.Element(s.v.Type())
	info, _ := structs.Of(element)
	values := make([]reflect.Value, len(info.Fields))
	err = p.withColumns(n, s, a, func(columns *node) {
		for i := range info.Fields {
			values[i] = p.decodeColumn(columns, s, info, &info.Fields[i])
		}
	})
	p.sets = append(p.sets, func() {
		if !inPlace {
			s.v.SetZero()
			allocate(s.v, shape, false)
		}
		_ = eachElement(s.v, len(shape), new(int), func(row int, dst reflect.Value) error {
			for i, column := range values {
				if column.IsValid() {
					dst.FieldByIndex(info.Fields[i].Index).Set(column.Index(row))
				}
			}
			return nil
		})
	})
	return err
}

// decodeColumn returns the slice that will have f's value for each row, or no value if there is none.
func (p *planner) decodeColumn(columns *node, rows slot, info *fields.Struct, f *fields.Field) reflect.Value {
	s := slot{v: reflect.New(reflect.SliceOf(f.Type)).Elem(), at: &place{parent: rows.at, name: f.GoName}, optional: f.Optional, fresh: true}
	found := p.findBelow(columns, columns, f.Path, func(key string) bool { return key != f.Saved && info.Claimed[key] })
	if len(found) == 0 && f.Fallback != nil {
		found = p.find(columns, f.Fallback)
	}
	if len(found) == 0 {
		p.missing(p.extend(missingKey{under: columns}, f.Saved), s)
		return reflect.Value{}
	}
	row, _ := prepare.Element(rows.v.Type())
	_, behindPointer := reflect.Zero(row).FieldByIndexErr(f.Index)
	_, rank := prepare.Element(f.Type)
	switch a, ok := tensorAt(found[0]); {
	case len(found) > 1:
		p.ambiguous(found, s)
	case !ok, behindPointer != nil, f.Layout != nil:
		p.reject(found[0], s, fault.Type("the field of a row must take one column, with no embedded pointer and no shape or axes in its tag"))
	case rank == 0 && a.Count() != int64(a.Shape()[0]):
		p.reject(found[0], s, fault.Shape("each row has the shape %v here, but %v holds one element", a.Shape()[1:], f.Type))
	default:
		p.decode(found[0], s)
	}
	return s.v
}
