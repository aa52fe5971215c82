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

// Metadata returns the tree that a file has beside its values, such as
// safetensors' __metadata__ or a folder's config.json. It is empty if there is
// none, and after an error: a folder whose config.json is damaged still opens.
func (f *File) Metadata() (*nested.Dict, error) {
	table := f.inner().Metadata()
	return table.Last(), cmp.Or(f.check(), table.Err())
}

// FormatMetadata returns the metadata that the named format gave the file, or nil.
// A folder has its config.json under "config", beside that of its weights' format.
func (f *File) FormatMetadata(format string) *nested.Dict { return f.inner().Metadata().Get(format) }

// Metadata is [File.Metadata] for a root from Load or Open. Only a root that is
// a dict carries its file's metadata, and takes it along into a save.
func Metadata(tree any) *nested.Dict { return metadata.Of(tree).Last() }

// MetadataErr returns the error of [File.Metadata] for a root that is a dict.
func MetadataErr(tree any) error { return metadata.Of(tree).Err() }

// FormatMetadata is [File.FormatMetadata] for a root that is a dict.
func FormatMetadata(tree any, format string) *nested.Dict { return metadata.Of(tree).Get(format) }

// SetMetadata gives metadata to the file that is being decoded, whatever its root
// is. A file can have that of several formats, as when one holds another;
// [File.Metadata] returns the last that was added.
func (s *Source) SetMetadata(format string, entries *nested.Dict) {
	s.inner().Metadata().Set(format, entries)
}

// SetMetadata is [Source.SetMetadata] by way of the dict that a decoder returns, or that is to be saved.
func SetMetadata(root *nested.Dict, format string, entries *nested.Dict) {
	metadata.Set(root, format, entries)
}

// WithMetadata has a save write the entries of v, a map or a dict, over the
// metadata that the tree came with. An entry whose value is nil is removed.
// For a model folder they go to its config, in which nil is null.
func WithMetadata(v any) Option {
	add := func(added *options.AddedMetadata) { *added = append(slices.Clip(*added), v) }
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
	for _, v := range options.Get[options.AddedMetadata](&sc.Options) {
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
