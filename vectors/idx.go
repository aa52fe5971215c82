package vectors

import (
	"encoding/binary"
	"math"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/core/lazy"
	"github.com/tensorio/tensorio/tensor"
)

// IDX is the format of MNIST and its kin: one tensor of any shape.
//
// A save keeps uint8, int8, int16, int32, float32 and float64. Smaller floats become
// float32, and other integers and bools int32. Under a name that ends in "-ubyte"
// everything becomes uint8. A value that does not fit is an error.
type IDX struct{}

// Name returns "idx".
func (IDX) Name() string { return "idx" }

// Extensions returns the endings of MNIST's and QMNIST's names. Many other formats use ".idx", so that is not one.
func (IDX) Extensions() []string { return []string{"-ubyte", "-idx2-int"} }

// Traits implements [codec.TraitsProvider].
func (IDX) Traits() codec.Traits {
	return codec.Traits{TypedScalars: true, NumbersAsTensors: true, WeakSignature: true}
}

// A file starts with two zeros, the number of its dtype, and its rank. The dimensions follow.
const idxPrefixSize = 4

var idxDTypes = map[byte]tensor.DType{
	8:  tensor.Uint8,
	9:  tensor.Int8,
	11: tensor.Int16,
	12: tensor.Int32,
	13: tensor.Float32,
	14: tensor.Float64,
}

// Recognize reports whether src has a header, and exactly the size that it says.
func (IDX) Recognize(src *codec.Source) bool {
	l, rest, err := readIDXHeader(src)
	return err == nil && dataSize(l.DType, l.Shape) == rest
}

// Decode implements [codec.Decoder].
func (IDX) Decode(src *codec.Source) (any, error) {
	l, rest, err := readIDXHeader(src)
	if err != nil {
		return nil, err
	}
	return lastTensor(src, l, rest)
}

// readIDXHeader also returns the number of bytes that follow the header.
func readIDXHeader(src *codec.Source) (l codec.Layout, rest int64, err error) {
	head, err := src.Head()
	switch {
	case err != nil:
		return l, 0, err
	case len(head) < idxPrefixSize:
		return l, 0, errCutHeader
	case head[0] != 0 || head[1] != 0 || idxDTypes[head[2]] == "":
		return l, 0, errNotIDX
	}
	rank := int(head[3])
	shape, rest, err := readCounts(src, idxPrefixSize, rank, binary.BigEndian)
	return codec.Layout{DType: idxDTypes[head[2]], Shape: shape, Offset: int64(idxPrefixSize + countSize*rank), BigEndian: true}, rest, err
}

var errNotIDX = codec.Errorf(codec.ErrDamaged, "the file does not start as IDX does, with two zeros and a known type")

// Encode implements [codec.Encoder].
func (c IDX) Encode(dst *codec.Sink, tree any) error {
	leaves, err := leavesOf(dst, tree)
	if err != nil {
		return err
	}
	t, err := onlyTensor(leaves, c.Name())
	if err != nil {
		return err
	}
	rank := len(t.Shape())
	if rank > math.MaxUint8 {
		return codec.Errorf(codec.ErrShape, "idx holds at most %d axes, not %d", math.MaxUint8, rank)
	}
	number := idxNumberFor(t.DType(), dst.Name())
	t, err = t.Convert(idxDTypes[number])
	if err != nil {
		return err
	}
	return writeWithShape(dst, []byte{0, 0, number, byte(rank)}, binary.BigEndian, t)
}

// idxNumberFor returns the number of the dtype that d is saved as.
func idxNumberFor(d tensor.DType, name string) byte {
	const uint8Number, int32Number, float32Number = 8, 12, 13
	if saysUint8().MatchString(name) { // most readers of MNIST trust the name
		return uint8Number
	}
	for number, held := range idxDTypes {
		if held == d {
			return number
		}
	}
	if d.Kind() == tensor.KindFloat && d.Size() < tensor.Float32.Size() {
		return float32Number
	}
	return int32Number
}

var saysUint8 = lazy.Regexp(`(?i)-ubyte(\.\w+)?$`)
