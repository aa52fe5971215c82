package quantized

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/tensorio/tensorio/internal/convention/dequant"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/tensor"
)

var gptqBits = []int{2, 3, 4, 8}

// gptq stores the transposed weight, with the codes of each output packed down a column.
func gptq(s settings) (method, error) {
	bits, bitsErr := s.bits("bits", gptqBits...)
	groupSize, groupErr := s.groupSize()
	err := cmp.Or(
		s.oneOf("checkpoint_format", "gptq", "gptq_v2"),
		s.oneOf("format", "gptq", "gptq_v2"),
		s.oneOf("is_marlin_format", "False"),
		s.oneOf("pack_dtype", "int32"),
		bitsErr,
		groupErr,
	)
	version2 := cmp.Or(s.text("checkpoint_format"), s.text("format")) == "gptq_v2"
	dynamic := s.object("dynamic").Len() > 0
	borrows := s.get("meta") != nil && (dynamic || s.get("sym") != true) // only GPTQModel writes meta, and no symmetric zero is 0
	return func(w *weight) *tensor.Tensor {
		if !w.foundBy("qweight") {
			return nil
		}
		d := dequant.Weight{
			Codes:        w.part("qweight", tensor.Int32),
			Zeros:        w.part("qzeros", tensor.Int32),
			Scales:       w.part("scales", floats...),
			GroupRows:    1,
			GroupColumns: groupSize,
		}
		if w.has("g_idx") || dynamic || s.get("desc_act") == true {
			d.GroupIndex = w.part("g_idx", integers...)
		}
		packed := w.shape(d.Codes, 2, 2)
		d.Codes.Bits = bits
		if dynamic {
			fitGPTQ(w, &d, packed[0])
		}
		d.Shape = []int{packed[1], w.unpacked(d.Codes, packed[0])}
		d.Codes.Transposed, d.Codes.Down = true, true
		d.Zeros.Transposed, d.Zeros.Bits = true, d.Codes.Bits
		d.Scales.Transposed = true
		if !version2 {
			addOne(w, &d.Zeros, borrows)
		}
		w.label = fmt.Sprintf("gptq %d-bit", d.Codes.Bits)
		return w.untransposed(w.decode(d))
	}, err
}

// fitGPTQ takes the bits and the groups from the shapes. GPTQModel's "dynamic"
// overrides them by module, with Python's regular expressions, which Go cannot all match.
func fitGPTQ(w *weight, d *dequant.Weight, words int) {
	inputs, groups := w.shape(d.GroupIndex, 1, 1)[0], w.shape(d.Scales, 2, 2)[0]
	if w.err != nil {
		return
	}
	d.Codes.Bits = int(32 * int64(words) / int64(inputs))
	d.GroupColumns = (inputs-1)/groups + 1 // g_idx assigns the columns, so only the number of groups matters
	if !slices.Contains(gptqBits, d.Codes.Bits) {
		w.ok(fault.Unsupported("qweight and g_idx imply codes of %d bits, and GPTQ is known only with %v", d.Codes.Bits, gptqBits))
	}
}

// addOne restores the zeros of version 1, which stores each less one, and so 0 as all ones. GPTQModel
// subtracts from whole words, so that 0 also borrows from the next field. AutoGPTQ wraps around.
func addOne(w *weight, zeros *dequant.Numbers, borrows bool) {
	if w.err != nil {
		return
	}
	largest := 1<<zeros.Bits - 1
	if !borrows || 32%zeros.Bits != 0 {
		values := make([]float32, largest+1)
		for field := range largest {
			values[field] = float32(field + 1)
		}
		zeros.Table = table(values...)
		return
	}
	words, ones := zeros.Tensor, int32(math.MaxUint32/uint32(largest))
	start := func(p *tensor.Pass) (tensor.Fill[int32], error) {
		read, err := tensor.Reader[int32](p, words)
		return func(dst []int32, first int64) error {
			err := read(dst, first)
			for i := range dst {
				dst[i] += ones
			}
			return err
		}, err
	}
	zeros.Tensor = w.try(func() (*tensor.Tensor, error) { return tensor.Compute(words.Shape(), 1, start, words) })
}
