package tensor_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"sync/atomic"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/npz"
	"github.com/tensorio/tensorio/tensor"
)

func ExampleCompute() {
	packed, err := tensor.New([]int16{0, 10, 20, 30, 40, 50}, 2, 3)
	if err != nil {
		log.Fatal(err)
	}
	kelvin, err := tensor.Compute(packed.Shape(), 1, func(p *tensor.Pass) (tensor.Fill[float32], error) {
		read, err := tensor.Reader[float32](p, packed)
		return func(dst []float32, first int64) error {
			if err := read(dst, first); err != nil {
				return err
			}
			for i := range dst {
				dst[i] = dst[i]*0.5 + 273
			}
			return nil
		}, err
	}, packed)
	if err != nil {
		log.Fatal(err)
	}
	row, err := kelvin.Slice(0, 1, 2) // only this row is computed
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(tensor.Values[float32](row))
	// Output: [288 293 298] <nil>
}

// NumPy's "S3" has no Go type.
func ExampleComputeBytes() {
	lower, err := tensor.FromBytes("S3", []byte("onetwo"), 2)
	if err != nil {
		log.Fatal(err)
	}
	upper, err := tensor.ComputeBytes("S3", lower.Shape(), 1, func(p *tensor.Pass) (tensor.Fill[byte], error) {
		read, err := tensor.BytesReader(p, lower)
		return func(dst []byte, first int64) error {
			err := read(dst, first)
			copy(dst, bytes.ToUpper(dst))
			return err
		}, err
	}, lower)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(tensor.Strings(upper))
	// Output: [ONE TWO] <nil>
}

// The start function runs once for each read, so it is the place to build a table.
func ExamplePass() {
	squares, err := tensor.Compute([]int{4}, 1, func(p *tensor.Pass) (tensor.Fill[int64], error) {
		if err := p.CheckAlloc(4 * 8); err != nil {
			return nil, err
		}
		table := []int64{0, 1, 4, 9}
		return func(dst []int64, first int64) error {
			copy(dst, table[first:])
			return p.Context().Err()
		}, nil
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(tensor.Values[int](squares))
	// Output: [0 1 4 9] <nil>
}

func ExampleRecordOf() {
	point, err := tensor.RecordOf(2, []tensor.Field{{Name: "x", DType: tensor.Uint8}, {Name: "y", DType: tensor.Int8, Offset: 1}})
	if err != nil {
		log.Fatal(err)
	}
	points, err := tensor.FromBytes(point, []byte{1, 2, 3, 0xff}, 2)
	if err != nil {
		log.Fatal(err)
	}
	y, err := points.Field("y")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(tensor.Values[int](y))
	// Output: [2 -1] <nil>
}

func ramp(rows, columns int, step int32) *tensor.Tensor {
	values := make([]int32, rows*columns)
	for i := range values {
		values[i] = step * int32(i)
	}
	return check.Must(tensor.New(values, rows, columns))
}

// doubled computes 2x by rows, and counts the elements that it makes.
func doubled(x *tensor.Tensor, made *atomic.Int64) *tensor.Tensor {
	columns := x.Shape()[1]
	return check.Must(tensor.Compute(x.Shape(), columns, func(p *tensor.Pass) (tensor.Fill[int32], error) {
		read, err := tensor.Reader[int32](p, x)
		return func(dst []int32, first int64) error {
			if len(dst)%columns != 0 || first%int64(columns) != 0 {
				return fmt.Errorf("%d elements from %d are not whole rows of %d", len(dst), first, columns)
			}
			made.Add(int64(len(dst)))
			err := read(dst, first)
			for i := range dst {
				dst[i] *= 2
			}
			return err
		}, err
	}, x))
}

func TestAComputedTensorIsLikeAnyOther(t *testing.T) {
	const rows, columns = 700, 1001
	got, want := doubled(ramp(rows, columns, 1), new(atomic.Int64)), ramp(rows, columns, 2)
	for name, view := range map[string]func(*tensor.Tensor) (*tensor.Tensor, error){
		"whole":      func(x *tensor.Tensor) (*tensor.Tensor, error) { return x, nil },
		"columns":    func(x *tensor.Tensor) (*tensor.Tensor, error) { return x.Slice(1, 5, 900) },
		"transposed": func(x *tensor.Tensor) (*tensor.Tensor, error) { return x.Permute(1, 0) },
		"converted":  func(x *tensor.Tensor) (*tensor.Tensor, error) { return x.Convert(tensor.Float64) },
		"taken":      func(x *tensor.Tensor) (*tensor.Tensor, error) { return x.Take(0, []int{9, 3, 699}) },
		"joined":     func(x *tensor.Tensor) (*tensor.Tensor, error) { return tensor.Concat(1, x, want, x) },
		"flat":       func(x *tensor.Tensor) (*tensor.Tensor, error) { return check.Must(x.Reshape(-1)).Slice(0, 7, 500_000) },
	} {
		t.Run(name, func(t *testing.T) {
			wanted := check.Must(tensor.Bytes(check.Must(view(want))))
			check.Equal(t, check.Must(tensor.Bytes(check.Must(view(got)))), wanted)
			var streamed bytes.Buffer
			check.Must(check.Must(view(got)).WriteTo(&streamed))
			check.Equal(t, streamed.Bytes(), wanted)
		})
	}
}

func TestASliceComputesOnlyItsRowsInPlace(t *testing.T) {
	var made atomic.Int64
	rows := check.Must(doubled(ramp(1000, 100, 1), &made).Slice(0, 10, 13))
	check.Equal(t, made.Load(), 0)
	check.Equal(t, check.Must(tensor.Values[int](rows))[0], 2000)
	check.Equal(t, made.Load(), 300)

	dst := make([]float32, 50)
	var filled *float32
	generated := check.Must(tensor.Compute([]int{50}, 1, func(*tensor.Pass) (tensor.Fill[float32], error) {
		return func(tile []float32, _ int64) error { filled = &tile[0]; return nil }, nil
	}))
	check.OK(t, tensor.ReadInto(dst, generated))
	check.Same(t, filled, &dst[0])
}

func TestAComputedTensorHasItsFilesContextLimitsAndChecksum(t *testing.T) {
	var file bytes.Buffer
	check.OK(t, npz.Write(&file, map[string]any{"x": ramp(600, 1000, 1)}))
	open := func(opts ...codec.Option) *tensor.Tensor {
		f := check.Must(npz.OpenReaderAt(bytes.NewReader(file.Bytes()), int64(file.Len()), opts...))
		t.Cleanup(func() { check.OK(t, f.Close()) })
		return doubled(check.Must(f.Tensor("x")), new(atomic.Int64))
	}
	ctx, cancel := context.WithCancel(t.Context())
	x := open(codec.Context(ctx))
	cancel()
	_, err := x.WriteTo(io.Discard)
	check.Fails(t, err, context.Canceled)

	_, err = tensor.Bytes(open(codec.WithLimits(codec.Limits{Memory: 1 << 20})))
	check.Fails(t, err, codec.ErrLimit, "Limits.Memory")

	file.Bytes()[file.Len()/2] ^= 1
	_, err = tensor.Bytes(open())
	check.Fails(t, err, codec.ErrDamaged, "CRC-32")
}

func TestComputeRefusesMisuse(t *testing.T) {
	x, own := ramp(2, 3, 1), errors.New("no luck")
	read := func(start func(*tensor.Pass) (tensor.Fill[int32], error)) error {
		_, err := tensor.Bytes(check.Must(tensor.Compute([]int{8}, 1, start, x)))
		return err
	}
	check.Fails(t, read(func(*tensor.Pass) (tensor.Fill[int32], error) { return nil, own }), own)
	check.Fails(t, read(func(p *tensor.Pass) (tensor.Fill[int32], error) { return tensor.Reader[int32](p, x) }), codec.ErrShape, "[2 3]")
	check.Fails(t, read(func(p *tensor.Pass) (tensor.Fill[int32], error) {
		return func([]int32, int64) error {
			_, err := tensor.Reader[int32](p, x)
			return err
		}, nil
	}), errors.ErrUnsupported, "start function")

	_, err := tensor.Compute[int32]([]int{8}, 3, nil)
	check.Fails(t, err, codec.ErrShape, "units of 3")
	_, err = tensor.ComputeBytes(tensor.Q8_0, []int{32}, 32, nil)
	check.Fails(t, err, codec.ErrType, "q8_0")
}
