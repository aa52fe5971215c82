package kernel

import (
	"math"
	"slices"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/engine/mem"
)

// Packing says what the codes of a NetCDF variable stand for: code * Scale + Offset.
type Packing struct {
	Scale, Offset float64   // an Offset of -0 keeps the sign of a zero
	Missing       []float64 // these codes are NaN
}

// Unpack replaces each code of type t, which is float32 or float64, by its value.
func (p *Packing) Unpack(data []byte, t dtype.Type) {
	aligned := data
	if !mem.Aligned[float64](data) {
		aligned = mem.Alloc(len(data))
		copy(aligned, data)
		defer copy(data, aligned)
	}
	// These are NumPy's NaNs, whose bits are not those of math.NaN.
	if t == dtype.Float32 {
		unpack(mem.As[float32](aligned), p, math.Float32frombits(0x7fc00000))
	} else {
		unpack(mem.As[float64](aligned), p, math.Float64frombits(0x7ff8<<48))
	}
}

func unpack[T float32 | float64](values []T, p *Packing, nan T) {
	scale, offset := T(p.Scale), T(p.Offset)
	for i, code := range values {
		if slices.Contains(p.Missing, float64(code)) {
			values[i] = nan
		} else {
			values[i] = T(code*scale) + offset //nolint:unconvert // it prevents a fused multiply-add, since NumPy rounds twice
		}
	}
}
