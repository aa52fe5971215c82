package quantized

import (
	"cmp"

	"github.com/tensorio/tensorio/internal/convention/dequant"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/tensor"
)

// awq stores the transposed weight, with the codes of eight outputs interleaved in each word.
func awq(s settings) (method, error) {
	bits, bitsErr := s.bits("bits", 4)
	groupSize, groupErr := s.groupSize()
	err := cmp.Or(
		s.oneOf("version", "gemm"),
		s.oneOf("format", "gemm"),
		s.oneOf("checkpoint_format", "gemm"),
		bitsErr,
		groupErr,
	)
	if s.text("backend") == "llm-awq" { // the other backends are kernels for one layout
		err = s.oneOf("backend")
	}
	return func(w *weight) *tensor.Tensor {
		if w.foundBy("scales") && len(w.found.Shape()) == 1 && !w.has("qweight") {
			w.key = w.foundKey
			w.ok(fault.Unsupported("AWQ divides an activation by these scales, so the weights after it are not those of the plain model"))
		}
		if !w.foundBy("qweight") {
			return nil
		}
		packed := func(name string) dequant.Numbers {
			n := w.part(name, tensor.Int32)
			n.Bits, n.Order, n.Transposed = bits, dequant.Interleaved, true
			return n
		}
		d := dequant.Weight{
			Codes:        packed("qweight"),
			Zeros:        packed("qzeros"),
			Scales:       w.part("scales", floats...),
			GroupRows:    1,
			GroupColumns: groupSize,
		}
		d.Scales.Transposed = true
		shape := w.shape(d.Codes, 2, 2)
		d.Shape = []int{w.unpacked(d.Codes, shape[1]), shape[0]}
		w.label = "awq 4-bit"
		return w.decode(d)
	}, err
}
