package kernel

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/engine/simd"
)

// Convert converts all of src into dst, which does not overlap it. It returns
// -1, or the index of the first element that the new type cannot take; dst is
// then right only before that element.
//
// To a float, a value is rounded once, to nearest even. It is bad if it is finite
// and overflows, or is an infinity or a NaN that the type lacks; e8m0fnu also
// lacks zero and negatives. To an integer or a bool, a value is exact or bad. A
// complex value becomes real only if its imaginary part is zero.
type Convert func(dst, src []byte) (bad int)

// numbers lists the types that convert, the common ones first.
var numbers = [...]dtype.Type{
	dtype.Float32, dtype.BFloat16, dtype.Float16, dtype.Float64,
	dtype.Int64, dtype.Int32, dtype.Int16, dtype.Int8,
	dtype.Uint8, dtype.Uint16, dtype.Uint32, dtype.Uint64, dtype.Bool,
	dtype.Complex64, dtype.Complex128, dtype.Complex32,
	dtype.Float8E4M3FN, dtype.Float8E5M2, dtype.Float8E4M3FNUZ, dtype.Float8E5M2FNUZ,
	dtype.Float8E8M0FNU, dtype.Float4E2M1FN, dtype.FloatX87, dtype.Binary128,
}

var converters [len(numbers)][len(numbers)]atomic.Pointer[Convert]

// Converter returns the conversion between two types. It returns nil if either
// is not a number, or if to is FloatX87 or Binary128, which are only sources.
func Converter(from, to dtype.Type) Convert {
	i, j := slices.Index(numbers[:], from), slices.Index(numbers[:], to)
	if i < 0 || j < 0 || isLong(to) {
		return nil
	}
	if known := converters[i][j].Load(); known != nil {
		return *known
	}
	convert := route(from, to)
	converters[i][j].Store(&convert)
	return convert
}

// route composes a conversion. Every step but the last is exact or rounds to
// odd, which is what lets the last one round as if it saw the original value.
func route(from, to dtype.Type) Convert {
	switch {
	case from == dtype.Bool && (to == dtype.Bool || to == dtype.Uint8 || to == dtype.Int8):
		return normalizeBools
	case from == dtype.Bool:
		return via(from, dtype.Uint8, to)
	case from == to:
		return infallible(func(dst, src []byte) { copy(dst[:len(src)], src) })
	case from.Kind() == dtype.Complex || to.Kind() == dtype.Complex:
		return routeComplex(from, to)
	case from == dtype.Uint8 && to == dtype.Bool:
		return bytesToBools
	case to == dtype.Bool:
		return via(from, dtype.Uint8, to)
	case isShort(from) && to == dtype.Float32:
		return shortToFloat32(from)
	case isShort(from):
		return via(from, dtype.Float32, to)
	case isShort(to):
		return routeToShort(from, to)
	case isLong(from):
		return routeFromLong(from, to)
	case from == dtype.Float64 && to == dtype.Float32:
		return simd.Float64ToFloat32
	case from == dtype.Float32 && to == dtype.Float64:
		return infallible(simd.Float32ToFloat64)
	}
	return machineConverter(from, to)
}

// isShort reports whether t is a float with less precision than float32, which holds all its values.
func isShort(t dtype.Type) bool { return t.Kind() == dtype.Float && t.Size() < 4 }

func shortToFloat32(from dtype.Type) Convert {
	switch from {
	case dtype.Float16:
		return infallible(simd.Float16ToFloat32)
	case dtype.BFloat16:
		return infallible(simd.BFloat16ToFloat32)
	case dtype.Float8E4M3FN:
		return infallible(simd.E4M3FN.ToFloat32)
	case dtype.Float8E4M3FNUZ:
		return infallible(simd.E4M3FNUZ.ToFloat32)
	case dtype.Float8E5M2:
		return infallible(simd.E5M2.ToFloat32)
	}
	return infallible(minifloats[from].table().ToFloat32)
}

func routeToShort(from, to dtype.Type) Convert {
	switch {
	case from == dtype.Float32 && to == dtype.Float16:
		return simd.Float32ToFloat16
	case from == dtype.Float32 && to == dtype.BFloat16:
		return simd.Float32ToBFloat16
	case from == dtype.Float32:
		return minifloats[to].fromFloat32()
	case from.Size() < 4:
		return via(from, dtype.Float32, to)
	case from == dtype.Float64:
		return through(from, typed(float64ToOddFloat32), dtype.Float32, to)
	case from == dtype.Int64:
		return through(from, typed(integerToOddFloat64[int64]), dtype.Float64, to)
	case from == dtype.Uint64:
		return through(from, typed(integerToOddFloat64[uint64]), dtype.Float64, to)
	case isLong(from):
		return routeFromLong(from, to)
	}
	return via(from, dtype.Float64, to)
}

func routeComplex(from, to dtype.Type) Convert {
	switch {
	case to.Kind() != dtype.Complex:
		return through(from, realParts(from.Part().Size()), from.Part(), to)
	case from == to.Part():
		return addImaginaryParts(from.Size())
	case from.Kind() != dtype.Complex:
		return via(from, to.Part(), to)
	}
	parts := Converter(from.Part(), to.Part())
	return func(dst, src []byte) int { return parts(dst, src) >> 1 } // -1 stays -1
}

// infallible makes a Convert of a loop that cannot fail.
func infallible(loop func(dst, src []byte)) Convert {
	return func(dst, src []byte) int {
		loop(dst, src)
		return -1
	}
}

// via converts in two steps.
func via(from, middle, to dtype.Type) Convert {
	return through(from, Converter(from, middle), middle, to)
}

// through is via with the given first step.
func through(from dtype.Type, first Convert, middle, to dtype.Type) Convert {
	if middle == to {
		return first
	}
	return chain(first, Converter(middle, to), from.Size(), middle.Size(), to.Size())
}

// A block holds elements between two steps, and stays in the first-level cache.
// It is pooled because, passed to a func value, it could not live on the stack.
type block struct {
	_     [0]uint64
	bytes [8 << 10]byte
}

var blocks = sync.Pool{New: func() any { return new(block) }}

// chain runs first and then second, a block at a time. The sizes are of elements.
func chain(first, second Convert, srcSize, middleSize, dstSize int) Convert {
	return func(dst, src []byte) int {
		b := blocks.Get().(*block)
		defer blocks.Put(b)
		for done, total := 0, len(src)/srcSize; done < total; {
			n := min(total-done, len(b.bytes)/middleSize)
			bad := first(b.bytes[:n*middleSize], src[done*srcSize:][:n*srcSize])
			if bad >= 0 {
				n = bad // the second step may still refuse an earlier element
			}
			if earlier := second(dst[done*dstSize:][:n*dstSize], b.bytes[:n*middleSize]); earlier >= 0 {
				bad = earlier
			}
			if bad >= 0 {
				return done + bad
			}
			done += n
		}
		return -1
	}
}

func normalizeBools(dst, src []byte) int {
	const low7, ones = 0x7f7f7f7f7f7f7f7f, 0x0101010101010101
	i := 0
	for ; i+8 <= len(src); i += 8 {
		word := native.Uint64(src[i : i+8])
		native.PutUint64(dst[i:i+8], (word&low7+low7|word)>>7&ones) // any low bit carries into the top one
	}
	for ; i < len(src); i++ {
		dst[i] = min(src[i], 1)
	}
	return -1
}

func bytesToBools(dst, src []byte) int {
	copy(dst[:len(src)], src)
	return slices.IndexFunc(src, func(b byte) bool { return b > 1 })
}

// realParts drops imaginary parts, of size bytes, that are zero of either sign.
func realParts(size int) Convert {
	return func(dst, src []byte) int {
		n := len(src) / (2 * size)
		simd.CopyPlane(dst, src, Axis{Len: 1}, Axis{Len: n, Dst: size, Src: 2 * size}, size)
		for i := range n {
			if load(src[(2*i+1)*size:][:size])<<(65-8*size) != 0 {
				return i
			}
		}
		return -1
	}
}

func addImaginaryParts(size int) Convert {
	return infallible(func(dst, src []byte) {
		clear(dst[:2*len(src)])
		simd.CopyPlane(dst, src, Axis{Len: 1}, Axis{Len: len(src) / size, Dst: 2 * size, Src: size}, size)
	})
}
