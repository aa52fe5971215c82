package prepare

import (
	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/options"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/tree/walk"
	"github.com/tensorio/tensorio/tensor"
)

// CheckLoad returns an error if the load that produced tree ignored an option. A load does not apply
// TensorsOnly, Densify or CastFloats, so it accepts each only if applying it would change nothing.
func CheckLoad(tree any, sc *scope.Scope) error {
	if sc.Check(options.Load) == nil {
		return nil
	}
	if sc.TensorsOnly || sc.Densify || sc.CastFloats != "" {
		useSatisfied(tree, sc)
	}
	return sc.Check(options.Load)
}

// useSatisfied marks TensorsOnly, Densify and CastFloats as used if they would leave the tree unchanged.
func useSatisfied(tree any, sc *scope.Scope) {
	var hasTensor, hasOther, needsDensify, needsCast bool
	err := walk.Leaves(tree, false, sc, func(_ string, leaf any, _ bool) error {
		t, ok := leaf.(*tensor.Tensor)
		if !ok {
			hasOther = true
			return nil
		}
		a := (*array.Array)(t).Resolve()
		encoded := a.Quantization() != nil || a.DType().IsBlock()
		hasTensor = true
		needsDensify = needsDensify || encoded || a.Sparse() != nil
		needsCast = needsCast || a.DType() != sc.CastFloats && (encoded || a.DType().Kind() == dtype.Float)
		return nil
	})
	if err != nil || !hasTensor {
		return
	}
	if !hasOther {
		sc.Use(options.TensorsOnly)
	}
	if !needsDensify {
		sc.Use(options.Densify)
	}
	if !needsCast {
		sc.Use(options.CastFloats)
	}
}
