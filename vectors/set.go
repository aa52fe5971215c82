package vectors

import (
	"strings"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/tensor"
)

// Set is a format for a matrix with one vector in each row. Its files do not say their dtype, so each dtype is a format.
//
// A save converts integers and bools to that dtype, and fails if one does not
// fit. It refuses a dtype that float32 would round; see [codec.CastFloats].
type Set string

// In the formats of TEXMEX and Faiss, each row starts with its length. A read
// checks the rows that it touches, and copies them even from a mapped file.
const (
	FVecs Set = "fvecs" // float32
	IVecs Set = "ivecs" // int32
	BVecs Set = "bvecs" // uint8
)

// The formats of DiskANN and Big ANN have the shape in a header.
const (
	FBin  Set = "fbin"  // float32
	U8Bin Set = "u8bin" // uint8
	I8Bin Set = "i8bin" // int8
	IBin  Set = "ibin"  // int32, and perhaps as many float32 distances
)

var setDTypes = map[Set]tensor.DType{
	FVecs: tensor.Float32,
	IVecs: tensor.Int32,
	BVecs: tensor.Uint8,
	FBin:  tensor.Float32,
	U8Bin: tensor.Uint8,
	I8Bin: tensor.Int8,
	IBin:  tensor.Int32,
}

// Name returns s, such as "fvecs".
func (s Set) Name() string { return string(s) }

// Extensions returns the name after a dot.
func (s Set) Extensions() []string { return []string{"." + s.Name()} }

// Traits implements [codec.TraitsProvider]. A file starts with a count, which may look like any signature.
func (Set) Traits() codec.Traits {
	return codec.Traits{TypedScalars: true, NumbersAsTensors: true, AnyContent: true}
}

func (s Set) hasHeader() bool { return strings.HasSuffix(s.Name(), "bin") }

// Decode implements [codec.Decoder].
func (s Set) Decode(src *codec.Source) (any, error) {
	if s.hasHeader() {
		return decodeBin(src, setDTypes[s])
	}
	return decodeVecs(src, setDTypes[s])
}

// Encode implements [codec.Encoder].
func (s Set) Encode(dst *codec.Sink, tree any) error {
	leaves, err := leavesOf(dst, tree)
	if err != nil {
		return err
	}
	if s == IBin && len(leaves) == 2 {
		return encodeNeighbours(dst, leaves)
	}
	t, err := onlyTensor(leaves, s.Name())
	if err != nil {
		return err
	}
	matrix, err := matrixOf(t, setDTypes[s])
	if err != nil {
		return err
	}
	if s.hasHeader() {
		return encodeBin(dst, matrix)
	}
	return encodeVecs(dst, matrix)
}

// matrixOf returns t converted to d, if it is a matrix that a Set can hold.
func matrixOf(t *tensor.Tensor, d tensor.DType) (*tensor.Tensor, error) {
	if len(t.Shape()) != 2 {
		return nil, codec.Errorf(codec.ErrShape, "a vector set is a matrix with a vector in each row, not %s; reshape it", t)
	}
	if d == tensor.Float32 && t.DType() != d && t.DType().Size() >= d.Size() {
		return nil, codec.Errorf(codec.ErrType, "the format holds float32, which may round %s; convert it, or for floats use %w",
			t.DType(), codec.Cure("codec.CastFloats"))
	}
	return t.Convert(d)
}
