// Package python joins the pickle machine to the classes of Python, NumPy and
// PyTorch, for the formats that hold pickles.
package python

import (
	"slices"

	"github.com/tensorio/tensorio/internal/file/source"
	"github.com/tensorio/tensorio/internal/python/classes/joblib"
	"github.com/tensorio/tensorio/internal/python/classes/numpy"
	"github.com/tensorio/tensorio/internal/python/classes/pandas"
	"github.com/tensorio/tensorio/internal/python/classes/standard"
	"github.com/tensorio/tensorio/internal/python/classes/torch"
	"github.com/tensorio/tensorio/internal/python/pickle/unpickle"
	"github.com/tensorio/tensorio/nested"
)

// libraries are the Python libraries whose classes we understand. Each has a package in classes.
// JAX and dill only wrap NumPy's calls, and fastai PyTorch's, so they are in those packages.
var libraries = []func(*unpickle.Loader) unpickle.Resolver{
	torch.Resolver,
	numpy.Resolver,
	standard.Resolver,
	pandas.Resolver,
	joblib.Resolver,
}

// NewLoader returns a loader that knows all the classes, and any more that only this kind of file has.
func NewLoader(in *source.Source, more ...func(*unpickle.Loader) unpickle.Resolver) *unpickle.Loader {
	return unpickle.NewLoader(in, func(l *unpickle.Loader) unpickle.Resolver {
		resolvers := make([]unpickle.Resolver, 0, len(libraries)+len(more))
		for _, library := range slices.Concat(libraries, more) {
			resolvers = append(resolvers, library(l))
		}
		return func(g nested.Global) *unpickle.Class {
			for _, resolve := range resolvers {
				if class := resolve(g); class != nil {
					return class
				}
			}
			return nil
		}
	})
}
