package registry

import (
	"strings"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/file/source"
	"github.com/tensorio/tensorio/textfile"
)

// chooser is the decoder that finds the right decoder.
type chooser struct{ *Registry }

func (chooser) Name() string { return "any" }

func (chooser) Extensions() []string { return nil }

func (c chooser) Decode(src *codec.Source) (any, error) {
	in := (*source.Source)(src)
	name := in.Scope().Format
	if name == "" {
		return c.decode(in, c.routeOf(in.Name()))
	}
	to, err := c.forced(name)
	if err == nil && c.routeOf(in.Name()).gzipped {
		var head []byte
		head, err = in.Head()
		to.gzipped = source.IsGzip(head)
	}
	switch {
	case err != nil:
		return nil, err
	case to.index:
		return c.decodeIndex(in)
	case to.gzipped:
		return in.Gunzip(func(inner *source.Source) (any, error) { return decodeAs(to.format, inner) })
	}
	return decodeAs(to.format, in)
}

// decode reads in as its content says or, failing that, as its name does.
func (r *Registry) decode(in *source.Source, to route) (any, error) {
	if _, text := to.format.(textfile.Text); text && !to.gzipped && !to.index {
		return decodeAs(to.format, in)
	}
	head, err := in.Head()
	if err != nil {
		return nil, err
	}
	if format := r.recognize((*codec.Source)(in), to.format); format != nil {
		return decodeAs(format, in)
	}
	switch err := source.CheckBadDownload(head); {
	case err != nil:
		return nil, err
	case source.IsGzip(head) && !strings.HasSuffix(to.extension, gzipExtension): // or gzip is part of the format
		to.gzipped = false
		return in.Gunzip(func(inner *source.Source) (any, error) { return r.decode(inner, to) })
	case to.index:
		return r.decodeIndex(in)
	case to.format == nil:
		return nil, r.unknown("neither the name nor the content is of a known format")
	}
	return decodeAs(to.format, in)
}

// recognize asks the format that the name suggests first. Pickle comes last
// whatever the name, because PyTorch's legacy files are pickles too.
func (r *Registry) recognize(src *codec.Source, suggested codec.Codec) codec.Codec {
	var fallback codec.Codec
	for _, format := range append([]codec.Codec{suggested}, r.Formats()...) {
		recognizer, ok := format.(codec.Recognizer)
		if !ok || !recognizer.Recognize(src) {
			continue
		}
		if format.Name() != "pickle" {
			return format
		}
		fallback = format
	}
	return fallback
}

func decodeAs(format codec.Codec, in *source.Source) (any, error) {
	decoder, ok := format.(codec.Decoder)
	if !ok {
		return nil, fault.Unsupported("the format %s can be written but not read", format.Name())
	}
	return decoder.Decode((*codec.Source)(in))
}
