package codec

import (
	"slices"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/file/source"
	"github.com/tensorio/tensorio/tensor"
)

// Part is a box of a tensor, which is costly to open.
type Part struct {
	Start, Shape []int
	// Open returns the box's elements, unread. The first read that touches the box calls it.
	Open func() (*tensor.Tensor, error)
}

// TensorOfParts returns, unread, the tensor that the parts fill with no gap and no overlap.
// The name is for errors. A read of more than Limits.ExpandedBytes opens all the parts, to learn what they store.
func (s *Source) TensorOfParts(d tensor.DType, shape []int, name string, parts []Part) (*tensor.Tensor, error) {
	t, err := plainDType(d)
	if err != nil {
		return nil, err
	}
	sc := s.inner().Scope()
	pieces := make([]array.LazyPiece, len(parts))
	for i, p := range parts {
		p.Shape = slices.Clone(p.Shape)
		open := func(*scope.Scope) (*array.Array, error) { return p.open(d) }
		pieces[i] = array.LazyPiece{Start: slices.Clone(p.Start), Shape: p.Shape, Open: source.NewLazy(sc, open)}
	}
	wrapErr := func(err error) error { return fault.InFile(fault.AtKey(err, name), s.Name()) }
	a, err := array.JoinUnmeasured(t, slices.Clone(shape), pieces, !s.IsLocal(), wrapErr, sc)
	if err != nil {
		return nil, fault.AsDamaged(err)
	}
	return s.inner().TrackTensor(a), nil
}

func (p Part) open(d tensor.DType) (*array.Array, error) {
	t, err := p.Open()
	if err != nil {
		return nil, err
	}
	a := (*array.Array)(t).Resolve()
	if a.Err() == nil && (t.DType() != d || !slices.Equal(a.Shape(), p.Shape)) {
		return nil, fault.Damaged("the part at %v should be %s%v, but is %s", p.Start, d, p.Shape, t)
	}
	return a, a.Err()
}

// Later returns a large value that is no tensor, and must go straight into a nested.Dict. A Load calls
// read at once. In an open file the dict calls it when it is first asked for the value, and gives a tensor
// whose Err is the cause if it fails. One load's reads never run at once. The path is for errors,
// and hasTensors says whether the value would hold any.
func (s *Source) Later(path string, hasTensors bool, read func() (any, error)) (any, error) {
	return s.inner().Later(path, hasTensors, read)
}
