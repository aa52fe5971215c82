package filter

import (
	"encoding/binary"
	"math"
	"math/bits"
)

// number is the layout of an integer or a float of 1, 2, 4 or 8 bytes.
type number struct {
	size int
	big  bool
}

// at returns the bits of element i.
func (n number) at(b []byte, i int) (v uint64) {
	switch n.size {
	case 1:
		return uint64(b[i])
	case 2:
		v = uint64(binary.LittleEndian.Uint16(b[2*i:]))
	case 4:
		v = uint64(binary.LittleEndian.Uint32(b[4*i:]))
	default:
		v = binary.LittleEndian.Uint64(b[8*i:])
	}
	return n.ordered(v)
}

// put sets element i to the low bits of v.
func (n number) put(b []byte, i int, v uint64) {
	switch v = n.ordered(v); n.size {
	case 1:
		b[i] = byte(v)
	case 2:
		binary.LittleEndian.PutUint16(b[2*i:], uint16(v))
	case 4:
		binary.LittleEndian.PutUint32(b[4*i:], uint32(v))
	default:
		binary.LittleEndian.PutUint64(b[8*i:], v)
	}
}

func (n number) ordered(v uint64) uint64 {
	if n.big {
		return bits.ReverseBytes64(v) >> (64 - 8*n.size)
	}
	return v
}

func (n number) toFloat(v uint64) float64 {
	if n.size == 4 {
		return float64(math.Float32frombits(uint32(v)))
	}
	return math.Float64frombits(v)
}

func (n number) fromFloat(f float64) uint64 {
	if n.size == 4 {
		return uint64(math.Float32bits(float32(f)))
	}
	return math.Float64bits(f)
}

func extendSign(v uint64, width int) uint64 { return uint64(int64(v<<(64-width)) >> (64 - width)) }
