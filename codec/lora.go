package codec

import (
	"io/fs"
	"slices"

	"github.com/tensorio/tensorio/internal/core/options"
)

// LoRA has package registry or record merge a LoRA or DoRA adapter of PEFT into the
// model that it opens. The path is the adapter's folder, or its file or index with
// adapter_config.json beside it, and is in the [FS] if there is one. Given several
// times, it merges each in turn.
//
// A merged weight is lazy. It is computed in float32, and rounded once to the base's
// dtype, which is float32 for a quantized one. An adapter that does not fit the
// model, or is no plain sum, is an error. So is [Stored] with it.
func LoRA(path string) Option { return addAdapter(options.Adapter{Path: path}) }

// LoRAFrom is [LoRA] for an adapter in fsys or, if that is nil, on disk, wherever the model is.
func LoRAFrom(fsys fs.FS, path string) Option {
	return addAdapter(options.Adapter{Path: path, FS: fsys, HasFS: true})
}

func addAdapter(adapter options.Adapter) Option {
	rule := options.Rule{Name: "codec.LoRA", Where: "the opening of a model by package registry or record", For: options.Load}
	return options.SetRequired(rule, func(all *options.Adapters) { *all = append(slices.Clip(*all), adapter) })
}
