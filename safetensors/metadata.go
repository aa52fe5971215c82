package safetensors

import "github.com/tensorio/tensorio/codec"

const metadataKey = "__metadata__"

// Metadata returns the metadata of the file that root was read from, or nil if
// it had none. Saving root as safetensors writes it again.
func Metadata(root any) map[string]string {
	entries := codec.FormatMetadata(root, Codec{}.Name())
	if entries == nil {
		return nil
	}
	metadata := make(map[string]string, entries.Len())
	for key, value := range entries.All() {
		name, _ := key.(string)
		metadata[name], _ = value.(string)
	}
	return metadata
}

// WithMetadata is [codec.WithMetadata] for this format's entries, which are
// strings. Transformers wants "format": "pt".
func WithMetadata(entries map[string]string) codec.Option { return codec.WithMetadata(entries) }
