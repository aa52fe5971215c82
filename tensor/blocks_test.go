package tensor_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/tensor"
)

// quantized returns blocks in memory, and the float32 tensor that they stand for.
func quantized(shape ...int) (blocks, decoded *tensor.Tensor) {
	count := 1
	for _, dim := range shape {
		count *= dim
	}
	values, random := make([]float32, count), rand.New(rand.NewPCG(1, 2))
	for i := range values {
		values[i] = float32(random.NormFloat64())
	}
	lazy := check.Must(check.Must(tensor.New(values, shape...)).Convert(tensor.Q5_0))
	blocks = check.Must(tensor.FromBytes(tensor.Q5_0, check.Must(tensor.Bytes(lazy)), shape...))
	return blocks, check.Must(tensor.New(check.Must(tensor.Values[float32](lazy)), shape...))
}

func TestViewsOfBlocks(t *testing.T) {
	type T = *tensor.Tensor
	blocks, decoded := quantized(4, 6, 4096)
	for name, c := range map[string]struct {
		view  func(T) (T, error)
		whole bool
	}{
		"all":          {func(x T) (T, error) { return x, nil }, true},
		"rows":         {func(x T) (T, error) { return x.Slice(1, 1, 4) }, true},
		"no rows":      {func(x T) (T, error) { return x.Slice(1, 1, 1) }, true},
		"every other":  {func(x T) (T, error) { return x.Step(0, 2) }, true},
		"blocks":       {func(x T) (T, error) { return x.Slice(2, 32, 96) }, true},
		"outer axes":   {func(x T) (T, error) { return x.Permute(1, 0, 2) }, true},
		"longer rows":  {func(x T) (T, error) { return x.Reshape(4, -1) }, true},
		"reordered":    {func(x T) (T, error) { return check.Must(x.Permute(1, 0, 2)).Reshape(24, -1) }, true},
		"shifted":      {func(x T) (T, error) { return x.Slice(2, 5, 37) }, false},
		"column":       {func(x T) (T, error) { return x.Slice(2, 64, 65) }, false},
		"stepped":      {func(x T) (T, error) { return x.Step(2, 2) }, false},
		"transposed":   {func(x T) (T, error) { return x.Permute(0, 2, 1) }, false},
		"shorter rows": {func(x T) (T, error) { return x.Reshape(-1, 16) }, false},
		"mixed up":     {func(x T) (T, error) { return check.Must(x.Permute(0, 2, 1)).Reshape(-1, 32) }, false},
	} {
		t.Run(name, func(t *testing.T) {
			view, want := check.Must(c.view(blocks)), check.Must(tensor.Values[float64](check.Must(c.view(decoded))))
			check.Equal(t, view.DType(), tensor.Q5_0)
			check.Equal(t, check.Must(tensor.Values[float64](view)), want)
			chunks := []float64{}
			for chunk, err := range tensor.Chunks[float64](view) {
				chunks = append(chunks, check.Must(chunk, err)...)
			}
			check.Equal(t, chunks, want)

			stored, err := tensor.Bytes(view)
			if !c.whole {
				check.Fails(t, err, codec.ErrShape, "splits the blocks of q5_0", "convert it to float32")
				return
			}
			check.Equal(t, check.Must(tensor.Values[uint8](check.Must(view.Blocks()))), stored)
			check.Equal(t, check.Must(tensor.Values[float64](check.Must(tensor.FromBytes(tensor.Q5_0, stored, view.Shape()...)))), want)
		})
	}
}

func TestBlockDTypes(t *testing.T) {
	elements, bytes := tensor.Q4K.Block()
	check.Equal(t, []int{elements, bytes, tensor.Q4K.Size()}, []int{256, 144, 0})
	check.Equal(t, check.Must(tensor.ParseDType("q4_k")).Kind(), tensor.KindBlock)

	blocks, decoded := quantized(2, 64)
	check.Equal(t, check.Must(blocks.Blocks()).String(), "uint8[2 44]")
	if floats := check.Must(blocks.Convert(tensor.Float32)); blocks.Identity() == floats.Identity() {
		t.Errorf("%v and %v have one identity, want two", blocks, floats)
	}
	check.Equal(t, check.Must(tensor.Bytes(check.Must(blocks.Convert(tensor.Q8_0)))), check.Must(tensor.Bytes(check.Must(decoded.Convert(tensor.Q8_0)))))
	check.Equal(t, check.Must(tensor.Bytes(check.Must(blocks.Dequantize()))), check.Must(tensor.Bytes(decoded)))

	fails := func(_ *tensor.Tensor, err error) error { return err }
	check.Fails(t, fails(decoded.Blocks()), codec.ErrType, "float32 has no blocks")
	check.Fails(t, fails(decoded.Convert(tensor.Q4K)), codec.ErrType, "llama-quantize")
	check.Fails(t, fails(check.Must(decoded.Slice(1, 0, 48)).Convert(tensor.Q8_0)), codec.ErrShape, "multiple of 32")
	check.Fails(t, fails(blocks.Reinterpret("V0")), codec.ErrType, "Blocks")
	check.Fails(t, fails(blocks.Convert("S3")), codec.ErrType, "q5_0")
	check.Fails(t, fails(tensor.FromBytes(tensor.Q8_0, make([]byte, 34), 2, 16)), codec.ErrShape, "multiple of 32")
	check.Fails(t, fails(tensor.FromBytes(tensor.Q8_0, make([]byte, 35), 32)), codec.ErrShape, "34 bytes")
	_, err := tensor.ParseDType(`record0{"a":q8_0@0}`)
	check.Fails(t, err, codec.ErrType)
	_, err = tensor.View[uint8](blocks)
	check.Fails(t, err, codec.ErrType, "Blocks method")
}

func TestQuantizingNamesWhatDoesNotFit(t *testing.T) {
	values := make([]float32, 3<<16)
	values[2<<16+77] = float32(math.Inf(-1))
	_, err := tensor.Bytes(check.Must(check.Must(tensor.New(values, 3, 1<<16)).Convert(tensor.Q8_0)))
	check.Fails(t, err, codec.ErrType, "element [2 77] is -Inf, which q8_0 cannot hold")
}
