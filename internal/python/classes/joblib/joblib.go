// Package joblib reads the arrays of joblib.dump. The pickle has a wrapper object
// for each array, and the raw elements follow that object's BUILD instruction.
// Before joblib 0.10 they were in a side file, which the wrapper names.
package joblib

import (
	"errors"
	"io"
	"strings"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/engine/storage"
	"github.com/tensorio/tensorio/internal/python/classes/numpy"
	"github.com/tensorio/tensorio/internal/python/pickle/unpickle"
	"github.com/tensorio/tensorio/nested"
)

type reader struct {
	*unpickle.Loader
	array numpy.Raw
}

// Resolver returns joblib's classes for the pickles of l.
func Resolver(l *unpickle.Loader) unpickle.Resolver {
	return func(g nested.Global) *unpickle.Class {
		if className(g) != "NumpyArrayWrapper" {
			return nil
		}
		return &unpickle.Class{Build: reader{l, numpy.NewRaw(l)}.build}
	}
}

// className returns the name of g if it is joblib's, of which scikit-learn once had a copy in sklearn.externals.
func className(g nested.Global) string {
	if !strings.HasSuffix("."+strings.TrimSuffix(g.Module, "_compat"), ".joblib.numpy_pickle") {
		return ""
	}
	return g.Name
}

func (r reader) build(_ *nested.Object, state any) (any, error) {
	field := func(name string) any { return unpickle.Field[any](state, name) }
	class, named := unpickle.NameOf(field("subclass"))
	order := field("order")
	if !named || order != "C" && order != "F" || r.Input() == nil {
		return nil, unpickle.ErrArguments
	}
	v, err := r.array(class, field("dtype"), field("shape"), order == "F", func(size int64) (*storage.Storage, error) {
		if field("numpy_array_alignment_bytes") != nil { // from joblib 1.2 on
			if err := skipPadding(r.Input()); err != nil {
				return nil, fault.EOF(err, "the padding before an array")
			}
		}
		return r.Input().Storage(size)
	})
	if errors.Is(err, numpy.ErrObjects) {
		return r.RunEmbedded()
	}
	if errors.Is(err, unpickle.ErrInert) { // without the array's size, the rest of the pickle cannot be found
		return nil, fault.Unsupported("joblib's array has a dtype that is not one of NumPy's own")
	}
	return v, err
}

// skipPadding passes over a count and that many bytes.
func skipPadding(r io.Reader) error {
	var room [255]byte
	_, err := io.ReadFull(r, room[:1])
	if err == nil {
		_, err = io.ReadFull(r, room[:room[0]])
	}
	return err
}
