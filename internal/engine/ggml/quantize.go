package ggml

import (
	"math"

	"github.com/x448/float16"

	"github.com/tensorio/tensorio/internal/core/dtype"
)

// run is the values of one block, in each type that can be made here.
type run = [32]float32

// quantizers each make one block of finite values, and report whether its scales fit a float16.
var quantizers = map[dtype.Type]func(block []byte, values *run) bool{
	dtype.Q8_0: quantizeQ8_0,
	dtype.Q4_0: func(block []byte, values *run) bool { return quantizeCentered(block, values, 8) },
	dtype.Q5_0: func(block []byte, values *run) bool { return quantizeCentered(block, values, 16) },
	dtype.Q4_1: func(block []byte, values *run) bool { return quantizeShifted(block, values, 15) },
	dtype.Q5_1: func(block []byte, values *run) bool { return quantizeShifted(block, values, 31) },
}

// CanQuantize reports whether Quantize takes t.
func CanQuantize(t dtype.Type) bool { return quantizers[t] != nil }

// Quantize fills dst with the blocks of src. It returns -1, or stops at a value
// that is not finite or is too large for its block's scale, and returns its index.
func Quantize(t dtype.Type, dst []byte, src []float32) (bad int) {
	elements, bytes := t.Block()
	quantize := quantizers[t]
	for i := range len(src) / elements {
		values := (*run)(src[i*elements:])
		if !quantize(dst[i*bytes:][:bytes], values) {
			return i*elements + extreme(values)
		}
	}
	return -1
}

const signBit = 1 << 31

// extreme returns the index of the first value of the largest magnitude, a NaN being largest.
func extreme(values *run) int {
	index, largest := 0, uint32(0)
	for i, v := range values {
		if magnitude := math.Float32bits(v) &^ signBit; magnitude > largest {
			index = i
			largest = magnitude
		}
	}
	return index
}

// putHalf writes f as a float16, and reports whether that is finite.
func putHalf(b []byte, f float32) bool {
	h := float16.Fromfloat32(f)
	little.PutUint16(b, h.Bits())
	return h.IsFinite()
}

// inverse returns what values are multiplied by. It is not ok for a scale so
// small that it overflows: C then leaves the codes undefined, and x86 makes them 0.
func inverse(scale float32) (factor float32, ok bool) {
	if scale == 0 {
		return 0, true
	}
	factor = 1 / scale
	return factor, -math.MaxFloat32 <= factor && factor <= math.MaxFloat32
}

func quantizeQ8_0(block []byte, values *run) bool {
	scale := math.Float32frombits(math.Float32bits(values[extreme(values)])&^signBit) / 127
	codes := block[2:34]
	clear(codes)
	if factor, ok := inverse(scale); ok {
		for i, v := range values {
			scaled := float64(float32(v * factor))
			codes[i] = byte(int32(scaled + math.Copysign(0.5, scaled))) // halves round away from zero
		}
	}
	return putHalf(block, scale)
}

// quantizeCentered gives the code 0 to the value of the largest magnitude, and the code zero to 0.
func quantizeCentered(block []byte, values *run, zero float32) bool {
	largest := values[extreme(values)]
	if largest == 0 {
		largest = 0 // and not -0
	}
	scale := largest / -zero
	putCodes(block[2:], values, 0, scale, zero+0.5, 2*int32(zero)-1)
	return putHalf(block, scale)
}

// quantizeShifted gives the code 0 to the least value, and the code top to the greatest.
func quantizeShifted(block []byte, values *run, top int32) bool {
	least, greatest := values[0], values[0]
	for _, v := range values {
		switch {
		case v < least:
			least = v
		case v > greatest:
			greatest = v
		case v != v:
			return false
		}
	}
	scale := (greatest - least) / float32(top)
	putCodes(block[4:], values, least, scale, 0.5, top)
	return putHalf(block, scale) && putHalf(block[2:], least)
}

// putCodes writes the nibbles of the codes, after their fifth bits if top has five.
func putCodes(dst []byte, values *run, least, scale, bias float32, top int32) {
	clear(dst)
	factor, ok := inverse(scale)
	if !ok {
		return
	}
	nibbles, fifthBits := dst[len(dst)-16:], uint32(0)
	for i := range nibbles {
		first := min(int32(float32((values[i]-least)*factor)+bias), top)
		second := min(int32(float32((values[i+16]-least)*factor)+bias), top)
		nibbles[i] = byte(first&15 | second<<4)
		fifthBits |= uint32(first>>4|second>>4<<16) << i
	}
	if top > 15 {
		little.PutUint32(dst, fifthBits)
	}
}
