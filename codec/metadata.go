package codec

import (
	"reflect"
	"slices"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/options"
	"github.com/tensorio/tensorio/internal/tree/prepare"
	"github.com/tensorio/tensorio/nested"
)

// metadataNote is the class of the Origin that SetMetadata gives a plain dict.
var metadataNote = nested.Global{Module: "tensorio", Name: "metadata"}

// Metadata returns the metadata of a root from Load or Open: a tree beside the
// tensors, such as safetensors' __metadata__. It is empty if there is none.
func Metadata(tree any) *nested.Dict {
	metadata := new(nested.Dict)
	for _, v := range metadataByFormat(tree).All() {
		if d, ok := v.(*nested.Dict); ok {
			metadata = d
		}
	}
	return metadata
}

// FormatMetadata returns the metadata that the named format gave a root, or nil.
func FormatMetadata(tree any, format string) *nested.Dict {
	v, _ := metadataByFormat(tree).Get(format)
	metadata, _ := v.(*nested.Dict)
	return metadata
}

func metadataByFormat(tree any) *nested.Dict {
	root, _ := tree.(*nested.Dict)
	if root == nil || root.Origin == nil {
		return nil
	}
	return root.Origin.DictItems
}

// SetMetadata is how a decoder gives metadata to the root that it returns. A
// root can have that of several formats, as when one holds another; [Metadata]
// returns the last that was added.
func SetMetadata(root *nested.Dict, format string, metadata *nested.Dict) {
	origin := nested.Object{Class: metadataNote, Construction: nested.Named}
	if root.Origin != nil {
		origin = *root.Origin // another dict may have the same one
	}
	origin.DictItems = copyOf(origin.DictItems)
	origin.DictItems.Set(format, metadata)
	root.Origin = &origin
}

// copyOf returns a new dict with the entries of d, which may be nil.
func copyOf(d *nested.Dict) *nested.Dict {
	copied := new(nested.Dict)
	for key, value := range d.All() {
		copied.Set(key, value)
	}
	if d != nil {
		copied.Origin = d.Origin
	}
	return copied
}

type addedMetadata []any

// WithMetadata has a save write the entries of v, a map or a dict, over the
// metadata that the tree came with. An entry whose value is nil is removed.
func WithMetadata(v any) Option {
	if value := reflect.ValueOf(v); v == nil || value.Kind() == reflect.Map && value.IsNil() {
		return func(*settings) {} // whereas an empty map asks for empty metadata
	}
	return NewOption(func(added *addedMetadata) { *added = append(slices.Clip(*added), v) })
}

// Metadata returns what the named format is to write with tree: its
// [FormatMetadata], changed as [WithMetadata] asks. Go's sized numbers come as
// tensors with no axes. The result is nil if there is neither.
func (s *Sink) Metadata(tree any, format string) (*nested.Dict, error) {
	sc := s.inner().Scope()
	metadata := FormatMetadata(tree, format)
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
		metadata = merged(metadata, added)
	}
	return metadata, nil
}

func merged(under, over *nested.Dict) *nested.Dict {
	d := copyOf(under)
	if d.Origin == nil {
		d.Origin = over.Origin
	}
	for key, value := range over.All() {
		if value == nil {
			d.Delete(key)
		} else {
			d.Set(key, value)
		}
	}
	return d
}
