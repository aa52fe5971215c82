package record

import (
	"cmp"
	"encoding"
	"errors"
	"reflect"
	"slices"
	"time"

	"github.com/tensorio/tensorio/internal/core/budget"
	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/limit"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/engine/mem"
	"github.com/tensorio/tensorio/internal/tree/prepare"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// elements puts a tensor into Go's slices, arrays and scalars.
func (p *tensorPlacer) elements(n *node, s slot) error {
	element, rank := prepare.Element(s.v.Type())
	to, saved, numeric := prepare.DTypeOf(element)
	if !n.IsTensor() && (!numeric || !needsTensor(n, s, element, rank)) {
		return errMismatch
	}
	a, err := p.arrayAt(n)
	if err != nil {
		return err
	}
	read := p.custom.elementReader(a.DType(), element)
	if read == nil && !numeric {
		return errMismatch
	}
	switch a, err = applyLayout(a, s.layout); {
	case err != nil:
		return err
	case read != nil:
		return p.oneByOne(n, s, a, read)
	case a.DType().IsBlock() && to == dtype.Uint8:
		return fault.Type("%s does not go into %v; for its bytes, load a *tensor.Tensor and call Blocks", a.DType(), s.v.Type())
	case looksLikeHalf(a.DType(), to):
		return errMismatch
	case n.IsTensor() && p.exactDTypes && a.DType() != saved:
		return errInexact(a.DType(), saved)
	}
	if a, err = convertForGo(a, to); err != nil {
		return err
	}
	return p.numbers(n, s, a)
}

// convertForGo returns a as numbers in Go's memory, if those are within the limit on expansion.
func convertForGo(a *array.Array, to dtype.Type) (*array.Array, error) {
	a, err := a.ForGo(to)
	if err != nil {
		return nil, err
	}
	return a, a.CheckExpansion()
}

func errInexact(from, to dtype.Type) error {
	return fault.Type("the dtype is %s, but the field's is %s, and record.ExactDTypes forbids converting", from, to)
}

// needsTensor reports whether plain numbers must first become a tensor:
// for a tag, to be flattened, or because they are bytes or a Go slice.
func needsTensor(n *node, s slot, element reflect.Type, rank int) bool {
	if n.Tensors > 0 {
		return false
	}
	if n.Scalar() {
		if _, isBytes := n.Leaf.Value.([]byte); isBytes {
			return rank == 1 && element.Kind() == reflect.Uint8
		}
		_, depth := prepare.Element(reflect.TypeOf(n.Leaf.Value))
		return depth > 0 || s.layout != nil
	}
	return n.IsList() && (s.layout != nil || rank == 1 && len(n.Children) > 0 && n.Children[0].IsList())
}

// numbers plans to read a straight into s, in place if s has the memory for it.
func (p *tensorPlacer) numbers(n *node, s slot, a *array.Array) (err error) {
	f := &fill{site: site{n, s.at}, array: a}
	have := s.v
	if !n.IsTensor() { // a config's list replaces a default of any length
		have = newValue(have.Type())
	}
	if f.shape, f.rows, err = fit(have, a); err != nil {
		return err
	}
	shares := p.share && n.IsTensor() && hasSlice(s.v.Type(), len(f.shape))
	if shares {
		f.view, f.viewErr = p.viewOf(a, s.v.Type())
	}
	if f.rows == nil || shares || !n.IsTensor() { // with Share, the field may hold a view of another tree
		f.rows = nil
		f.made = newValue(s.v.Type())
		p.setLater(s.v, f.made)
	}
	p.fills = append(p.fills, f)
	return nil
}

// fit checks a's shape against v, and returns the length of each level of slices and arrays.
// If v has those lengths already, it also returns v's memory. A flat v takes any shape.
func fit(v reflect.Value, a *array.Array) (shape []int, rows [][]byte, err error) {
	t := v.Type()
	_, rank := prepare.Element(t)
	if err := limit.CheckAddressable(a.Count()); err != nil {
		return nil, nil, err
	}
	shape = a.Shape()
	switch {
	case rank == 0 && a.Count() != 1:
		return nil, nil, fault.Shape("the shape is %v, but %v holds one element", shape, t)
	case rank == 0:
		return nil, nil, nil
	case rank == 1:
		shape = []int{int(a.Count())}
	case rank != len(shape):
		return nil, nil, fault.Shape("the shape is %v, but %v has %d axes", shape, t, rank)
	}
	if t.Kind() == reflect.Slice && rank == 1 && v.Len() == 0 {
		return shape, nil, nil
	}
	have, rows, rectangular := prepare.Rows(v, rank)
	if !rectangular {
		return nil, nil, fault.Shape("the shape is %v, but the field's rows differ in length", a.Shape())
	}
	for axis, length := range have {
		if length != shape[axis] && (length > 0 || t.Kind() == reflect.Array) {
			return nil, nil, wrongShape(a.Shape(), have)
		}
		if length == 0 {
			rows = nil
		}
		t = t.Elem()
	}
	return shape, rows, nil
}

func wrongShape(file, field []int) error {
	if len(file) == 2 && slices.Equal(field, []int{file[1], file[0]}) {
		return fault.Shape("the shape is %v, but the field's is %v; the tag option transpose swaps the axes", file, field)
	}
	return fault.Shape("the shape is %v, but the field's is %v", file, field)
}

// viewOf returns a's own memory for a field of type t to share, or why it cannot.
func (p *tensorPlacer) viewOf(a *array.Array, t reflect.Type) ([]byte, error) {
	if p.closes {
		return nil, errors.New("record.Load closes the file; use registry.Open with codec.Mmap, and record.Decode")
	}
	element, _ := prepare.Element(t)
	data, err := a.Direct()
	switch {
	case err != nil:
		return nil, err
	case len(data) == 0:
		return nil, errors.New("the tensor has no elements")
	case mem.Address(data)%uintptr(element.Align()) != 0:
		return nil, errors.New("the tensor's elements are not aligned")
	}
	return data, nil
}

// wouldWriteToView reports whether filling v from n would change the elements
// of a view. It compares only addresses, since the view's file may be closed.
func wouldWriteToView(n *node, v reflect.Value, custom *customTypes) bool {
	t := v.Type()
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	rank, numeric := numericRank(t)
	if !numeric {
		return false
	}
	if v.Kind() == reflect.Pointer {
		return !hasSlice(t, rank) && mem.IsView(v.Pointer())
	}
	// A list of tensors fills v row by row. Replacing all of v would lose the rows that the list lacks.
	byRows := rank > 1 && hasSlice(t.Elem(), rank-1) && !n.Scalar() && t.PkgPath() == "" && !custom.converts(t)
	return !byRows && holdsView(v, rank)
}

// holdsView reports whether v, which is numbers under rank slices and arrays, has a row that is a view.
func holdsView(v reflect.Value, rank int) bool {
	if rank == 0 {
		return false
	}
	if !hasSlice(v.Type().Elem(), rank-1) {
		return v.Kind() == reflect.Slice && v.Cap() > 0 && mem.IsView(v.Pointer())
	}
	for i := range v.Len() {
		if holdsView(v.Index(i), rank-1) {
			return true
		}
	}
	return false
}

// elementReader reads a tensor whose elements are not plain numbers in Go's memory.
// It returns a function that puts element i into a value.
type elementReader func(*tensor.Tensor) (func(i int, dst reflect.Value) error, error)

func reading[T any](read func(*tensor.Tensor) ([]T, error), put func(T, reflect.Value) error) elementReader {
	return func(t *tensor.Tensor) (func(int, reflect.Value) error, error) {
		values, err := read(t)
		return func(i int, dst reflect.Value) error { return put(values[i], dst) }, err
	}
}

func assign[T any](v T, dst reflect.Value) error {
	dst.Set(reflect.ValueOf(v).Convert(dst.Type()))
	return nil
}

// elementReader returns nil for plain numbers, and for a dtype that cannot go into element.
func (c *customTypes) elementReader(from dtype.Type, element reflect.Type) elementReader {
	kind := from.Kind()
	switch isText := kind == dtype.Text || kind == dtype.Bytes; {
	case isText && hasMethods(element, textUnmarshalerType):
		return reading(tensor.Strings, func(text string, dst reflect.Value) error {
			return typeError(callMethod(dst, encoding.TextUnmarshaler.UnmarshalText, []byte(text)))
		})
	case isText && element.Kind() == reflect.String:
		return reading(tensor.Strings, assign[string])
	case kind == dtype.DateTime && element == timeType:
		return reading(tensor.Times, assign[time.Time])
	case kind == dtype.TimeDelta && element == durationType:
		return reading(tensor.Durations, assign[time.Duration])
	case !c.converts(element):
		return nil
	case from.ReadsAsFloat():
		if read := converting[float64](c, element); read != nil {
			return read
		}
		return converting[float32](c, element)
	case kind == dtype.Signed || kind == dtype.Unsigned:
		return converting[int64](c, element)
	}
	return nil
}

// converting returns the reader for a converter from a single T, or nil.
func converting[T tensor.Element](c *customTypes, element reflect.Type) elementReader {
	found, err := c.converter(reflect.TypeFor[T](), element)
	if err != nil {
		return reading(tensor.Values[T], func(T, reflect.Value) error { return err })
	}
	if found.Fit < customFit {
		return nil
	}
	return reading(tensor.Values[T], func(v T, dst reflect.Value) error { return found.Func(v, dst.Addr().Interface()) })
}

// fitEach checks the shape and the size of a value whose elements are set one at a time.
func fitEach(v reflect.Value, a *array.Array) (shape []int, inPlace bool, err error) {
	shape, rows, err := fit(v, a)
	if err != nil {
		return nil, false, err
	}
	return shape, rows != nil, array.CheckAlloc(allocSize(v.Type(), shape), a)
}

// oneByOne plans to read a into a buffer, and then to set each element of s from that.
func (p *tensorPlacer) oneByOne(n *node, s slot, a *array.Array, read elementReader) error {
	if a.DType().IsBlock() {
		a, _ = a.Convert(dtype.Float32) // blocks always convert
	}
	shape, inPlace, err := fitEach(s.v, a)
	if err != nil {
		return err
	}
	sc := p.meter.scope
	buffer, made := &fill{site: site{n, s.at}, array: a}, newValue(s.v.Type())
	p.fills = append(p.fills, buffer)
	p.afterReads(buffer.site, func() error {
		set, err := read((*tensor.Tensor)(buffer.result(sc)))
		if err == nil {
			allocate(made, shape, reflect.MakeSlice)
		}
		for i := int64(0); i < a.Count() && err == nil; i++ {
			err = cmp.Or(set(int(i), elementAt(made, shape, int(i))), sc.Poll(i))
		}
		return err
	})
	p.atCommit(func() {
		if !inPlace {
			s.v.Set(made)
			return
		}
		for i := range int(a.Count()) {
			elementAt(s.v, shape, i).Set(elementAt(made, shape, i))
		}
	})
	return p.meter.reserve(allocSize(s.v.Type(), shape))
}

// columns returns a dict of the columns of a structured array.
func (p *tensorPlacer) columns(a *array.Array, at site) (*nested.Dict, error) {
	dict := new(nested.Dict)
	for _, f := range a.DType().Fields() {
		column, err := a.Field(f.Name)
		if err := cmp.Or(p.meter.reserve(budget.Tensor), err); err != nil {
			return nil, err
		}
		dict.Set(f.Name, (*tensor.Tensor)(column))
	}
	if stored := a.Storage(); stored != nil && stored.Checksummed() {
		// Reading single columns does not verify the checksum, so read the whole array once.
		p.afterReads(at, func() error { return a.Under(p.meter.scope).Stream(dtype.Native, func([]byte) error { return nil }) })
	}
	put(&p.records, a.Storage(), true)
	return dict, nil
}

// rows prepares to fill the structs in s from a structured array. It returns the array flattened,
// and spread, which takes one column for each field and plans to copy them into the structs.
func (p *tensorPlacer) rows(a *array.Array, s slot) (flat *array.Array, spread func(columns []reflect.Value), err error) {
	shape, inPlace, err := fitEach(s.v, a)
	if err != nil {
		return nil, nil, err
	}
	row, _ := prepare.Element(s.v.Type())
	info, _ := structs.Of(row)
	flat, err = a.Reshape([]int{int(a.Count())})
	return flat, func(columns []reflect.Value) {
		p.atCommit(func() {
			if !inPlace {
				s.v.SetZero()
				allocate(s.v, shape, reflect.MakeSlice)
			}
			for i := range int(a.Count()) {
				row := elementAt(s.v, shape, i)
				for field, column := range columns {
					if column.IsValid() {
						row.FieldByIndex(info.Fields[field].Index).Set(column.Index(i))
					}
				}
			}
		})
	}, err
}
