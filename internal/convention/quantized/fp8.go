package quantized

import (
	"slices"

	"github.com/tensorio/tensorio/internal/convention/dequant"
	"github.com/tensorio/tensorio/tensor"
)

// fp8 has float8 codes under the weight's own key, and a scale for each block or for the whole matrix.
func fp8(s settings) (method, error) {
	var rows, columns int
	var err error
	if s.get("weight_block_size") != nil {
		rows, columns, err = s.blockSize("weight_block_size")
	}
	scaleTypes := append(slices.Clip(floats), tensor.Float8E8M0FNU)
	return func(w *weight) *tensor.Tensor {
		if !slices.Contains(float8s, w.found.DType()) {
			return nil
		}
		w.stem = w.key // stacked experts have no ".weight"
		codes := w.part("")
		scale := "_scale_inv" // in spite of its name, this also multiplies
		if w.has("_scale") {
			scale = "_scale"
		}
		return w.decode(dequant.Weight{
			Shape:        w.shape(codes, 2, maxAxes),
			Codes:        codes,
			Scales:       w.part(scale, scaleTypes...),
			GroupRows:    rows,
			GroupColumns: columns,
		})
	}, err
}
