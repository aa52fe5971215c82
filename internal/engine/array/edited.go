package array

import (
	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/scope"
)

// Edited returns a with edit applied to each run of little-endian elements as it is read.
func (a *Array) Edited(edit func(elements []byte)) *Array {
	start := func(_ *scope.Scope, open opener) (filler, error) {
		fill, err := open(a, dtype.LittleEndian)
		return func(dst []byte, from int64) error {
			if err := fill(dst, from); err != nil {
				return err
			}
			edit(dst)
			return nil
		}, err
	}
	return derive(a.dtype, dtype.LittleEndian, a.shape, &derived{inputs: []*Array{a}, start: start})
}
