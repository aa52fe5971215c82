// Package python joins the pickle machine to the classes of Python, NumPy and
// PyTorch, for the formats that hold pickles.
package python

import (
	"io"

	"github.com/tensorio/tensorio/internal/python/classes/dill"
	"github.com/tensorio/tensorio/internal/python/classes/fastai"
	"github.com/tensorio/tensorio/internal/python/classes/jax"
	"github.com/tensorio/tensorio/internal/python/classes/pandas"

	"github.com/tensorio/tensorio/internal/file/source"
	"github.com/tensorio/tensorio/internal/python/classes/joblib"
	"github.com/tensorio/tensorio/internal/python/classes/numpy"
	"github.com/tensorio/tensorio/internal/python/classes/standard"
	"github.com/tensorio/tensorio/internal/python/classes/torch"
	"github.com/tensorio/tensorio/internal/python/pickle/unpickle"
	"github.com/tensorio/tensorio/nested"
)

// libraries are the Python libraries whose classes we understand. Each has a package in classes.
var libraries = []func(*unpickle.Loader) unpickle.Resolver{
	torch.Resolver,
	numpy.Resolver,
	standard.Resolver,
	jax.Resolver,
	dill.Resolver,
	fastai.Resolver,
	pandas.Resolver,
	joblib.Resolver,
}

// NewLoader returns a loader that knows all the classes.
func NewLoader(in *source.Source) *unpickle.Loader {
	return unpickle.NewLoader(in, func(l *unpickle.Loader) unpickle.Resolver {
		resolvers := make([]unpickle.Resolver, len(libraries))
		for i, library := range libraries {
			resolvers[i] = library(l)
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

// Load reads one pickle from r, and no byte past its end.
func Load(in *source.Source, r io.Reader) (any, error) {
	l := NewLoader(in)
	return l.Load(l.FromStream(r, true), nil)
}
