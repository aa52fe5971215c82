package kernel

import (
	"math"

	"github.com/x448/float16"

	"github.com/tensorio/tensorio/internal/core/dtype"
)

// Negate negates every number in place. Integers wrap, and bools stay as they
// are. An e8m0fnu, which has no sign, becomes NaN.
func Negate(data []byte, t dtype.Type) {
	t = t.Part()
	size := t.Size()
	switch kind := t.Kind(); {
	case kind == dtype.Signed || kind == dtype.Unsigned:
		for i := 0; i+size <= len(data); i += size {
			store(data[i:i+size], -load(data[i:i+size]))
		}
	case kind == dtype.Float && size == 1:
		m := minifloats[t]
		for i, code := range data {
			data[i] = m.negate(code)
		}
	case kind == dtype.Float:
		flipSigns(data, t, 0, size)
	}
}

// Conjugate negates every imaginary part in place. Real numbers stay as they are.
func Conjugate(data []byte, t dtype.Type) {
	if t.Kind() == dtype.Complex {
		flipSigns(data, t.Part(), t.Part().Size(), t.Size())
	}
}

// flipSigns negates the floats of type t that lie step bytes apart from start.
func flipSigns(data []byte, t dtype.Type, start, step int) {
	signByte := t.Size() - 1
	if t == dtype.FloatX87 {
		signByte = 9
	}
	if dtype.Native.Big {
		signByte = t.Size() - 1 - signByte
	}
	for i := start + signByte; i < len(data); i += step {
		data[i] ^= 0x80
	}
}

// Add adds each number of src to the one in dst. Bools are or-ed, and integers
// wrap. A float that overflows becomes infinity, or else NaN, or else the
// largest value. Only the long doubles allocate.
func Add(dst, src []byte, t dtype.Type) {
	t = t.Part()
	kind, size := t.Kind(), t.Size()
	for i := 0; i+size <= len(src); i += size {
		a, b := dst[i:i+size], src[i:i+size]
		switch {
		case kind == dtype.Boolean:
			a[0] = min(a[0]|b[0], 1)
		case kind != dtype.Float:
			store(a, load(a)+load(b))
		case size == longSize:
			addLong(a, b, t)
		default:
			store(a, addFloats(load(a), load(b), t))
		}
	}
}

// addFloats works on bits. A float32 is more than twice as precise as any
// shorter float, so a sum rounded to it first still rounds right.
func addFloats(a, b uint64, t dtype.Type) uint64 {
	sum := func(a, b uint32) float32 { return math.Float32frombits(a) + math.Float32frombits(b) }
	switch t {
	case dtype.Float64:
		return math.Float64bits(math.Float64frombits(a) + math.Float64frombits(b))
	case dtype.Float32:
		return uint64(math.Float32bits(sum(uint32(a), uint32(b))))
	case dtype.BFloat16:
		return uint64(Float32ToBFloat16(sum(uint32(a)<<16, uint32(b)<<16)))
	case dtype.Float16:
		return uint64(float16.Fromfloat32(float16.Float16(a).Float32() + float16.Float16(b).Float32()))
	}
	m := minifloats[t]
	code, _ := m.encode(math.Float32bits(sum(m.decode(byte(a)), m.decode(byte(b)))))
	return uint64(code)
}
