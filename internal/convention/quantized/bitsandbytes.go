package quantized

import (
	"cmp"
	"errors"
	"strings"

	"github.com/tensorio/tensorio/internal/convention/dequant"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/python/pyjson"
	"github.com/tensorio/tensorio/tensor"
)

// bitsandbytes needs no settings: each weight's own tensors describe it.
func bitsandbytes(settings) (method, error) {
	return func(w *weight) *tensor.Tensor {
		if key, kind, found := strings.Cut(w.foundKey, ".quant_state.bitsandbytes__"); found {
			w.key, w.stem = key, key
			return w.untransposed(bnb4(w, kind))
		}
		if w.found.DType() == tensor.Int8 && w.foundBy("weight") {
			return w.untransposed(bnb8(w))
		}
		return nil
	}, nil
}

func bnb8(w *weight) *tensor.Tensor {
	w.label = "bitsandbytes int8"
	codes := w.part("weight")
	checkUntiled(w)
	return w.decode(dequant.Weight{
		Shape:     w.shape(codes, 2, 2),
		Codes:     codes,
		Scales:    w.part("SCB", floats...),
		GroupRows: 1,
		Factor:    new(float32(1.0 / 127)),
	})
}

// checkUntiled refuses codes that are in the tiles of a GPU's kernel.
func checkUntiled(w *weight) {
	const part, refusal = "weight_format", "its weight_format is %v, a layout in tiles that is not known"
	switch format := (settings{w.tree.Root}).get(w.stem + part).(type) {
	case nil:
	case string: // older versions pickle the layout's name
		w.tree.Extra(w.stem + part)
		if format != "row" {
			w.ok(fault.Unsupported(refusal, fault.Quote(format)))
		}
	default:
		if number := header[int64](w, w.part(part, tensor.Uint8), 1); len(number) == 1 && number[0] != 0 {
			w.ok(fault.Unsupported(refusal, number[0]))
		}
	}
}

// bnb4 decodes blocks of the flattened weight. Their scales may be quantized in the same way.
func bnb4(w *weight, kind string) *tensor.Tensor {
	if kind != "nf4" && kind != "fp4" {
		w.ok(fault.Unsupported("its 4-bit type is %s, which is not known", fault.Quote(kind)))
	}
	w.label = "bitsandbytes " + kind
	d := dequant.Weight{Codes: w.part(""), Flat: true}
	d.Codes.Bits, d.Codes.Order = 4, dequant.HighFirst
	d.Codes.Table = w.part(".quant_map", floats...).Tensor
	state := quantState(w)
	var shapeErr, sizeErr error
	d.Shape, shapeErr = state.sizes("shape", 2, maxAxes)
	d.GroupColumns, sizeErr = state.size("blocksize")
	w.ok(cmp.Or(shapeErr, sizeErr))
	if state.get("nested_blocksize") == nil {
		d.Scales = w.part(".absmax", floats...)
		return w.decode(d)
	}

	inner := dequant.Weight{Codes: w.part(".absmax", tensor.Uint8), Scales: w.part(".nested_absmax", floats...), Flat: true}
	inner.Shape = w.shape(inner.Codes, 1, 1)
	inner.Codes.Bits = 8
	inner.Codes.Table = w.part(".nested_quant_map", floats...).Tensor
	inner.GroupColumns, sizeErr = state.size("nested_blocksize")
	w.ok(sizeErr)
	offset, ok := state.get("nested_offset").(float64)
	if !ok {
		w.ok(state.invalid("nested_offset", "a float"))
	}
	inner.Addend = new(float32(offset))
	d.Scales = dequant.Numbers{Name: "absmax", Tensor: w.decode(inner)}
	return w.decode(d)
}

// quantState reads the JSON that the found tensor holds.
func quantState(w *weight) settings {
	const maxBytes = 4096 // real ones have under 200
	text := header[uint8](w, w.part(w.foundKey[len(w.stem):], tensor.Uint8), maxBytes)
	parsed, err := pyjson.Parse(text, w.tree.Scope)
	if errors.Is(err, fault.ErrDamaged) || errors.Is(err, fault.ErrTruncated) {
		err = fault.Damaged("its quant_state is not JSON: %s", err.Error())
	}
	w.ok(err)
	return asSettings(parsed)
}
