package npy

import (
	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/engine/storage"
	"github.com/tensorio/tensorio/internal/file/sink"
	"github.com/tensorio/tensorio/internal/file/source"
	"github.com/tensorio/tensorio/internal/npyfile"
)

// Recognize reports whether src starts with NumPy's magic string.
func (Codec) Recognize(src *codec.Source) bool {
	head, err := src.Head()
	return err == nil && npyfile.HasMagic(head)
}

// Decode implements [codec.Decoder].
func (Codec) Decode(src *codec.Source) (any, error) {
	in := (*source.Source)(src)
	if in.SharesStream() {
		return npyfile.Read(in)
	}
	if in.Streaming() {
		return npyfile.DecodeArrays(in)
	}
	h, whole, err := headerOf(in)
	if err != nil {
		return nil, err
	}
	if h.Pickled() || h.Size < whole.Size()-h.Start || in.Scope().AllValues {
		return npyfile.DecodeArrays(in)
	}
	return h.Open(in, whole)
}

// headerOf is npyfile.HeaderOfFile for an input that may be appended to while it is open.
func headerOf(in *source.Source) (*npyfile.Header, *storage.Storage, error) {
	h, whole, err := npyfile.HeaderOfFile(in)
	if err == nil && !h.Pickled() && (h.Size == whole.Size()-h.Start || h.Appending()) {
		in.AllowAppends(h.Start, h.Start+h.Size, h.IsAppendingIn)
	}
	return h, whole, err
}

// Encode implements [codec.Encoder].
func (Codec) Encode(dst *codec.Sink, tree any) error {
	out := (*sink.Sink)(dst)
	return npyfile.EncodeEach(out, tree, func(value any) error {
		f, err := npyfile.New(value, out.Scope())
		if err != nil {
			return err
		}
		out.Preallocate(f.Size())
		return f.Write(out, out)
	})
}
