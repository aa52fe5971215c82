package codec

import (
	"io"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/file/sink"
	"github.com/tensorio/tensorio/internal/tree/prepare"
)

// Save writes v to path, making its folders. The path holds the old file until
// the new one is complete and synced. The same value gives the same bytes.
//
// Shards that were saved to the same path are removed. The save is refused,
// with an error that matches fs.ErrExist, if other weights in the folder would
// load instead, or if it would replace its own source and lose part of it.
//
// v is a tree (see package nested), in which Go's own values may stand: numbers
// and strings; slices and arrays of numbers, which become tensors if their rows
// are of one length; other slices, which become lists; and maps, which become
// dicts in key order. Lazy tensors are streamed, not loaded.
func Save(e Encoder, path string, v any, opts ...Option) error {
	sc := scope.New(opts)
	return fault.InFile(save(e, path, v, sc, func() (*sink.Sink, error) { return sink.Create(path, sc) }), path)
}

// Write is [Save] to a stream. After an error, part of a file may have been written.
func Write(e Encoder, w io.Writer, v any, opts ...Option) error {
	sc := scope.New(opts)
	return save(e, "", v, sc, func() (*sink.Sink, error) { return sink.New(w, sc), nil })
}

func save(e Encoder, path string, v any, sc *scope.Scope, create func() (*sink.Sink, error)) error {
	useFormat(sc, e)
	rules := prepare.RulesFor(e, path, TraitsOf(e).TypedScalars, sc)
	rules.Text = TraitsOf(e).Text
	rules.Flat = TraitsOf(e).NumbersAsTensors
	rules.NoCast = TraitsOf(e).ChoosesCasts
	tree, size, err := prepare.Tree(v, sc, rules)
	if err != nil {
		return err
	}
	dst, err := create()
	if err != nil {
		return err
	}
	defer dst.Abort()
	meter := sc.NewMeter(size)
	dst.SetMeter(meter)
	err = dst.Encode(func(out *sink.Sink) error { return e.Encode((*Sink)(out), tree) })
	if err != nil {
		return err
	}
	meter.Finish()
	return dst.Commit()
}
