package record

import (
	"reflect"

	"github.com/tensorio/tensorio/internal/python/everyday"
	"github.com/tensorio/tensorio/internal/tree/prepare"
)

// decodeSparse reports whether n is one of SciPy's sparse matrices, and s is for a tensor.
func (p *planner) decodeSparse(n *node, s slot) bool {
	if !mayBeSparse(n) {
		return false
	}
	t := s.v.Type()
	element, _ := prepare.Element(t)
	if _, _, numeric := prepare.DTypeOf(element); !numeric && !isTensorType(t) && !p.convertsTensors(t) {
		return false
	}
	tree, _ := n.Value()
	sparse, err := everyday.Sparse(tree, p.scope)
	if err != nil {
		p.reject(n, s, err)
	} else if sparse != nil {
		p.decodeAs(n, s, sparse)
	}
	return err != nil || sparse != nil
}

func mayBeSparse(n *node) bool {
	return n.Child("_shape") != nil || n.Tensors > 1 && n.Child("data") != nil && n.Child("shape") != nil
}

func (p *planner) convertsTensors(t reflect.Type) bool {
	m, err := p.converters.Find(tensorType, fitFor(t))
	return err == nil && m.Fit >= customFit
}
