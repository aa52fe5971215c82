// Package dill reads the arrays that dill writes in its own way.
package dill

import (
	"github.com/tensorio/tensorio/internal/python/classes/numpy"
	"github.com/tensorio/tensorio/internal/python/pickle/unpickle"
	"github.com/tensorio/tensorio/nested"
)

// Resolver returns dill's classes for the pickles of l.
func Resolver(l *unpickle.Loader) unpickle.Resolver {
	return func(g nested.Global) *unpickle.Class {
		if g.Name == "_create_array" && (g.Module == "dill._dill" || g.Module == "dill.dill") {
			return numpy.Wrapper(l, g)
		}
		return nil
	}
}
