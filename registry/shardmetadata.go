package registry

import (
	"strings"
	"sync"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/tree/metadata"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/textfile"
)

// indexFormat is the name under which a sharded checkpoint's root has its whole index as metadata.
const indexFormat = "index"

// The keys of an index.
const (
	weightMapKey  = "weight_map"
	metadataKey   = "metadata"
	sizeKey       = "total_size"
	parametersKey = "total_parameters"
)

func dictAt(tree any, key string) *nested.Dict {
	root, _ := tree.(*nested.Dict)
	v, _ := root.Get(key)
	d, _ := v.(*nested.Dict)
	return d
}

// weightMap returns an index's map from tensor names to shards, or nil if it has none.
func weightMap(index any) *nested.Dict { return dictAt(index, weightMapKey) }

// setMetadata gives root its index and the metadata of its shards, which are opened only when that is asked for.
func (r *Registry) setMetadata(root, index *nested.Dict, shards []*shard, opened bool) {
	if len(shards) == 0 || r.routeOf(shards[0].name).format == nil {
		return
	}
	format := r.routeOf(shards[0].name).format.Name()
	merged := metadata.Lazy(sync.OnceValue(func() *nested.Dict { return mergeMetadata(shards, format, index) }))
	metadata.Set(root, indexFormat, index)
	if opened {
		metadata.Set(root, format, merged()) // so that the root does not keep the shards' trees alive
	} else {
		metadata.Set(root, format, merged)
	}
}

// mergeMetadata returns the metadata for one file made of all the shards: their
// entries, of which the first wins, and then the index's, as text. The result's
// Origin lists the latter, so that a sharded save writes them only to its index.
func mergeMetadata(shards []*shard, format string, index any) *nested.Dict {
	merged, fromIndex := new(nested.Dict), new(nested.Set)
	add := func(key, value any) bool {
		_, taken := merged.Get(key)
		if !taken {
			merged.Set(key, value)
		}
		return !taken
	}
	for _, s := range shards {
		tree, _ := s.root(nil) // its tensors get the error
		for key, value := range codec.FormatMetadata(tree, format).All() {
			add(key, value)
		}
	}
	for key, value := range dictAt(index, metadataKey).All() {
		if key != sizeKey && key != parametersKey && add(key, asText(value)) {
			fromIndex.Add(key)
		}
	}
	if merged.Len() == 0 {
		return nil
	}
	merged.Origin = &nested.Object{Class: nested.Global{Name: indexFormat}, Construction: nested.Named, State: fromIndex}
	return merged
}

func asText(v any) string {
	if text, ok := v.(string); ok {
		return text
	}
	var text strings.Builder
	_ = codec.Write(textfile.JSON{}, &text, v) // it came from JSON
	return text.String()
}

// shardMetadata returns the metadata of each new shard of tree, or nil.
func shardMetadata(format codec.Codec, tree any) *nested.Dict {
	metadata := new(nested.Dict)
	for key, value := range codec.TraitsOf(format).ShardMetadata {
		metadata.Set(key, value)
	}
	own := codec.FormatMetadata(tree, format.Name())
	fromIndex := new(nested.Set)
	if own != nil && own.Origin != nil && own.Origin.Class.Name == indexFormat {
		fromIndex, _ = own.Origin.State.(*nested.Set)
	} else if own != nil {
		metadata.Origin = own.Origin
	}
	for key, value := range own.All() {
		if !fromIndex.Has(key) {
			metadata.Set(key, value)
		}
	}
	if metadata.Len() == 0 {
		return nil
	}
	return metadata
}

// newIndex returns the index of tree's new shards, with all else that its old index had.
func newIndex(tree any, weights *nested.Dict, size int64) *nested.Dict {
	old := codec.FormatMetadata(tree, indexFormat)
	entries := metadata.Copy(dictAt(old, metadataKey))
	entries.Set(sizeKey, size)
	if weightMap(old).Len() != weights.Len() {
		entries.Delete(parametersKey) // it counts other tensors
	}
	index := nested.NewDict(nested.Entry{Key: metadataKey})
	for key, value := range old.All() {
		index.Set(key, value)
	}
	index.Set(metadataKey, entries)
	index.Set(weightMapKey, weights)
	return index
}
