package kernel

import (
	"math"
	"math/bits"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/engine/mem"
)

// The types that Go computes with.
type (
	integer interface {
		int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64
	}
	float   interface{ float32 | float64 }
	machine interface{ integer | float }
)

// machineConverter converts between machine types, of which one at least is an integer.
func machineConverter(from, to dtype.Type) Convert {
	switch to {
	case dtype.Int8:
		return toInteger[int8](from)
	case dtype.Int16:
		return toInteger[int16](from)
	case dtype.Int32:
		return toInteger[int32](from)
	case dtype.Int64:
		return toInteger[int64](from)
	case dtype.Uint8:
		return toInteger[uint8](from)
	case dtype.Uint16:
		return toInteger[uint16](from)
	case dtype.Uint32:
		return toInteger[uint32](from)
	case dtype.Uint64:
		return toInteger[uint64](from)
	case dtype.Float32:
		return fromInteger[float32](from)
	}
	return fromInteger[float64](from)
}

func toInteger[D integer](from dtype.Type) Convert {
	switch from {
	case dtype.Float32:
		return typed(floatToInteger[D, float32])
	case dtype.Float64:
		return typed(floatToInteger[D, float64])
	}
	return fromInteger[D](from)
}

func fromInteger[D machine](from dtype.Type) Convert {
	switch from {
	case dtype.Int8:
		return typed(cast[D, int8])
	case dtype.Int16:
		return typed(cast[D, int16])
	case dtype.Int32:
		return typed(cast[D, int32])
	case dtype.Int64:
		return typed(cast[D, int64])
	case dtype.Uint8:
		return typed(cast[D, uint8])
	case dtype.Uint16:
		return typed(cast[D, uint16])
	case dtype.Uint32:
		return typed(cast[D, uint32])
	}
	return typed(cast[D, uint64])
}

func sizeOf[T machine]() int { return len(mem.Bytes(make([]T, 1))) }

// typed makes a Convert of a loop over slices, which must be aligned. An unaligned
// side is copied through a block.
func typed[D, S machine](loop func(dst []D, src []S) int) Convert {
	dstSize, srcSize := sizeOf[D](), sizeOf[S]()
	move := infallible(func(dst, src []byte) { copy(dst, src) })
	aligned := func(dst, src []byte) int { return loop(mem.As[D](dst), mem.As[S](src)) }
	unalignedSrc := chain(move, aligned, srcSize, srcSize, dstSize)
	anySrc := func(dst, src []byte) int {
		if mem.Aligned[S](src) {
			return aligned(dst, src)
		}
		return unalignedSrc(dst, src)
	}
	unalignedDst := chain(anySrc, move, srcSize, dstSize, dstSize)
	return func(dst, src []byte) int {
		if mem.Aligned[D](dst) {
			return anySrc(dst, src)
		}
		return unalignedDst(dst, src)
	}
}

// cast is Go's conversion, which rounds to a float properly, with a check that
// an integer keeps its value. What does not apply to D and S is compiled away.
func cast[D machine, S integer](dst []D, src []S) (bad int) {
	dst = dst[:len(src)]
	for i, s := range src {
		d := D(s)
		if isInteger := D(1)/2 == 0; isInteger && (S(d) != s || (d < 0) != (s < 0)) {
			return i
		}
		dst[i] = d
	}
	return -1
}

func floatToInteger[D integer, S float](dst []D, src []S) (bad int) {
	// Go leaves a conversion out of range undefined, so the range comes first.
	// Its ends are powers of two, which S holds exactly.
	half := S(uint64(1) << (8*sizeOf[D]() - 1))
	low, high := S(0), 2*half
	if signed := ^D(0) < 0; signed {
		low, high = -half, half
	}
	dst = dst[:len(src)]
	for i, s := range src {
		if inRange := low <= s && s < high; !inRange || S(D(s)) != s {
			return i
		}
		dst[i] = D(s)
	}
	return -1
}

// integerToOddFloat64 rounds to odd: towards zero, with the last bit set if anything was lost.
func integerToOddFloat64[S int64 | uint64](dst []float64, src []S) int {
	for i, s := range src {
		magnitude := uint64(s)
		if s < 0 {
			magnitude = -magnitude
		}
		lost := uint64(1)<<max(bits.Len64(magnitude)-53, 0) - 1
		dst[i] = float64((magnitude | (magnitude&lost + lost)) &^ lost)
		if s < 0 {
			dst[i] = -dst[i]
		}
	}
	return -1
}

// float64ToOddFloat32 rounds to odd. Overflow gives the largest float32, which
// overflows every shorter float in turn.
func float64ToOddFloat32(dst []float32, src []float64) int {
	dst = dst[:len(src)]
	for i, s := range src {
		nearest := float32(s)
		// Magnitudes compare as integers, and their difference's sign saves a branch.
		excess := int64(math.Float64bits(float64(nearest)) - math.Float64bits(s))
		if excess != 0 && !math.IsNaN(s) {
			nearest = math.Float32frombits((math.Float32bits(nearest) - uint32(uint64(-excess)>>63)) | 1)
		}
		dst[i] = nearest
	}
	return -1
}

// load returns an element of 1, 2, 4 or 8 bytes as an unsigned integer.
func load(element []byte) uint64 {
	switch len(element) {
	case 1:
		return uint64(element[0])
	case 2:
		return uint64(native.Uint16(element))
	case 4:
		return uint64(native.Uint32(element))
	}
	return native.Uint64(element)
}

// store is the reverse of load, and drops the bits that do not fit.
func store(element []byte, value uint64) {
	switch len(element) {
	case 1:
		element[0] = byte(value)
	case 2:
		native.PutUint16(element, uint16(value))
	case 4:
		native.PutUint32(element, uint32(value))
	default:
		native.PutUint64(element, value)
	}
}
