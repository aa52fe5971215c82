package codec_test

import (
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/tensor"
)

// decoderFunc is a format that is only its Decode.
type decoderFunc func(*codec.Source) (any, error)

func (decoderFunc) Name() string                            { return "func" }
func (decoderFunc) Extensions() []string                    { return []string{".func"} }
func (d decoderFunc) Decode(src *codec.Source) (any, error) { return d(src) }

func loadInts(data []byte, describe func(*codec.Source) (*tensor.Tensor, error)) ([]int, error) {
	tree, err := codec.LoadBytes(decoderFunc(func(src *codec.Source) (any, error) { return describe(src) }), data)
	if err != nil {
		return nil, err
	}
	return tensor.Values[int](tree.(*tensor.Tensor))
}

func TestLayouts(t *testing.T) {
	data := []byte{0, 1, 2, 3, 4, 5, 0b11_10_01_00}
	for _, c := range []struct {
		layout codec.Layout
		want   []int
		kind   error
	}{
		{layout: codec.Layout{DType: tensor.Uint8, Shape: []int{2, 2}, Offset: 1, Strides: []int64{1, 3}}, want: []int{1, 4, 2, 5}},
		{layout: codec.Layout{DType: tensor.Uint8, Shape: []int{3}, Offset: 2, Strides: []int64{0}}, want: []int{2, 2, 2}},
		{layout: codec.Layout{DType: tensor.Uint16, Offset: 1, BigEndian: true}, want: []int{0x0102}},
		{layout: codec.Layout{DType: tensor.Uint8, Shape: []int{3}, Offset: 6, Bits: 2}, want: []int{0, 1, 2}},
		{layout: codec.Layout{DType: tensor.Int8, Shape: []int{4}, Offset: 6, Bits: 2}, want: []int{0, 1, -2, -1}},
		{layout: codec.Layout{DType: tensor.Uint8, Shape: []int{2}, Strides: []int64{7}}, kind: codec.ErrTruncated},
		{layout: codec.Layout{DType: tensor.Uint8, Shape: []int{2}, Offset: 3, Strides: []int64{-1}}, kind: codec.ErrDamaged},
		{layout: codec.Layout{DType: tensor.Uint8, Shape: []int{2}, Strides: []int64{1, 1}}, kind: codec.ErrDamaged},
		{layout: codec.Layout{DType: tensor.Uint8, Shape: []int{2}, Compression: codec.Zlib, StoredBytes: 7}, kind: codec.ErrDamaged},
		{layout: codec.Layout{DType: tensor.Uint8, Compression: 9}, kind: errors.ErrUnsupported},
		{layout: codec.Layout{DType: tensor.Uint16, Bits: 4}, kind: codec.ErrType},
		{layout: codec.Layout{DType: tensor.QInt8, Shape: []int{2}}, kind: codec.ErrType},
	} {
		got, err := loadInts(data, func(src *codec.Source) (*tensor.Tensor, error) { return src.TensorAt(c.layout) })
		if c.kind != nil {
			check.Fails(t, err, c.kind)
			continue
		}
		check.OK(t, err)
		check.Equal(t, got, c.want)
	}
}

func TestPieces(t *testing.T) {
	load := func(secondStart int) ([]int, error) {
		return loadInts([]byte{1, 4, 2, 3, 5, 6}, func(src *codec.Source) (*tensor.Tensor, error) {
			return src.TensorOfPieces(tensor.Uint8, []int{2, 3}, []codec.Piece{
				{Start: []int{0, 0}, Layout: codec.Layout{DType: tensor.Uint8, Shape: []int{2, 1}}},
				{Start: []int{0, secondStart}, Layout: codec.Layout{DType: tensor.Uint8, Shape: []int{2, 2}, Offset: 2}},
			})
		})
	}
	check.Equal(t, check.Must(load(1)), []int{1, 2, 3, 4, 5, 6})
	_, err := load(0)
	check.Fails(t, err, codec.ErrDamaged, "overlap or leave a gap")
	_, err = load(2)
	check.Fails(t, err, codec.ErrDamaged, "does not fit")
}

func TestKindsAreTheLibrarys(t *testing.T) {
	check.Equal(t,
		[]error{codec.ErrDamaged, codec.ErrTruncated, codec.ErrUnknownFormat, codec.ErrLimit, codec.ErrNotFound, codec.ErrAmbiguous, codec.ErrType, codec.ErrShape, codec.ErrChanged},
		[]error{fault.ErrDamaged, fault.ErrTruncated, fault.ErrUnknownFormat, fault.ErrLimit, fault.ErrNotFound, fault.ErrAmbiguous, fault.ErrType, fault.ErrShape, fault.ErrChanged})
}

func TestOffsetsCountFromTheStartOfAStream(t *testing.T) {
	after := func(header int64) (any, error) {
		stream := strings.NewReader(strings.Repeat("h", int(header)) + "\x01\x02" + strings.Repeat("t", 1000))
		return codec.Read(decoderFunc(func(src *codec.Source) (any, error) {
			check.Must(io.CopyN(io.Discard, src.Reader(), header))
			return src.Tensor(header, tensor.Uint8, 2)
		}), stream)
	}
	check.Equal(t, check.Must(tensor.Values[int](check.Must(after(512)).(*tensor.Tensor))), []int{1, 2})
	_, err := after(513)
	check.Fails(t, err, errors.ErrUnsupported, "Source.Section")
}

func TestAReadDuringDecodeLeavesTheResultRowMajor(t *testing.T) {
	tree := check.Must(codec.LoadBytes(decoderFunc(func(src *codec.Source) (any, error) {
		matrix := check.Must(src.TensorAt(codec.Layout{DType: tensor.Uint8, Shape: []int{2, 2}, Fortran: true}))
		_, err := tensor.Values[float64](matrix)
		return matrix, err
	}), []byte{1, 3, 2, 4}))
	check.Equal(t, check.Must(tensor.View[uint8](tree.(*tensor.Tensor))), []uint8{1, 2, 3, 4})
}
