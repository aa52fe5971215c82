package registry

import (
	"cmp"
	"errors"
	"path/filepath"
	"slices"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/hdf5"
	"github.com/tensorio/tensorio/internal/compress"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/options"
	"github.com/tensorio/tensorio/internal/file/archive"
	"github.com/tensorio/tensorio/internal/file/source"
	"github.com/tensorio/tensorio/internal/hdf5file"
)

// decode reads in with the codec that the options, its content or its name choose.
func (r *Registry) decode(in *source.Source) (any, error) {
	if in.Scope().KnownGlobalsOnly && surveyOf(in) == nil {
		return r.decodeGuarded(in)
	}
	if adapters := options.Get[options.Adapters](&in.Scope().Options); adapters != nil {
		return r.decodeMerged(in, adapters)
	}
	return r.decodeInput(in)
}

func (r *Registry) decodeInput(in *source.Source) (any, error) {
	if in.IsFolder() {
		return r.decodeFolder(in, in.Scope().Member)
	}
	return r.decodeAsAsked(in, in.Scope().Member)
}

// decodeAsAsked decodes a file in the format that the options name, or else by its content. If it is an archive, member is opened.
func (r *Registry) decodeAsAsked(in *source.Source, member string) (any, error) {
	named := r.routeOf(in.Name())
	named.member = member
	if variant := in.Scope().Variant; variant != "" && isOfVariant(filepath.ToSlash(in.Name()), variant) && !archivePattern().MatchString(in.Name()) {
		in.Scope().Use(options.Variant)
	}
	if in.Scope().Format == "" {
		return r.decodeByContent(in, named)
	}
	in.Scope().Use(options.Format)
	to, err := r.forced(in.Scope().Format)
	if err != nil {
		return nil, err
	}
	if to.index {
		return r.decodeIndex(in, false)
	}
	return decodeForced(in, to, named)
}

// decodeByContent reads in as its content says or, failing that, as its name does.
func (r *Registry) decodeByContent(in *source.Source, to route) (any, error) {
	others := surveyOf(in)
	if others != nil {
		others.note(in.Name())
	}
	if codec.TraitsOf(to.format).AnyContent && to.outer == nil && !to.index {
		return decodeAs(to.format, in)
	}
	head, err := in.Head()
	if err != nil {
		return nil, err
	}
	format := r.recognize(in, to)
	if err := checkHiddenHDF5(in, to, format); err != nil {
		return nil, err
	}
	if format != nil {
		if codec.TraitsOf(format).WeakSignature && !to.index && lacksSignature(to.format) {
			return decodeEither(decoding(to.format), to.recognizedAs(format), in)
		}
		// A zipped model looks like an .npz or a .pt if the zip also holds an array or a pickle.
		if to.format == nil && archive.HasSignature(head) && !in.Streaming() {
			dir, err := archive.Open(in, r.readsWhole)
			members := &folder{Registry: r, dir: dir, member: to.member}
			if err == nil && members.holdsModel() {
				return r.decodeFolder(dir, to.member)
			}
			if err == nil && others != nil {
				members.visitMembers(others, format)
			}
		}
		return to.recognizedAs(format)(in)
	}
	if err := source.CheckBadDownload(head); err != nil {
		return nil, err
	}
	switch method := compress.Detect(head); {
	case method != nil:
		return r.decodeCompressed(in, to, method)
	case to.index:
		return r.decodeIndex(in, to.inFolder)
	case archive.HasSignature(head) && !lacksSignature(to.format):
		asFolder := func(in *source.Source) (any, error) { return r.decodeArchive(in, to.member) }
		if to.format == nil {
			return asFolder(in)
		}
		return decodeEither(decoding(to.format), asFolder, in)
	case to.format == nil:
		return nil, cmp.Or(checkUnreadFile(in.Name(), head), r.unknown(errors.New("neither the name nor the content is of a known format")))
	}
	tree, err := decodeAs(to.format, in)
	if errors.Is(err, fault.ErrDamaged) {
		err = cmp.Or(checkUnreadFile("", head), err)
	}
	return tree, err
}

// checkHiddenHDF5 shows OnGlobal the pickles of a file that is named as HDF5, but starts as something else.
// PyTables would skip that start as a user block.
func checkHiddenHDF5(in *source.Source, to route, recognized codec.Codec) error {
	if in.Scope().OnGlobal == nil || to.format != (hdf5.Codec{}) || recognized == to.format {
		return nil
	}
	src := (*codec.Source)(in.Untracked())
	input, err := src.Section()
	if err != nil {
		return err
	}
	if _, notFound := hdf5file.FindSuperblock(input); notFound == nil {
		_, err = hdf5.Codec{}.Decode(src)
	} else if !errors.Is(notFound, fault.ErrDamaged) && !errors.Is(notFound, fault.ErrTruncated) {
		err = notFound
	}
	return err
}

// recognizedAs decodes a file that has the signature of format. Unless the file's
// name agrees, or the caller named its folder, it may open no other file.
func (to route) recognizedAs(format codec.Codec) source.Decode {
	named := to.format != nil && !to.index && to.format.Name() == format.Name()
	return func(in *source.Source) (any, error) {
		if !named && !to.inFolder {
			in.Isolate()
		}
		return decodeAs(format, in)
	}
}

// recognize returns the format whose signature in has, or nil. It asks the format
// of the name first, and prefers any signature to a weak one.
func (r *Registry) recognize(in *source.Source, to route) codec.Codec {
	matches := func(format codec.Codec) bool {
		recognizer, ok := format.(codec.Recognizer)
		return ok && recognizer.Recognize((*codec.Source)(in))
	}
	var weak codec.Codec
	if matches(to.format) {
		if !codec.TraitsOf(to.format).WeakSignature {
			return to.format
		}
		weak = to.format
	}
	for _, format := range r.Formats() {
		// A format that has the name's extension was asked above, or has lost it to a program's own format.
		if !matches(format) || slices.Contains(format.Extensions(), to.extension) {
			continue
		}
		if !codec.TraitsOf(format).WeakSignature {
			return format
		}
		if weak == nil {
			weak = format
		}
	}
	return weak
}

// lacksSignature reports whether format is a binary one with no signature, so
// that a file of it can match a weak signature by chance.
func lacksSignature(format codec.Codec) bool {
	_, readable := format.(codec.Decoder)
	_, signed := format.(codec.Recognizer)
	return readable && !signed && !codec.TraitsOf(format).Text
}

// decodeEither tries the second way only if the first fails. The error is the first's.
func decodeEither(first, second source.Decode, in *source.Source) (any, error) {
	tree, err := in.Try(first)
	if err == nil || in.Streaming() {
		return tree, err
	}
	if tree, secondErr := second(in); secondErr == nil {
		return tree, nil
	}
	return nil, err
}

func decoding(format codec.Codec) source.Decode {
	return func(in *source.Source) (any, error) { return decodeAs(format, in) }
}

func decodeAs(format codec.Codec, in *source.Source) (any, error) {
	decoder, ok := format.(codec.Decoder)
	if !ok {
		return nil, fault.Unsupported("the format %s can be written but not read", format.Name())
	}
	return (*codec.Source)(in).DecodeWith(decoder)
}

// explained adds the file's name to a decoding error, and replaces the error if there is a clearer cause.
func explained(in *source.Source, err error) error {
	return fault.InFile(in.Explain(err, nil), in.Name())
}
