package registry

import (
	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/core/options"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/tree/dispatch"
)

// RegisterAdapter has every save replace a T, wherever it is in the value, with
// what adapt returns: a tensor, or anything else that can be saved. The format
// is an extension (".pth.tar"), a codec's name ("pth"), or "" for T's default.
// A second adapter for the same T and format is an error. It is safe for
// concurrent use.
//
// A save tries the value's own type, then a type that it only wraps by
// embedding, then the interfaces that it implements. For each it tries the
// extension, the codec's name and the default. Two equally near adapters are an
// error. The tree's own types (see package nested) are never adapted.
func RegisterAdapter[T any](format string, adapt func(T) (any, error)) error {
	return dispatch.GlobalAdapters.Add(dispatch.NewAdapter(format, adapt))
}

// Adapter is [RegisterAdapter] for one save. It replaces a registered adapter
// for the same T and format.
func Adapter[T any](format string, adapt func(T) (any, error)) codec.Option {
	entry := dispatch.NewAdapter(format, adapt)
	return options.Set(func(own *dispatch.Adapters) { *own = own.With(entry) })
}

// Adapt returns what a save in the format, an extension or a codec's name, would
// put in v's place: the result of its adapter, or else of its MarshalTree method.
// If it has neither, the error lists what is registered.
func Adapt(v any, format string, opts ...codec.Option) (any, error) {
	saver := dispatch.SaverFor(format, Formats(), &scope.New(opts).Options)
	replacement, ok, err := saver.Adapt(v)
	if !ok && err == nil {
		err = saver.NoAdapter(v)
	}
	return replacement, err
}
