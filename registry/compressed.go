package registry

import (
	"strings"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/compress"
	"github.com/tensorio/tensorio/internal/compress/outer"
	"github.com/tensorio/tensorio/internal/file/source"
)

// decodeCompressed reads an input that has a compressor's signature, and no format's.
func (r *Registry) decodeCompressed(in *source.Source, to route, method *compress.Method) (any, error) {
	if strings.HasSuffix(to.extension, method.Extension) { // the compressor is part of the format
		return decodeAs(to.format, in)
	}
	inside := to
	inside.outer = nil
	decompress := decompressing(method, func(inner *source.Source) (any, error) { return r.decodeByContent(inner, inside) })
	// A file of these formats can start with the signature by chance.
	byChance := lacksSignature(to.format) || method.Weak && codec.TraitsOf(to.format).Text
	if byChance && method != compress.Gzip && to.outer == nil && !to.index {
		return plainOrCompressed(decoding(to.format), decompress, in)
	}
	return decompress(in)
}

// decodeForced reads in as the format that the options name.
func decodeForced(in *source.Source, to, named route) (any, error) {
	plain := decoding(to.format)
	saidCompressed := to.outer != nil || named.outer != nil
	if !saidCompressed && in.Streaming() { // looking for a signature would read past the value
		return plain(in)
	}
	method, err := in.Compression()
	if err != nil {
		return nil, err
	}
	if method == nil && named.outer == nil {
		method = to.outer // the decompressor's error will say what is wrong
	}
	switch {
	case method == nil:
		return plain(in)
	case saidCompressed:
		return decompressing(method, plain)(in)
	}
	return plainOrCompressed(plain, decompressing(method, plain), in)
}

// plainOrCompressed decompresses only an input that cannot be read as it is.
func plainOrCompressed(plain, decompress source.Decode, in *source.Source) (any, error) {
	tree, err := in.Try(plain)
	if err == nil || in.Streaming() {
		return tree, err
	}
	return decompress(in)
}

func decompressing(method *compress.Method, decode source.Decode) source.Decode {
	return func(in *source.Source) (any, error) { return in.Decompress(method, outer.NewReader, decode) }
}

// compressorExtensions lists the compressors' extensions, for an error.
func compressorExtensions() string {
	extensions := make([]string, len(compress.Methods))
	for i, method := range compress.Methods {
		extensions[i] = method.Extension
	}
	return strings.Join(extensions, " ")
}
