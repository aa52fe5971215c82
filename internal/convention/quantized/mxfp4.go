package quantized

import (
	"math"
	"strings"

	"github.com/tensorio/tensorio/internal/convention/dequant"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/tensor"
)

// e2m1 has the values of the 4-bit floats.
var e2m1 = table(0, 0.5, 1, 1.5, 2, 3, 4, 6, float32(math.Copysign(0, -1)), -0.5, -1, -1.5, -2, -3, -4, -6)

// mxfp4 is how gpt-oss stores its stacked experts: transposed, in blocks of 32 codes that share an exponent.
func mxfp4(settings) (method, error) {
	const blockSize = 32
	return func(w *weight) *tensor.Tensor {
		key, found := strings.CutSuffix(w.foundKey, "_blocks")
		if !found {
			return nil
		}
		w.key, w.stem = key, key
		codes := w.part("_blocks", tensor.Uint8)
		shape := w.shape(codes, 4, 4)
		if shape[3] != blockSize/2 {
			w.ok(fault.Shape("%s has the shape %v, but a block is %d bytes", codes.Name, shape, blockSize/2))
		}
		codes.Tensor = w.try(func() (*tensor.Tensor, error) { return codes.Tensor.Reshape(shape[0], shape[1], -1) })
		codes.Bits, codes.Table = 4, e2m1
		value := w.decode(dequant.Weight{
			Shape:        []int{shape[0], shape[1], w.unpacked(codes, shape[2]*shape[3])},
			Codes:        codes,
			Scales:       w.reinterpret(w.part("_scales", tensor.Uint8), tensor.Float8E8M0FNU),
			GroupRows:    1,
			GroupColumns: blockSize,
		})
		return w.try(func() (*tensor.Tensor, error) { return value.Permute(0, 2, 1) })
	}, nil
}
