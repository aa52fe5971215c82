// Package jax reads JAX's arrays inside pickles.
package jax

import (
	"github.com/tensorio/tensorio/internal/python/classes/numpy"
	"github.com/tensorio/tensorio/internal/python/pickle/unpickle"
	"github.com/tensorio/tensorio/nested"
)

// Resolver returns JAX's classes for the pickles of l.
func Resolver(l *unpickle.Loader) unpickle.Resolver {
	return func(g nested.Global) *unpickle.Class {
		switch g {
		case nested.Global{Module: "jax._src.array", Name: "_reconstruct_array"},
			nested.Global{Module: "jax._src.device_array", Name: "reconstruct_device_array"}:
			return numpy.Wrapper(l, g)
		}
		return nil
	}
}
