package quantized

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tensorio/tensorio/internal/convention/dequant"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/tensor"
)

// scheme is what one of compressed-tensors' config_groups says about its weights.
type scheme struct {
	format                  string
	bits                    int
	groupRows, groupColumns int
	symmetric, reordered    bool
}

// maxSchemes bounds the work for each weight. Real models have a few.
const maxSchemes = 32

// compressed gives each weight the scheme that its tensors fit. The schemes' targets
// cannot decide that: they name Python's classes, or modules as they were called in memory.
func compressed(s settings) (method, error) {
	err := s.object("sparsity_config").oneOf("format", "dense")
	if s.object("transform_config").Len() > 0 {
		err = fault.Unsupported("the weights are rotated by a transform_config, which is not known")
	}
	err = cmp.Or(err, s.oneOf("format", append(slices.Clip(compressedFormats), "mixed-precision", "dense")...))
	var schemes []scheme
	for _, value := range s.object("config_groups").All() {
		group := asSettings(value)
		if err != nil || group.get("weights") == nil && group.Dict != nil { // it quantizes only activations
			continue
		}
		var one scheme
		if one, err = newScheme(s, group); !slices.Contains(schemes, one) {
			schemes = append(schemes, one)
		}
		if len(schemes) > maxSchemes {
			err = fault.Unsupported("config_groups has more than %d different schemes", maxSchemes)
		}
	}
	return func(w *weight) *tensor.Tensor {
		isCodes := w.found.DType() == tensor.Int8 || slices.Contains(float8s, w.found.DType())
		if len(schemes) == 0 || !w.foundBy("weight_packed") && (!isCodes || !w.foundBy("weight")) {
			return nil
		}
		return fitScheme(w, schemes)
	}, err
}

var compressedFormats = []string{"int-quantized", "float-quantized", "naive-quantized", "pack-quantized", "nvfp4-pack-quantized"}

func newScheme(model, group settings) (scheme, error) {
	if group.get("format") != nil {
		model = group
	}
	s := group.object("weights")
	one := scheme{format: model.text("format"), symmetric: s.get("symmetric") != false}
	one.reordered = s.text("actorder") == "group" || s.text("actorder") == "dynamic" || s.get("actorder") == true
	var bitsErr, err error
	one.bits, bitsErr = s.bits("num_bits", 1, 2, 3, 4, 5, 6, 7, 8)
	switch s.text("strategy") {
	case "tensor":
	case "channel":
		one.groupRows = 1
	case "group", "tensor_group":
		one.groupRows = 1
		one.groupColumns, err = s.groupSize()
	case "block":
		one.groupRows, one.groupColumns, err = s.blockSize("block_structure")
	default:
		err = cmp.Or(s.oneOf("strategy"), s.invalid("strategy", "known"))
	}
	if one.format == "" {
		err = model.invalid("format", "known")
	}
	if one.format == "pack-quantized" {
		err = cmp.Or(err, s.oneOf("type", "int"))
	}
	return one, cmp.Or(model.oneOf("format", compressedFormats...), bitsErr, err)
}

// fitScheme decodes the weight by the schemes that fit it, which must all mean the same.
func fitScheme(w *weight, schemes []scheme) *tensor.Tensor {
	var shape []int
	if w.found.DType() == tensor.Int32 {
		values := header[int64](w, w.part("weight_shape", integers...), maxAxes)
		if shape, _ = lengths(values); len(shape) < 2 {
			w.ok(fault.Shape("weight_shape is %v, which is no matrix", values))
		}
	}
	var (
		value   *tensor.Tensor
		best    weight
		meaning [3]int
	)
	for _, one := range schemes {
		try := *w
		try.parts = slices.Clone(w.parts)
		d := one.describe(&try, shape)
		decoded := try.decode(d)
		if decoded == nil {
			if value == nil && len(try.parts) >= len(best.parts) { // the closest fit has the most useful error
				best = try
			}
			continue
		}
		matrix := d.Shape[len(d.Shape)-2:]
		this := [3]int{d.Codes.Bits, min(cmp.Or(d.GroupRows, matrix[0]), matrix[0]), min(cmp.Or(d.GroupColumns, matrix[1]), matrix[1])}
		if value != nil && this != meaning {
			w.ok(fault.Unsupported("its tensors fit several of the config_groups, which would decode them differently"))
			return nil
		}
		value, best, meaning = decoded, try, this
	}
	*w = best
	return value
}

// describe takes the parts that the scheme has. shape is the weight's, if its codes are packed in words.
func (s scheme) describe(w *weight, shape []int) dequant.Weight {
	d := dequant.Weight{Shape: shape, GroupRows: s.groupRows, GroupColumns: s.groupColumns, MayBeUnindexed: true}
	scaleTypes, kind := floats, fmt.Sprintf("int%d", s.bits)
	switch s.format {
	case "pack-quantized":
		d.Codes = s.packed(w.part("weight_packed", tensor.Int32))
	case "nvfp4-pack-quantized":
		d.Codes = w.part("weight_packed", tensor.Uint8)
		d.Codes.Bits, d.Codes.Table = 4, e2m1
		d.Shape = w.shape(d.Codes, 2, 2)
		d.Shape[1] = w.unpacked(d.Codes, d.Shape[1])
		d.Divisor = w.part("weight_global_scale", floats...)
		scaleTypes, kind = []tensor.DType{tensor.Float8E4M3FN}, "nvfp4"
	default:
		d.Codes = w.part("weight", append(slices.Clip(float8s), tensor.Int8)...)
		d.Shape = w.shape(d.Codes, 2, maxAxes)
		if w.found.DType() != tensor.Int8 {
			kind = "fp8"
		}
	}
	w.label = "compressed-tensors " + kind
	if w.err != nil {
		return d
	}
	d.Scales = w.part("weight_scale", scaleTypes...)
	if s.reordered || w.has("weight_g_idx") {
		d.GroupIndex = w.part("weight_g_idx", integers...)
	}
	if !s.symmetric || w.has("weight_zero_point") { // older versions also store those of a symmetric scheme
		zeroTypes := append(slices.Clip(float8s), tensor.Int8)
		if s.format == "pack-quantized" {
			zeroTypes = []tensor.DType{tensor.Int8, tensor.Int32}
		}
		d.Zeros = w.part("weight_zero_point", zeroTypes...)
		if w.err == nil && d.Zeros.Tensor.DType() == tensor.Int32 {
			d.Zeros = s.packed(d.Zeros)
			d.Zeros.Down = true
		}
	}
	return d
}

// packed describes signed codes that are stored unsigned, in words.
func (s scheme) packed(n dequant.Numbers) dequant.Numbers {
	n.Bits, n.Offset, n.Order = s.bits, -(1 << (s.bits - 1)), dequant.WholeWords
	return n
}
