package codec

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/options"
	"github.com/tensorio/tensorio/internal/tree/metadata"
	"github.com/tensorio/tensorio/internal/tree/prepare"
	"github.com/tensorio/tensorio/nested"
)

// Metadata returns the metadata of a root from Load or Open: a tree beside the
// tensors, such as safetensors' __metadata__. It is empty if there is none, or if
// [MetadataErr] is not nil.
func Metadata(tree any) *nested.Dict {
	return cmp.Or(metadata.Last(tree), new(nested.Dict))
}

// MetadataErr returns why a root's metadata could not be read, or nil. A folder
// whose config.json is damaged or refused still gives its weights.
func MetadataErr(tree any) error { return metadata.Err(tree) }

// FormatMetadata returns the metadata that the named format gave a root. Unlike
// [Metadata] it returns nil for none, since a file can also have empty metadata.
func FormatMetadata(tree any, format string) *nested.Dict { return metadata.Get(tree, format) }

// SetMetadata is how a decoder gives metadata to the root that it returns. A
// root can have that of several formats, as when one holds another; [Metadata]
// returns the last that was added.
func SetMetadata(root *nested.Dict, format string, entries *nested.Dict) {
	metadata.Set(root, format, entries)
}

type addedMetadata []any

// WithMetadata has a save write the entries of v, a map or a dict, over the
// metadata that the tree came with. An entry whose value is nil is removed.
func WithMetadata(v any) Option {
	add := func(added *addedMetadata) { *added = append(slices.Clip(*added), v) }
	switch value := reflect.ValueOf(v); {
	case v == nil || value.Kind() == reflect.Map && value.IsNil():
		return func(*settings) {}
	case value.Kind() == reflect.Map && value.Len() == 0: // empty metadata, which a format with none has already
		return options.Set(add)
	}
	return options.SetRequired(options.Rule{Name: "codec.WithMetadata", Where: "saves to a format that has metadata, such as safetensors or GGUF", For: options.Save}, add)
}

// Metadata returns what the named format is to write with tree: its
// [FormatMetadata], changed as [WithMetadata] asks. Go's sized numbers come as
// tensors with no axes. The result is nil if there is neither.
func (s *Sink) Metadata(tree any, format string) (*nested.Dict, error) {
	sc := s.inner().Scope()
	entries := FormatMetadata(tree, format)
	for _, v := range options.Get[addedMetadata](&sc.Options) {
		// The options that change tensors are not meant for metadata.
		prepared, _, err := prepare.Tree(v, sc.Detached(), prepare.Rules{TypedScalars: true})
		if err != nil {
			return nil, fault.AtKey(err, "metadata")
		}
		if prepared == nil {
			continue
		}
		added, ok := prepared.(*nested.Dict)
		if !ok {
			return nil, fault.Type("metadata is a map or a dict, not %s", nested.Describe(prepared))
		}
		entries = merged(entries, added)
	}
	return entries, nil
}

func merged(under, over *nested.Dict) *nested.Dict {
	d := metadata.Copy(under)
	metadata.AddNotes(d, over)
	for key, value := range over.All() {
		if value == nil {
			d.Delete(key)
		} else {
			d.Set(key, value)
		}
	}
	return d
}
