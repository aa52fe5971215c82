package record

import (
	"math"
	"math/big"
	"reflect"
	"strings"
	"time"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/engine/mem"
	"github.com/tensorio/tensorio/internal/tree/prepare"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

var bigIntType = reflect.TypeFor[big.Int]()

func (p *planner) decodeScalar(n *node, s slot) {
	if !n.Scalar() {
		p.mismatch(n, s)
		return
	}
	if !p.reserveCopy(copyBytes(n.Leaf.Value)) {
		return
	}
	v := reflect.New(s.v.Type()).Elem()
	switch ok, err := setScalar(v, n.Leaf.Value); {
	case !ok:
		p.mismatch(n, s)
	case err != nil:
		p.reject(n, s, err)
	default:
		p.markUsed(n, s)
		p.set(s, v)
	}
}

// setScalar reports false if dst is not for that kind of value, and an error
// if it is but cannot hold this one.
func setScalar(dst reflect.Value, value any) (ok bool, err error) {
	switch v := value.(type) {
	case nil:
		return false, nil
	case bool:
		if dst.Kind() != reflect.Bool {
			return false, nil
		}
		dst.SetBool(v)
		return true, nil
	case string:
		return setText(dst, v)
	case []byte:
		return setText(dst, string(v))
	case int64:
		if dst.CanInt() && !dst.OverflowInt(v) {
			dst.SetInt(v)
			return true, nil
		}
	case float64:
		if dst.CanFloat() && !dst.OverflowFloat(v) {
			dst.SetFloat(v)
			return true, nil
		}
	case *big.Int, complex128:
	default: // in a tree that Go code made
		source := reflect.ValueOf(value)
		if scalar, ok := prepare.Scalar(source); ok {
			return setScalar(dst, scalar)
		} else if source.Type().AssignableTo(dst.Type()) {
			dst.Set(source)
			return true, nil
		}
		return false, nil
	}
	return setNumber(dst, value)
}

func setText(dst reflect.Value, text string) (ok bool, err error) {
	switch {
	case dst.Type() == durationType:
		span, err := time.ParseDuration(text)
		if err != nil {
			return true, fault.Type("%s is not a time span such as \"30s\" or \"1h30m\"", fault.Quote(text))
		}
		dst.SetInt(int64(span))
	case dst.Type() == reflect.TypeFor[tensor.DType]():
		dst.SetString(strings.TrimPrefix(text, "torch."))
	case dst.Kind() == reflect.String:
		dst.SetString(text)
	default:
		return false, nil
	}
	return true, nil
}

// setNumber converts as a tensor's element would be.
func setNumber(dst reflect.Value, number any) (ok bool, err error) {
	if dst.Type() == bigIntType {
		if i, isInt := number.(int64); isInt {
			number = big.NewInt(i)
		}
		if i, ok := number.(*big.Int); ok && i != nil {
			dst.Addr().Interface().(*big.Int).Set(i)
			return true, nil
		}
	}
	to, _, ok := prepare.DTypeOf(dst.Type())
	if !ok || to == dtype.Bool {
		return false, nil
	}
	a, ok := numberAsArray(number, to)
	if ok && looksLikeHalf(a.DType(), to) {
		return false, nil
	}
	var data []byte
	if ok {
		a, err = a.Convert(to)
		if err == nil {
			data, err = a.Bytes(dtype.Native)
		}
	}
	if !ok || err != nil {
		return true, fault.Type("%s does not fit %v", nested.Describe(number), dst.Type())
	}
	copy(memoryOf(dst), data)
	return true, nil
}

// numberAsArray reports false for an integer that is too large for any dtype like to.
func numberAsArray(number any, to dtype.Type) (*array.Array, bool) {
	if i, ok := number.(*big.Int); ok {
		switch {
		case i == nil:
			return nil, false
		case i.IsInt64():
			number = i.Int64()
		case i.IsUint64():
			number = i.Uint64()
		case to.Kind() != dtype.Float && to.Kind() != dtype.Complex:
			return nil, false
		default:
			f, _ := i.Float64()
			if to.Part() == dtype.Float32 { // rounded once
				single, _ := new(big.Float).SetInt(i).Float32()
				f = float64(single)
			}
			number = f
			if math.IsInf(f, 0) {
				return nil, false
			}
		}
	}
	a, ok, err := prepare.ArrayOf(reflect.ValueOf(number))
	return a, ok && err == nil
}

// looksLikeHalf reports whether floats would go, by value, into what is
// probably meant to hold their bits.
func looksLikeHalf(from, to dtype.Type) bool {
	return (from.ReadsAsFloat() || from.Kind() == dtype.Complex) && (to == dtype.Uint8 || to == dtype.Uint16)
}

// memoryOf returns the bytes of an addressable value that holds no pointer.
func memoryOf(v reflect.Value) []byte { return mem.At(v.Addr().UnsafePointer(), int(v.Type().Size())) }
