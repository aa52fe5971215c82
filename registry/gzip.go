package registry

import (
	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/compress/deflate"
	"github.com/tensorio/tensorio/internal/file/sink"
)

// gzipped wraps a format's output in gzip.
type gzipped struct{ codec.Encoder }

// Wrapped tells package plain whose wishes to follow.
func (g gzipped) Wrapped() any { return g.Encoder }

func (g gzipped) Encode(dst *codec.Sink, tree any) error {
	out := (*sink.Sink)(dst)
	compressor := deflate.NewWriter(out, deflate.Gzip, out.Scope())
	defer compressor.Abort()
	inner := out.Inner(compressor)
	if err := g.Encoder.Encode((*codec.Sink)(inner), tree); err != nil {
		return err
	}
	if err := inner.Commit(); err != nil {
		return err
	}
	return compressor.Close()
}
