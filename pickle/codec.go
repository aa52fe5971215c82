package pickle

import (
	"errors"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/file/sink"
	"github.com/tensorio/tensorio/internal/file/source"
	"github.com/tensorio/tensorio/internal/python"
	"github.com/tensorio/tensorio/internal/python/pickle/opcode"
	"github.com/tensorio/tensorio/internal/python/pickle/unpickle"
)

// Codec is the format, for package codec and for registries.
type Codec struct{}

// Name returns "pickle".
func (Codec) Name() string { return "pickle" }

// Extensions returns ".pkl" and ".pickle".
func (Codec) Extensions() []string { return []string{".pkl", ".pickle"} }

// Traits implements [codec.TraitsProvider]. A signature of two bytes is weak.
func (Codec) Traits() codec.Traits { return codec.Traits{WeakSignature: true} }

// Recognize reports whether src declares a protocol. Protocols 0 and 1 do not.
func (Codec) Recognize(src *codec.Source) bool {
	head, err := src.Head()
	return err == nil && len(head) >= 2 && head[0] == opcode.Proto && 2 <= head[1] && head[1] <= opcode.HighestProtocol
}

// Decode implements [codec.Decoder].
func (Codec) Decode(src *codec.Source) (any, error) {
	in := (*source.Source)(src)
	l := python.NewLoader(in)
	if in.Streaming() && !in.IsInner() { // what follows is the caller's
		return l.Load(l.FromStream(in.Reader(), true), nil)
	}
	input, err := whole(l, in)
	if err != nil {
		return nil, err
	}
	tree, err := l.Load(input, nil)
	// Python would run the pickles that follow too, if it were asked for them.
	for err == nil && in.Scope().OnGlobal != nil && input.More() {
		_, err = l.Run(input, nil)
		if errors.Is(err, fault.ErrDamaged) || errors.Is(err, fault.ErrTruncated) {
			return tree, nil // what follows is no pickle
		}
	}
	return tree, err
}

func whole(l *unpickle.Loader, in *source.Source) (*unpickle.Input, error) {
	if in.Streaming() {
		return l.FromStream(in.Reader(), false), nil
	}
	f, err := in.File()
	if err != nil {
		return nil, err
	}
	return l.FromFile(f, 0, f.Size()), nil
}

// Encode implements [codec.Encoder].
func (Codec) Encode(dst *codec.Sink, tree any) error {
	out := (*sink.Sink)(dst)
	p := codec.OptionValue[protocol](dst.Options())
	if !p.chosen {
		p.number = python.DefaultProtocol
	}
	if p.number < 2 || p.number > opcode.HighestProtocol {
		return fault.Unsupported("pickle protocol %d is not written; choose one from 2 to %d", p.number, opcode.HighestProtocol)
	}
	return python.NewDumper(out, false).Pickler(out, p.number).Dump(tree)
}
