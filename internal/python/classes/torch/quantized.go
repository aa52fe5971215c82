package torch

import (
	"errors"
	"io"
	"strings"

	"github.com/tensorio/tensorio/internal/core/budget"
	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/saturate"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/python/pickle/pickler"
	"github.com/tensorio/tensorio/internal/python/pickle/unpickle"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// quantized takes (storage, offset, size, stride, parameters, requires_grad, hooks).
func (r reader) quantized(args nested.Tuple) (any, error) {
	p, err := r.parseView(args)
	if err != nil {
		return nil, err
	}
	given, _ := args[4].(nested.Tuple)
	if len(args) == 8 { // the first release had no scheme
		given = nested.Tuple{pickler.Name("torch", "per_tensor_affine"), args[4], args[5]}
	}
	q, err := r.quantization(given)
	if err != nil {
		return nil, err
	}
	t := p.dtype
	if perByte := valuesPerByte(t); perByte > 1 {
		p, err = p.unpack(perByte)
		if err != nil {
			return nil, err
		}
	}
	a, err := p.View(t.Integer(), p.offset, p.shape, p.strides)
	if err == nil {
		a, err = array.Quantize(a, t, q)
	}
	if err != nil {
		return nil, fault.AsDamaged(err)
	}
	return r.tensor(a, false), nil
}

// unpack returns p over a storage that has one value per byte. PyTorch counts
// the offset in packed bytes, but the shape and strides in values.
func (p viewSpec) unpack(perByte int) (viewSpec, error) {
	if p.unpacked == nil {
		packed, err := array.BytesOf(p.Bytes)
		if err != nil {
			return p, err
		}
		count, err := array.Dim(saturate.Mul(p.Bytes.Size(), int64(perByte)))
		if err != nil {
			return p, err
		}
		values, err := array.Unpack(packed, 8/perByte, dtype.Uint8, []int{count})
		if err != nil {
			return p, fault.AsDamaged(err)
		}
		p.unpacked = &Storage{
			Bytes: values.Storage(), dtype: dtype.Uint8, offset: p.Storage.offset * int64(perByte), count: p.count * int64(perByte),
		}
	}
	p.Storage = p.unpacked
	if p.offset > 0 {
		p.offset = saturate.Mul(p.offset, int64(perByte))
	}
	return p, nil
}

// quantization takes (scheme, scale, zero_point) or (scheme, scales, zero_points, axis).
func (r reader) quantization(given nested.Tuple) (q array.Quantization, err error) {
	if len(given) < 3 {
		return q, unpickle.ErrArguments
	}
	scheme, _ := unpickle.NameOf(given[0])
	axis, hasAxis := given[len(given)-1].(int64)
	switch {
	case strings.HasPrefix(scheme.Name, "per_tensor_") && len(given) == 3:
		q.Axis = -1
	case strings.HasPrefix(scheme.Name, "per_channel_") && len(given) == 4 && hasAxis && axis >= 0 && axis < 1<<20:
		q.Axis = int(axis)
	default:
		return q, unpickle.ErrArguments
	}
	q.Scales, err = r.numbers(given[1])
	if err == nil {
		q.ZeroPoints, err = r.numbers(given[2])
	}
	return q, err
}

// numbers returns a tensor, a number or a list of numbers as an array.
func (r reader) numbers(v any) (*array.Array, error) {
	switch n := v.(type) {
	case int64:
		return (*array.Array)(tensor.Scalar(n)).Resolve(), nil
	case float64:
		return (*array.Array)(tensor.Scalar(n)).Resolve(), nil
	}
	if a, ok := plainArray(v); ok {
		return a, nil
	}
	items, _ := nested.Items(v)
	if err := r.CountWork(budget.CopyWork * int64(len(items))); err != nil {
		return nil, err
	}
	if ints, err := r.Ints(v); err == nil {
		t, err := tensor.New(ints)
		return (*array.Array)(t).Resolve(), err
	}
	floats := make([]float64, len(items))
	ok := len(items) > 0
	for i := 0; i < len(items) && ok; i++ {
		floats[i], ok = items[i].(float64)
	}
	if !ok {
		return nil, unpickle.ErrArguments
	}
	t, err := tensor.New(floats)
	return (*array.Array)(t).Resolve(), err
}

func (w *Writer) quantized(a *array.Array) (*nested.Object, error) {
	place := w.viewArgs(a) // first, since storages must be numbered in the order in which the pickle has them
	parameters, err := w.quantization(a.Quantization())
	if err != nil {
		return nil, err
	}
	return pickler.Call(utils, "_rebuild_qtensor", append(place, parameters, false, w.hooks())...), nil
}

func (w *Writer) quantization(q *array.Quantization) (nested.Tuple, error) {
	if q.Axis < 0 {
		scale, err := array.Elements[float64](q.Scales, dtype.Float64)
		if err != nil {
			return nil, err
		}
		zero, err := array.Elements[int64](q.ZeroPoints, dtype.Int64)
		if errors.Is(err, fault.ErrType) {
			return nil, fault.Type("PyTorch needs an integer zero point for a whole tensor; quantize per channel, or dequantize: %w", err)
		}
		if err != nil {
			return nil, err
		}
		return nested.Tuple{pickler.Name("torch", "per_tensor_affine"), scale[0], zero[0]}, nil
	}
	scaleType, zeroType := dtype.Float64, dtype.Int64
	if q.ZeroPoints.DType().Kind() == dtype.Float {
		scaleType, zeroType = dtype.Float32, dtype.Float32
	}
	scales, err := w.part(q.Scales, scaleType)
	if err != nil {
		return nil, err
	}
	zeros, err := w.part(q.ZeroPoints, zeroType)
	return nested.Tuple{pickler.Name("torch", "per_channel_affine"), scales, zeros, int64(q.Axis)}, err
}

// packer joins values of a few bits into bytes, low bits first.
type packer struct {
	w       io.Writer
	perByte int
	packed  []byte
	filled  int // values in the last byte
}

func (p *packer) Write(values []byte) (int, error) {
	bits := 8 / p.perByte
	for _, v := range values {
		if v>>bits != 0 {
			return 0, fault.Type("the quantized integer %d does not fit %d bits", v, bits)
		}
		if p.filled == 0 {
			p.packed = append(p.packed, 0)
		}
		p.packed[len(p.packed)-1] |= v << (p.filled * bits)
		p.filled = (p.filled + 1) % p.perByte
	}
	whole := len(p.packed) - min(p.filled, 1)
	_, err := p.w.Write(p.packed[:whole])
	p.packed = append(p.packed[:0], p.packed[whole:]...)
	return len(values), err
}

// finish writes the last byte, and then missing bytes of zero padding.
func (p *packer) finish(missing int64) error {
	_, err := p.w.Write(append(p.packed, make([]byte, missing)...))
	return err
}
