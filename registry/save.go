package registry

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/compress"
	"github.com/tensorio/tensorio/internal/compress/outer"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/options"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/file/sink"
	"github.com/tensorio/tensorio/internal/tree/dispatch"
	"github.com/tensorio/tensorio/nested"
)

// Save writes v to path, in the format that its name says; see [codec.Save].
// A Go struct needs an adapter, or package record.
//
// A path that ends in a separator is a model folder, as Hugging Face's libraries open
// it: safetensors, and a config.json that is made true of them. The config is the one
// that v was loaded with, changed by [codec.WithMetadata]. The folder's older model is
// replaced, in every format and precision, and its other files stay. See also [CopyFiles].
func Save(path string, v any, opts ...codec.Option) error { return standard().Save(path, v, opts...) }

// Write is [Save] to a stream, in the format that [codec.Format] names.
func Write(w io.Writer, v any, opts ...codec.Option) error { return standard().Write(w, v, opts...) }

// Save is [Save] with r's formats.
func (r *Registry) Save(path string, v any, opts ...codec.Option) error {
	plan, err := r.planSave(path, v, opts)
	switch {
	case err != nil:
		return fault.InFile(err, path)
	case plan.folder:
		return fault.InFile(r.saveFolder(plan, path, v), path)
	case plan.shardSize > 0:
		return fault.InFile(plan.saveShards(path, v), path)
	}
	return codec.Save(plan.encoder, path, v, plan.opts...)
}

// Write is [Write] with r's formats.
func (r *Registry) Write(w io.Writer, v any, opts ...codec.Option) error {
	plan, err := r.planSave("", v, opts)
	switch {
	case err != nil:
		return err
	case plan.shardSize > 0:
		return errShardsToStream
	}
	return codec.Write(plan.encoder, w, v, plan.opts...)
}

type savePlan struct {
	encoder   codec.Encoder
	opts      []codec.Option
	shardSize int64 // 0 for one file
	folder    bool  // the path is a model folder's
}

func (r *Registry) planSave(path string, v any, opts []codec.Option) (savePlan, error) {
	sc := scope.New(opts)
	to := r.routeOf(path)
	if folder := r.routeOf(filepath.Clean(path)); codec.TraitsOf(folder.format).WritesFolders {
		to = folder // its name may end in a separator
	}
	if sc.Format != "" {
		forced, err := r.forced(sc.Format)
		if err != nil {
			return savePlan{}, err
		}
		forced.outer = cmp.Or(forced.outer, to.outer)
		to = forced
	}
	sc.Use(options.Format)
	isFolder := path != "" && os.IsPathSeparator(path[len(path)-1]) && !codec.TraitsOf(to.format).WritesFolders
	if isFolder {
		weights := r.routeOf(folderExtension)
		if sc.Format != "" && (weights.format == nil || to.format == nil || to.format.Name() != weights.format.Name() || to.outer != nil) {
			return savePlan{}, fault.Unsupported("a model folder holds plain safetensors, not %s; name a file in it instead", fault.Quote(sc.Format))
		}
		to = weights
	}
	size := int64(options.Get[shardSize](&sc.Options))
	if to.index && size <= 0 {
		// The file is plain JSON if it is not named after its shards, or if v is itself an index.
		if _, isIndex := nested.Lookup(v, weightMapKey); isIndex || to.format == nil {
			to = r.routeOf(".json")
		} else {
			size = defaultShardSize
		}
	}
	if to.format == nil {
		err := fmt.Errorf("the name does not say what to write, nor does %w", fault.Cure("codec.Format"))
		if path != "" && !isFolder { // a folder's name may have a dot, as Qwen3-0.6B does
			err = fmt.Errorf("%w, and a model folder's would end in a separator", err)
		}
		return savePlan{}, r.unknown(err)
	}
	encoder, ok := to.format.(codec.Encoder)
	if !ok {
		return savePlan{}, fault.Unsupported("the format %s can be read but not written", to.format.Name())
	}
	if own := codec.TraitsOf(encoder).ShardOption; own != nil && size > 0 && !to.index {
		opts = append(slices.Clip(opts), own(size))
		size = 0
	}
	if codec.TraitsOf(encoder).WritesFolders && (size > 0 || to.outer != nil) {
		return savePlan{}, fault.Unsupported("the format %s is a folder, so it cannot be sharded or compressed whole", encoder.Name())
	}
	var compressor compress.NewWriter
	if to.outer != nil {
		var err error
		compressor, err = outer.WriterOf(to.outer)
		if err != nil {
			return savePlan{}, err
		}
	}
	opts = append(slices.Clip(opts),
		options.Set(func(route *dispatch.Route) { *route = dispatch.Route{Chosen: true, Extension: to.extension} }),
		options.Set(func(c *sink.Compressor) { *c = sink.Compressor(compressor) }),
		func(o *options.Options) { o.UseAsIn(&sc.Options) })
	return savePlan{encoder: encoder, opts: opts, shardSize: size, folder: isFolder}, nil
}
