package sink

import (
	"github.com/tensorio/tensorio/internal/compress/deflate"
	"github.com/tensorio/tensorio/internal/core/options"
)

// Gzipped is the setting with which a save puts gzip around its format.
type Gzipped bool

// Encode has encode write to s, through gzip if the options ask for that.
func (s *Sink) Encode(encode func(*Sink) error) error {
	if !options.Get[Gzipped](&s.scope.Options) {
		return encode(s)
	}
	compressor := deflate.NewWriter(s, deflate.Gzip, s.scope)
	defer compressor.Abort()
	inner := New(compressor, s.scope)
	defer inner.Abort()
	inner.name = s.name
	inner.meter = s.meter
	inner.outer = s
	if err := encode(inner); err != nil {
		return err
	}
	if err := inner.Commit(); err != nil {
		return err
	}
	return compressor.Close()
}
