package pickle

import (
	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/file/sink"
	"github.com/tensorio/tensorio/internal/file/source"
	"github.com/tensorio/tensorio/internal/npyfile"
	"github.com/tensorio/tensorio/internal/python"
	"github.com/tensorio/tensorio/internal/python/pickle/opcode"
)

// Codec is the format, for package codec and for registries.
type Codec struct{}

// Name returns "pickle".
func (Codec) Name() string { return "pickle" }

// Extensions returns ".pkl", ".pickle" and ".joblib".
func (Codec) Extensions() []string { return []string{".pkl", ".pickle", ".joblib"} }

// Traits implements [codec.TraitsProvider]. A signature of two bytes is weak.
func (Codec) Traits() codec.Traits {
	return codec.Traits{WeakSignature: true, PythonObjects: true, SeveralValues: true}
}

// Recognize reports whether src declares a protocol. Protocols 0 and 1 do not.
func (Codec) Recognize(src *codec.Source) bool {
	head, err := src.Head()
	return err == nil && len(head) >= 2 && head[0] == opcode.Proto && 2 <= head[1] && head[1] <= opcode.HighestProtocol
}

// Decode implements [codec.Decoder].
func (Codec) Decode(src *codec.Source) (any, error) {
	return npyfile.DecodePickles((*source.Source)(src))
}

// Encode implements [codec.Encoder].
func (Codec) Encode(dst *codec.Sink, tree any) error {
	out := (*sink.Sink)(dst)
	p := codec.OptionValue[python.Protocol](dst.Options())
	if !p.Chosen {
		p.Number = python.DefaultProtocol
	}
	if p.Number < 2 || p.Number > opcode.HighestProtocol {
		return fault.Unsupported("pickle protocol %d is not written; choose one from 2 to %d", p.Number, opcode.HighestProtocol)
	}
	return npyfile.EncodeEach(out, tree, func(value any) error {
		return python.NewDumper(out, false).Pickler(out, p.Number).Dump(value)
	})
}
