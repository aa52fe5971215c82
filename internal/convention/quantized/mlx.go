package quantized

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/tensorio/tensorio/internal/convention/dequant"
	"github.com/tensorio/tensorio/tensor"
)

// mlx packs each row into words. A module may have settings of its own, which the shapes do not reveal.
func mlx(model settings) (method, error) {
	return func(w *weight) *tensor.Tensor {
		if w.found.DType() != tensor.Uint32 || !w.foundBy("weight") {
			return nil
		}
		s := model
		if own := model.object(strings.TrimSuffix(w.stem, ".")); own.Dict != nil {
			s = own
		}
		d := dequant.Weight{Codes: w.part("weight"), GroupRows: 1}
		mode := cmp.Or(s.text("mode"), "affine")
		w.ok(s.oneOf("mode", "affine", "mxfp4", "nvfp4", "mxfp8"))
		known := []int{2, 3, 4, 5, 6, 8}
		scaleType := tensor.Float8E8M0FNU
		switch mode {
		case "mxfp4":
			known, d.Codes.Table = []int{4}, e2m1
		case "nvfp4":
			known, d.Codes.Table, scaleType = []int{4}, e2m1, tensor.Float8E4M3FN
		case "mxfp8":
			known, d.Codes.Table = []int{8}, e4m3()
		}
		if mode == "affine" {
			d.Scales, d.Biases = w.part("scales", floats...), w.part("biases", floats...)
		} else {
			d.Scales = w.reinterpret(w.part("scales", tensor.Uint8), scaleType)
		}
		var bitsErr, groupErr error
		d.Codes.Bits, bitsErr = s.bits("bits", known...)
		d.GroupColumns, groupErr = s.size("group_size")
		w.ok(cmp.Or(bitsErr, groupErr))
		d.Shape = w.shape(d.Codes, 2, maxAxes)
		last := len(d.Shape) - 1
		d.Shape[last] = w.unpacked(d.Codes, d.Shape[last])
		w.label = fmt.Sprintf("mlx %d-bit", d.Codes.Bits)
		if mode != "affine" {
			w.label = "mlx " + mode
		}
		return w.decode(d)
	}, nil
}

// e4m3 returns the values of the 8-bit floats.
func e4m3() *tensor.Tensor {
	codes := make([]byte, 256)
	for i := range codes {
		codes[i] = byte(i)
	}
	t, _ := tensor.FromBytes(tensor.Float8E4M3FN, codes, len(codes)) // the shape fits
	return t
}
