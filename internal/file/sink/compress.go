package sink

import (
	"github.com/tensorio/tensorio/internal/compress"
	"github.com/tensorio/tensorio/internal/core/options"
)

// Compressor is the setting with which a save compresses its whole output. Nil means none.
type Compressor compress.NewWriter

// Encode has encode write to s, through the compressor if the options have one.
// It fails if an option was ignored.
func (s *Sink) Encode(encode func(*Sink) error) error {
	if err := s.encodeThrough(encode); err != nil {
		return err
	}
	return s.scope.Check(options.Save)
}

// CheckOptions is codec.Sink.CheckOptions.
func (s *Sink) CheckOptions() error {
	if s.outer == nil && s.scope.Insists(options.Compress) {
		return options.Compress.Refusal()
	}
	return s.scope.Check(options.Save)
}

func (s *Sink) encodeThrough(encode func(*Sink) error) error {
	newWriter := options.Get[Compressor](&s.scope.Options)
	if newWriter == nil {
		return encode(s)
	}
	s.scope.Use(options.Compress)
	compressor, err := newWriter(s, s.scope)
	if err != nil {
		return err
	}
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
