// Package codec holds what all formats share: the interfaces that a format
// implements, the open [File], the options, the [Limits] and the errors.
//
// The functions of this package take the format as an argument. Each format's
// own package has the same ones for that format, and package registry has them
// for whichever format a file turns out to be.
//
// # Writing a format
//
// A [Decoder] parses a header and tells its [Source] where each tensor lies;
// the library reads, converts, slices and maps them. An [Encoder] writes a
// header and has its [Sink] stream the tensors. A format may also be a
// [Recognizer], a [TraitsProvider] and an [EntryEncoder]. Package safetensors uses
// nothing else, and is the one to copy.
package codec

import (
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/nested"
)

// Codec is a file format. To be of use it is also a [Decoder], an [Encoder], or both.
type Codec interface {
	// Name is what the Format option takes, such as "npy".
	Name() string
	// Extensions lists the endings of the format's file names, such as ".npy". Each starts with a dot or a hyphen.
	Extensions() []string
}

// Decoder is a format that can be read.
type Decoder interface {
	Codec
	// Decode returns the tree of src; see package nested. It should leave
	// tensors unread, with src.Tensor or src.TensorAt.
	Decode(src *Source) (tree any, err error)
}

// Encoder is a format that can be written.
type Encoder interface {
	Codec
	// Encode writes a tree, in which Go's maps, slices and numbers have already
	// become the types of package nested. A value that the format cannot hold
	// must be an error.
	Encode(dst *Sink, tree any) error
}

// Recognizer is a format whose files have a binary signature.
type Recognizer interface {
	Decoder
	// Recognize reports whether src has the signature.
	Recognize(src *Source) bool
}

// EntryEncoder is a format that a [Writer] can write one named value at a time.
type EntryEncoder interface {
	Encoder
	// NewEntryWriter starts a file on dst.
	NewEntryWriter(dst *Sink) EntryWriter
}

// EntryWriter writes one file for a [Writer]. It is not called after an error.
type EntryWriter interface {
	// Add takes a dict with one entry, whose key is new. It must not keep the
	// entry's tensors, whose memory the caller may reuse; see [Sink.Spool].
	Add(entry *nested.Dict) error
	// Finish writes the rest of the file.
	Finish() error
}

// TraitsProvider is a format whose traits are not the zero [Traits].
type TraitsProvider interface {
	Codec
	Traits() Traits
}

// Traits is what packages registry and record need to know of a format. The
// zero value describes one like PyTorch's, which holds any tree.
type Traits struct {
	// Nested has a Go struct saved as dicts inside dicts. Otherwise a struct
	// of tensors is saved as one flat dict with dotted keys.
	Nested bool
	// TypedScalars has Go's sized numbers, such as a float32, reach Encode as
	// tensors with no axes, and not as the tree's wider numbers.
	TypedScalars bool
	// NumbersAsTensors has every number in a struct saved as a tensor, for a
	// format that holds nothing else.
	NumbersAsTensors bool
	// Text says that files are text, in which numbers have no dtype.
	Text bool
	// ChoosesCasts leaves [CastFloats] to Encode, for a format in which some
	// tensors must keep their dtype. It calls [Sink.Cast] for the others.
	ChoosesCasts bool
	// OnlyTensors says that a file is a flat list of named tensors, with no place for an empty dict or list.
	OnlyTensors bool
	// PythonObjects says that a file keeps Python's classes, and the kinds of its containers.
	PythonObjects bool
	// SeveralValues says that whole files may follow each other in one; see [AllValues].
	SeveralValues bool
	// TypedMetadata says that metadata holds numbers and bools as well as strings.
	TypedMetadata bool

	// WeakSignature says that other files may match Recognize by chance. Such a
	// signature yields to any other, and to the extension of a binary format
	// that has no signature. A folder that lacks the extension is first searched for a model.
	WeakSignature bool
	// AnyContent says that a file of this format may start with any bytes, so that no
	// signature overrides its extension.
	AnyContent bool
	// ReadsFolders has Recognize asked about folders too; see [Source.IsFolder].
	// Decode gets an archive that Recognize refuses as a folder.
	ReadsFolders bool
	// WritesFolders has a save make a folder, whose files Encode writes with
	// [Sink.Sibling]. It replaces the old folder whole, in one step, so a killed
	// save leaves the old or the new. Where folders cannot be exchanged, as on
	// Windows and NFS, the old one is named PATH.replaced-* for a moment instead.
	// A folder that has files is replaced only if Recognize accepts it, and OwnsFile each of them.
	WritesFolders bool
	// OwnsFile reports whether a file in such a folder is the format's own, so that a
	// save may delete it. The name is as for [Sink.Sibling]. If it is nil, no file is.
	OwnsFile func(name string) bool

	// ShardMetadata is the metadata that each shard of a checkpoint has by default.
	ShardMetadata map[string]string
	// ShardOption is set by a format that has its own way to split a file. It
	// returns the option that asks for that, which registry.ShardSize then gives.
	ShardOption func(bytes int64) Option
}

// TraitsOf returns the traits of c, which are zero unless it is a [TraitsProvider].
func TraitsOf(c Codec) Traits {
	if d, ok := c.(TraitsProvider); ok {
		return d.Traits()
	}
	return Traits{}
}

// useFormat accepts a [Format] that names c, which the call uses anyway.
func useFormat(sc *scope.Scope, c Codec) {
	if sc.Format != "" {
		sc.UseFormat(c.Name())
		sc.UseFormat(c.Extensions()...)
	}
}
