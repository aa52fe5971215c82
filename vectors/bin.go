package vectors

import (
	"encoding/binary"
	"slices"
	"strings"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// The keys of an .ibin that has distances.
const (
	idsKey       = "ids"
	distancesKey = "distances"
)

// decodeBin reads the number of rows, the number of columns, and the elements.
func decodeBin(src *codec.Source, d tensor.DType) (any, error) {
	const headerSize = 2 * countSize
	shape, rest, err := readCounts(src, 0, 2, binary.LittleEndian)
	if err != nil {
		return nil, err
	}
	size := dataSize(d, shape)
	if hasDistances := d == tensor.Int32 && size > 0 && rest-size == size; !hasDistances {
		return lastTensor(src, codec.Layout{DType: d, Shape: shape, Offset: headerSize}, rest)
	}
	ids, err := src.Tensor(headerSize, d, shape...)
	if err != nil {
		return nil, err
	}
	distances, err := src.Tensor(headerSize+size, tensor.Float32, shape...)
	if err != nil {
		return nil, err
	}
	return nested.NewDict(nested.Entry{Key: idsKey, Value: ids}, nested.Entry{Key: distancesKey, Value: distances}), nil
}

func encodeBin(dst *codec.Sink, matrices ...*tensor.Tensor) error {
	return writeWithShape(dst, nil, binary.LittleEndian, matrices...)
}

// encodeNeighbours writes an .ibin of two leaves.
func encodeNeighbours(dst *codec.Sink, leaves []codec.Leaf) error {
	ids, err := matrixNamed(leaves, idsKey, tensor.Int32)
	if err != nil {
		return err
	}
	distances, err := matrixNamed(leaves, distancesKey, tensor.Float32)
	if err != nil {
		return err
	}
	if !slices.Equal(ids.Shape(), distances.Shape()) || ids.Len() == 0 {
		return codec.Errorf(codec.ErrShape, "the ids and the distances must have one shape that is not empty, but have %v and %v", ids.Shape(), distances.Shape())
	}
	return encodeBin(dst, ids, distances)
}

func matrixNamed(leaves []codec.Leaf, key string, d tensor.DType) (*tensor.Tensor, error) {
	at := slices.IndexFunc(leaves, func(leaf codec.Leaf) bool { return strings.EqualFold(leaf.Path, key) })
	if at < 0 {
		return nil, codec.Errorf(codec.ErrType, "ibin holds one tensor, or two named %q and %q, but got %.200q and %.200q",
			idsKey, distancesKey, leaves[0].Path, leaves[1].Path)
	}
	t, err := tensorOf(leaves[at], IBin.Name())
	if err != nil {
		return nil, err
	}
	t, err = matrixOf(t, d)
	return t, codec.AtKey(err, key)
}
