package codec

import (
	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/tree/prepare"
	"github.com/tensorio/tensorio/tensor"
)

// Casts returns the dtype that [CastFloats] asks for, or "", and whether [Densify] was given.
func (s *Sink) Casts() (to tensor.DType, densify bool) {
	sc := s.inner().Scope()
	return tensor.DType(sc.CastFloats), sc.Densify
}

// Cast converts t as [CastFloats] of that dtype does, and corrects the total
// of the progress. It is for a format with the trait ChoosesCasts.
func (s *Sink) Cast(t *tensor.Tensor, to tensor.DType) (*tensor.Tensor, error) {
	before := (*array.Array)(t).Resolve()
	after, err := prepare.CastFloats(before, dtype.Type(to))
	if err != nil {
		return nil, err
	}
	s.inner().Meter().Resize(after.Size() - before.Size())
	return (*tensor.Tensor)(after.Under(s.inner().Scope())), nil
}
