package npyfile

import (
	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/file/source"
)

// Task is a decoder for a call that wants something other than a file's tree,
// so that package codec opens and closes its input and explains its errors.
type Task func(in *source.Source) (any, error)

// Name implements codec.Codec.
func (Task) Name() string { return "npy" }

// Extensions implements codec.Codec.
func (Task) Extensions() []string { return nil }

// Decode implements codec.Decoder.
func (t Task) Decode(src *codec.Source) (any, error) { return t((*source.Source)(src)) }
