package record

import (
	"slices"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/saturate"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/tree/bridge"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// decodeTextAsList reports whether a is text with axes, and decodes it as lists of strings.
// Some formats save such lists as one tensor, which must load into whatever the lists would.
func (p *planner) decodeTextAsList(n *node, s slot, a *array.Array) bool {
	shape := a.Shape()
	if a.DType().Kind() != dtype.Text || len(shape) == 0 || slices.Contains(shape[1:], 0) {
		return false
	}
	if !p.reserveCopy(saturate.Mul(a.Count(), numberBytes*int64(len(shape)))) {
		return true
	}
	p.decodeOrDefault(n, s, func() {
		texts, err := tensor.Strings(bridge.Tensor(a.Under(p.scope)))
		if err != nil {
			p.reject(n, s, err)
			return
		}
		p.decodeAs(n, s, listsOf(texts, shape))
	})
	return true
}

func listsOf(texts []string, shape []int) any {
	if len(shape) == 0 {
		return texts[0]
	}
	items := make([]any, shape[0])
	for i := range items {
		count := len(texts) / len(items)
		items[i] = listsOf(texts[i*count:][:count], shape[1:])
	}
	return nested.NewList(items...)
}
