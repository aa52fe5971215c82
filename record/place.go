package record

import (
	"math"
	"math/big"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/tree/prepare"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// placer is the second part of a load. Given a value and the field that it matched, it checks
// that the value fits, and adds to the plan the steps that put it there. It reads no tensor
// and changes no field. Its rules return errMismatch for a value that they do not apply to.
//
// The placer itself handles pointers, containers and scalars.
type placer struct {
	*plan
	meter   *meter
	tensors *tensorPlacer
	user    *userPlacer
}

func newPlacer(s *settings, meter *meter, closes bool) *placer {
	steps := new(plan)
	tensors := &tensorPlacer{steps, meter, &s.custom, s.castFloats, s.exactDTypes, s.share, closes}
	return &placer{steps, meter, tensors, &userPlacer{steps, meter, &s.custom, tensors}}
}

// deref returns the slot that s points to, which is new if s is nil.
func (p *placer) deref(s slot) slot {
	if !s.v.IsNil() {
		if s.hops == 0 {
			p.claim(s.v, s.at)
		}
		return s.inside(s.v.Elem(), false)
	}
	_ = p.meter.reserve(int64(s.v.Type().Elem().Size()))
	made := reflect.New(s.v.Type().Elem())
	p.set(s, made)
	return s.inside(made.Elem(), true)
}

// replace calls fill with a new value, which then replaces what s holds.
func (p *placer) replace(s slot, fill func(made slot)) {
	made := s.inside(newValue(s.v.Type()), true)
	fill(made)
	p.setLater(s.v, made.v)
}

// makeMap returns the map in s, which is new if s is nil.
func (p *placer) makeMap(s slot) reflect.Value {
	if !s.v.IsNil() {
		p.claim(s.v, s.at)
		return s.v
	}
	made := reflect.MakeMap(s.v.Type())
	p.set(s, made)
	return made
}

// makeList returns s if it is an array, and otherwise a new slice that replaces it.
func (p *placer) makeList(s slot, length int) (slot, error) {
	if s.v.Kind() == reflect.Array {
		return s, nil
	}
	if err := p.meter.reserve(int64(length) * int64(s.v.Type().Elem().Size())); err != nil {
		return s, err
	}
	made := reflect.MakeSlice(s.v.Type(), length, length)
	p.set(s, made)
	return s.inside(made, true), nil
}

// embedding is the struct that an embedded pointer points to, or will after the commit.
type embedding struct {
	index []int
	slot  slot
}

// field returns the field of s at index. If wanted is set, it allocates the nil embedded pointers
// on the way. If such a pointer stays nil, it returns a scratch value and reports false.
func (p *placer) field(s slot, index []int, wanted bool, made *[]embedding) (v reflect.Value, fresh, ok bool) {
	for i, field := range index {
		s.v = s.v.Field(field)
		if i == len(index)-1 || s.v.Kind() != reflect.Pointer {
			continue
		}
		known := slices.IndexFunc(*made, func(e embedding) bool { return slices.Equal(e.index, index[:i+1]) })
		switch {
		case known >= 0:
			s = (*made)[known].slot
		case wanted && (!s.v.IsNil() || s.v.CanSet()):
			s = p.deref(slot{v: s.v, at: s.at, fresh: s.fresh})
			*made = append(*made, embedding{index[:i+1], s})
		case !s.v.IsNil():
			s = s.inside(s.v.Elem(), false)
		default:
			return newValue(s.v.Type().Elem().FieldByIndex(index[i+1:]).Type), true, false
		}
	}
	return s.v, s.fresh, true
}

// none puts None into s. An optional field keeps its value.
func (p *placer) none(n *node, s slot, allowMissing bool) error {
	t := s.v.Type()
	switch {
	case s.optional:
		return nil
	case isNillable(t):
		p.set(s, reflect.Zero(t))
		return nil
	}
	if err := p.user.fill(n, s); !isMismatch(err) {
		return err
	}
	if allowMissing {
		return nil
	}
	return fault.Type("%s does not go into %v; use a pointer, or tag the field optional", nested.Repr(n.Leaf.Value), t)
}

// tree assigns the tree's own value. Only CastFloats makes it copy the containers.
func (p *placer) tree(n *node, s slot) error {
	tree, err := n.Value()
	if _, isTensor := tree.(*tensor.Tensor); err == nil && p.tensors.castFloats != "" && n.Tensors > 0 && !isTensor {
		tree, err = p.tensors.castTree(tree, site{n, s.at})
	}
	v := reflect.ValueOf(tree)
	if v.Kind() == reflect.Pointer && v.Type().Elem() == s.v.Type() {
		v = v.Elem()
	}
	switch {
	case err != nil:
		return err
	case !v.IsValid() || !v.Type().AssignableTo(s.v.Type()):
		return errMismatch
	case v.Type() == tensorType:
		return p.tensors.tensor(n, s)
	}
	p.kept = append(p.kept, tree)
	p.set(s, v)
	return checkNoLayout(s.layout, n.Tensors > 0)
}

func (p *placer) scalar(n *node, s slot) error {
	if !n.Scalar() {
		return errMismatch
	}
	if err := p.meter.reserveCopy(copyBytes(n.Leaf.Value)); err != nil {
		return err
	}
	v := newValue(s.v.Type())
	err := setScalar(v, n.Leaf.Value)
	if err == nil {
		p.set(s, v)
	}
	return err
}

// setScalar returns errMismatch if dst is not for that kind of value, and
// another error if it is but cannot hold this one.
func setScalar(dst reflect.Value, value any) error {
	switch v := value.(type) {
	case nil:
		return errMismatch
	case bool:
		if dst.Kind() != reflect.Bool {
			return errMismatch
		}
		dst.SetBool(v)
		return nil
	case string:
		return setText(dst, v)
	case []byte:
		return setText(dst, string(v))
	case int64:
		if dst.CanInt() && !dst.OverflowInt(v) {
			dst.SetInt(v)
			return nil
		}
	case float64:
		if dst.CanFloat() && !dst.OverflowFloat(v) {
			dst.SetFloat(v)
			return nil
		}
	case *big.Int, complex128:
	default: // in a tree that Go code made
		given := reflect.ValueOf(value)
		if scalar, ok := prepare.Scalar(given); ok {
			return setScalar(dst, scalar)
		}
		if !given.Type().AssignableTo(dst.Type()) {
			return errMismatch
		}
		dst.Set(given)
		return nil
	}
	return setNumber(dst, value)
}

func setText(dst reflect.Value, text string) error {
	switch {
	case dst.Type() == durationType:
		span, err := time.ParseDuration(text)
		if err != nil {
			return fault.Type("%s is not a time span such as \"30s\" or \"1h30m\"", fault.Quote(text))
		}
		dst.SetInt(int64(span))
	case dst.Type() == reflect.TypeFor[tensor.DType]():
		dst.SetString(strings.TrimPrefix(text, "torch."))
	case dst.Kind() == reflect.String:
		dst.SetString(text)
	default:
		return errMismatch
	}
	return nil
}

// setNumber converts a number by the rules for a tensor's elements.
func setNumber(dst reflect.Value, number any) error {
	if dst.Type() == bigIntType {
		if i, isInt := number.(int64); isInt {
			number = big.NewInt(i)
		}
		if i, ok := number.(*big.Int); ok && i != nil {
			dst.Addr().Interface().(*big.Int).Set(i)
			return nil
		}
	}
	to, _, numeric := prepare.DTypeOf(dst.Type())
	a := numberAsArray(number, to)
	if !numeric || to == dtype.Bool || a != nil && looksLikeHalf(a.DType(), to) {
		return errMismatch
	}
	if a != nil {
		if converted, err := a.Convert(to); err == nil {
			if data, err := converted.Bytes(dtype.Native); err == nil {
				copy(memoryOf(dst), data)
				return nil
			}
		}
	}
	return fault.Type("%s does not fit %v", nested.Describe(number), dst.Type())
}

// numberAsArray returns number as a 0-d array. It returns nil for an integer that is too large to convert to the dtype to.
func numberAsArray(number any, to dtype.Type) *array.Array {
	if i, ok := number.(*big.Int); ok {
		switch {
		case i == nil:
			return nil
		case i.IsInt64():
			number = i.Int64()
		case i.IsUint64():
			number = i.Uint64()
		case to.Kind() != dtype.Float && to.Kind() != dtype.Complex:
			return nil
		default:
			f, _ := i.Float64()
			if to.Part() == dtype.Float32 { // round once, not through float64
				single, _ := new(big.Float).SetInt(i).Float32()
				f = float64(single)
			}
			if math.IsInf(f, 0) {
				return nil
			}
			number = f
		}
	}
	a, _, _ := prepare.ArrayOf(reflect.ValueOf(number)) // one number is always an array
	return a
}

// looksLikeHalf reports whether floats would be converted to an integer type that is probably meant to hold their bits.
func looksLikeHalf(from, to dtype.Type) bool {
	return (from.ReadsAsFloat() || from.Kind() == dtype.Complex) && (to == dtype.Uint8 || to == dtype.Uint16)
}
