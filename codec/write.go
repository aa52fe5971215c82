package codec

import (
	"io"
	"io/fs"
	"slices"
	"strings"

	"github.com/tensorio/tensorio/internal/compress"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/options"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/file/sink"
	"github.com/tensorio/tensorio/internal/file/source"
	"github.com/tensorio/tensorio/internal/tree/prepare"
)

// Save writes v to path, making its folders. The path holds the old file until
// the new one is complete and synced. The same value gives the same bytes.
// Only package registry compresses, so here a name such as x.npy.gz is refused.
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
	return fault.InFile(save(e, path, v, sc, func() (*sink.Sink, error) { return createFile(e, path, sc) }), path)
}

// Write is [Save] to a stream. After an error, part of a file may have been written.
func Write(e Encoder, w io.Writer, v any, opts ...Option) error {
	sc := scope.New(opts)
	if TraitsOf(e).WritesFolders {
		return fault.Unsupported("the format %s is a folder, so it cannot go to a stream", e.Name())
	}
	return save(e, "", v, sc, func() (*sink.Sink, error) { return sink.New(w, sc), nil })
}

func save(e Encoder, path string, v any, sc *scope.Scope, create func() (*sink.Sink, error)) error {
	tree, size, err := prepare.Tree(v, sc, rulesFor(e, path, sc))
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

func rulesFor(e Encoder, path string, sc *scope.Scope) prepare.Rules {
	useFormat(sc, e)
	traits := TraitsOf(e)
	rules := prepare.RulesFor(e, path, traits.TypedScalars, sc)
	rules.Text = traits.Text
	rules.Flat = traits.NumbersAsTensors
	rules.Columns = rules.Flat && !traits.SeveralValues // an .npy pickles a frame whole
	rules.NoCast = traits.ChoosesCasts
	if rules.Flat { // tensors are found by name, so their order means nothing
		sc.Use(options.SortKeys)
	}
	return rules
}

// createFile refuses to put plain bytes under a compressed name, unless that is the format's own, as .nii.gz may be.
func createFile(e Encoder, path string, sc *scope.Scope) (*sink.Sink, error) {
	if TraitsOf(e).WritesFolders {
		out, err := sink.CreateFolder(path, sc, func(files []string) error { return checkOwnFolder(e, path, files) })
		return out, fault.InFile(err, path)
	}
	_, method := compress.CutExtension(path)
	isOwn := func(extension string) bool {
		return strings.HasSuffix(strings.ToLower(path), strings.ToLower(extension))
	}
	if method != nil && options.Get[sink.Compressor](&sc.Options) == nil && !slices.ContainsFunc(e.Extensions(), isOwn) {
		err := fault.Unsupported("the name says %s, but this call does not compress; use registry.Save, or drop %s from the name", method.Name, method.Extension)
		return nil, fault.InFile(err, path)
	}
	return sink.Create(path, sc)
}

// checkOwnFolder keeps a save from deleting a folder, or a file in one, that is not of its format.
func checkOwnFolder(e Encoder, path string, files []string) error {
	_, err := source.Load(source.Path(path), scope.New[Option](nil), func(in *source.Source) (any, error) {
		if r, ok := e.(Recognizer); ok && r.Recognize((*Source)(in)) {
			return nil, nil
		}
		return nil, fault.New(fs.ErrExist, "the save would replace a folder that is not of the format %s; remove it, or save under another name", e.Name())
	})
	if err != nil {
		return err
	}
	owns := TraitsOf(e).OwnsFile
	for _, name := range files {
		if owns == nil || !owns(name) {
			return fault.New(fs.ErrExist, "the save would delete %s, which the format %s does not own; move it, or save under another name", fault.Quote(name), e.Name())
		}
	}
	return nil
}
