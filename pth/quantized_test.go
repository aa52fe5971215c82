package pth_test

import (
	"io"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/pth"
	"github.com/tensorio/tensorio/tensor"
)

// withZeroPoint returns the integers 2 and 4 with the scale 0.5: for the whole
// tensor if axis is -1, and otherwise for each channel.
func withZeroPoint(zero float32, axis int) *tensor.Tensor {
	parts := tensor.Quantized{
		Integers:   check.Must(tensor.New([]uint8{2, 4})),
		Scales:     tensor.Scalar(float32(0.5)),
		ZeroPoints: tensor.Scalar(zero),
		Axis:       axis,
	}
	if axis >= 0 {
		parts.Scales = check.Must(tensor.New([]float32{0.5, 0.5}))
		parts.ZeroPoints = check.Must(tensor.New([]float32{zero, zero}))
	}
	return check.Must(tensor.NewQuantized(tensor.QUint8, parts))
}

func TestFractionalZeroPointOfAWholeTensorIsRefused(t *testing.T) {
	err := pth.Write(io.Discard, map[string]any{"weight": withZeroPoint(0.5, -1)})
	check.Fails(t, err, codec.ErrType, "weight", "integer zero point", "per channel")
}

func TestFloatZeroPointsThatPyTorchTakes(t *testing.T) {
	for _, c := range []struct {
		zero float32
		axis int
		want []float32
	}{
		{1, -1, []float32{0.5, 1.5}},
		{0.5, 0, []float32{0.75, 1.75}},
	} {
		loaded := check.Must(pth.LoadBytes(save(withZeroPoint(c.zero, c.axis)))).(*tensor.Tensor)
		check.Equal(t, check.Must(tensor.Values[float32](check.Must(loaded.Dequantize()))), c.want)
	}
}
