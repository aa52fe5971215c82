// Package numpy reads and writes NumPy's arrays and scalars inside pickles.
package numpy

import (
	"slices"
	"strings"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/python/pickle/unpickle"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// NumPy 1 and 2 both load the first name without a warning. An array that was loaded with
// the second keeps it, because torch.load allows functions by name.
const multiarray, multiarray2 = "numpy.core.multiarray", "numpy._core.multiarray"

func multiarrayOf(numpy2 bool) string {
	if numpy2 {
		return multiarray2
	}
	return multiarray
}

var (
	ndarray     = nested.Global{Module: "numpy", Name: "ndarray"}
	maskedArray = nested.Global{Module: "numpy.ma", Name: "MaskedArray"}
)

// origin records what a tensor was in NumPy, so that a save can restore it.
type origin struct {
	checkpoint bool          // it came from torch.save, not from a plain pickle
	class      nested.Global // empty for a scalar
	dtype      dtype.Type
	fortran    bool
	numpy2     bool           // its file has NumPy 2's names
	wrapper    *nested.Object // another library's call that made it, without the state
}

// CameFrom reports whether a was loaded as a NumPy array from the given kind of
// file: a checkpoint or a plain pickle.
func CameFrom(a *array.Array, checkpoint bool) bool {
	o, ok := a.Origin().(*origin)
	return ok && o.checkpoint == checkpoint
}

// reader turns the NumPy calls of one file into tree values.
type reader struct {
	*unpickle.Loader
	dtypes map[*nested.Object]*element
	numpy2 bool
}

func newReader(l *unpickle.Loader) *reader {
	return &reader{Loader: l, dtypes: map[*nested.Object]*element{}}
}

func (r *reader) noteModule(g nested.Global) {
	r.numpy2 = r.numpy2 || strings.HasPrefix(g.Module, "numpy._core.")
}

// Resolver returns NumPy's classes for the pickles of l.
func Resolver(l *unpickle.Loader) unpickle.Resolver {
	r := newReader(l)
	return func(g nested.Global) *unpickle.Class {
		r.noteModule(g)
		switch canonicalName(g) {
		case "core._reconstruct":
			return &unpickle.Class{Build: r.buildArray}
		case "core._frombuffer":
			return &unpickle.Class{Call: r.fromBuffer}
		case "core.scalar":
			return &unpickle.Class{Call: r.scalar}
		case "ma._mareconstruct":
			return &unpickle.Class{Build: r.buildMasked}
		case "ndarray", "matrix", "recarray", "rec.recarray", "memmap", "dtype", "record", "ma.MaskedArray", stringDType:
			return new(unpickle.Class)
		}
		if slices.Contains(wrappers, g) {
			return &unpickle.Class{Call: func(args nested.Tuple) (any, error) { return r.wrapped(g, args) }}
		}
		if _, ok := typeNamed(g); ok {
			return new(unpickle.Class)
		}
		return nil
	}
}

// canonicalName returns one name for a NumPy global, whichever version or submodule it is from.
func canonicalName(g nested.Global) string {
	if g.Module == "numpy" {
		return g.Name
	}
	inner, ok := strings.CutPrefix(g.Module, "numpy.")
	if !ok {
		return ""
	}
	switch strings.TrimPrefix(inner, "_") {
	case "core.multiarray", "core._multiarray_umath", "core._internal", "core.numeric":
		return "core." + g.Name
	case "ma", "ma.core":
		return "ma." + g.Name
	case "rec":
		return "rec." + g.Name
	case "core.records", "core.memmap", "matrixlib.defmatrix":
		return g.Name
	}
	return ""
}

func (r *reader) tensor(a *array.Array, class nested.Global) any {
	fortran := !a.Contiguous() && inOrder(a, true).Contiguous()
	a.SetOrigin(&origin{checkpoint: r.Checkpoint, class: class, dtype: a.DType(), fortran: fortran, numpy2: r.numpy2})
	return (*tensor.Tensor)(a)
}
