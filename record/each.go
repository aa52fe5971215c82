package record

import (
	"encoding"
	"reflect"
	"time"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/tree/bridge"
	"github.com/tensorio/tensorio/tensor"
)

var (
	timeType     = reflect.TypeFor[time.Time]()
	durationType = reflect.TypeFor[time.Duration]()
)

// elementReader gives the elements of a tensor that are not numbers in memory.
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

// elementReader returns nil for numbers that are read as they are, and for what has no way in.
func (p *planner) elementReader(from dtype.Type, element reflect.Type) elementReader {
	switch kind := from.Kind(); {
	case (kind == dtype.Text || kind == dtype.Bytes) && reflect.PointerTo(element).Implements(textUnmarshalerType):
		return reading(tensor.Strings, func(text string, dst reflect.Value) error {
			if self, ok := hook[encoding.TextUnmarshaler](dst); ok {
				return typeError(self.UnmarshalText([]byte(text)))
			}
			return errNilEmbedded(element)
		})
	case (kind == dtype.Text || kind == dtype.Bytes) && element.Kind() == reflect.String:
		return reading(tensor.Strings, assign[string])
	case kind == dtype.DateTime && element == timeType:
		return reading(tensor.Times, assign[time.Time])
	case kind == dtype.TimeDelta && element == durationType:
		return reading(tensor.Durations, assign[time.Duration])
	case p.bestFit(element) < customFit:
		return nil
	case from.ReadsAsFloat():
		if each := converting[float64](p, element); each != nil {
			return each
		}
		return converting[float32](p, element)
	case kind == dtype.Signed || kind == dtype.Unsigned:
		return converting[int64](p, element)
	}
	return nil
}

// converting returns the reader for a converter from a single T, or nil.
func converting[T tensor.Element](p *planner, element reflect.Type) elementReader {
	m, err := p.converters.Find(reflect.TypeFor[T](), fitFor(element))
	if err == nil && m.Fit < customFit {
		return nil
	}
	return reading(tensor.Values[T], func(v T, dst reflect.Value) error {
		if err != nil {
			return err
		}
		return m.Func(v, dst.Addr().Interface())
	})
}

// planEach is planFill for elements that are set one at a time.
func (p *planner) planEach(n *node, s slot, a *array.Array, each elementReader) error {
	if a.DType().IsBlock() {
		a, _ = a.Convert(dtype.Float32) // blocks always convert
	}
	shape, inPlace, err := fit(s.v, a)
	if err != nil {
		return err
	}
	if err := array.CheckAlloc(allocSize(s.v.Type(), shape), a); err != nil {
		return err
	}
	if !p.reserve(allocSize(s.v.Type(), shape)) {
		return p.stop
	}
	raw, made := &fill{array: a, node: n, at: s.at}, reflect.New(s.v.Type()).Elem()
	p.fills = append(p.fills, raw)
	p.late = append(p.late, lateCall{n, s.at, func() error {
		put, err := each(bridge.Tensor(raw.result(p.scope)))
		if err != nil {
			return err
		}
		allocate(made, shape, false)
		return eachElement(made, len(shape), new(int), func(i int, dst reflect.Value) error {
			if err := p.scope.Poll(int64(i)); err != nil {
				return err
			}
			return put(i, dst)
		})
	}})
	if inPlace {
		p.sets = append(p.sets, func() { copyInto(s.v, made, len(shape)) })
	} else {
		p.setLater(s.v, made)
	}
	return nil
}

func eachElement(v reflect.Value, rank int, next *int, put func(int, reflect.Value) error) (err error) {
	if rank == 0 {
		*next++
		return put(*next-1, v)
	}
	for i := 0; i < v.Len() && err == nil; i++ {
		err = eachElement(v.Index(i), rank-1, next, put)
	}
	return err
}

func copyInto(dst, src reflect.Value, rank int) {
	if rank == 0 {
		dst.Set(src)
		return
	}
	for i := range dst.Len() {
		copyInto(dst.Index(i), src.Index(i), rank-1)
	}
}
