package safetensors

import (
	"maps"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/core/options"
	"github.com/tensorio/tensorio/nested"
)

const metadataKey = "__metadata__"

// metadataNote marks the Origin of a root whose State is the file's metadata.
var metadataNote = nested.Global{Module: "safetensors", Name: metadataKey}

// Metadata returns the metadata of the file that root was read from, or nil if
// it had none. Saving root as safetensors writes it again.
func Metadata(root any) map[string]string {
	d, _ := root.(*nested.Dict)
	if d == nil || d.Origin == nil || d.Origin.Class != metadataNote {
		return nil
	}
	entries, _ := d.Origin.State.(*nested.Dict)
	metadata := make(map[string]string, entries.Len())
	for key, value := range entries.All() {
		name, _ := key.(string)
		metadata[name], _ = value.(string)
	}
	return metadata
}

type addedMetadata map[string]string

// WithMetadata has a save write these entries, over any that the tree came
// with. Transformers wants "format": "pt".
func WithMetadata(entries map[string]string) codec.Option {
	return options.Set(func(added *addedMetadata) { *added = merge(*added, entries) })
}

// merge returns nil only if both are nil, since empty metadata is written.
func merge(under, over map[string]string) map[string]string {
	if under == nil {
		return maps.Clone(over)
	}
	merged := maps.Clone(under)
	maps.Copy(merged, over)
	return merged
}
