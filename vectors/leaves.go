package vectors

import (
	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// leavesOf starts a save, and returns what it is to write.
func leavesOf(dst *codec.Sink, tree any) ([]codec.Leaf, error) {
	if err := dst.CheckOptions(); err != nil {
		return nil, err
	}
	return dst.Flatten(tree)
}

// onlyTensor returns the one leaf of a tree, whose name the file has no place for.
func onlyTensor(leaves []codec.Leaf, format string) (*tensor.Tensor, error) {
	if len(leaves) != 1 {
		return nil, codec.Errorf(codec.ErrType, "%s holds one tensor, whose rows are of one length, but got %d values", format, len(leaves))
	}
	return tensorOf(leaves[0], format)
}

func tensorOf(leaf codec.Leaf, format string) (*tensor.Tensor, error) {
	switch v := leaf.Value.(type) {
	case []byte:
		return tensor.New(v)
	case *tensor.Tensor:
		return v, codec.AtKey(codec.CheckDense(v, format), leaf.Path)
	}
	return nil, codec.AtKey(codec.Errorf(codec.ErrType, "%s holds a tensor, not %s", format, nested.Describe(leaf.Value)), leaf.Path)
}
