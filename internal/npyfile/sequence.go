package npyfile

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/options"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/file/sink"
	"github.com/tensorio/tensorio/internal/file/source"
	"github.com/tensorio/tensorio/internal/python"
	"github.com/tensorio/tensorio/internal/python/classes/joblib"
	"github.com/tensorio/tensorio/internal/python/pickle/opcode"
	"github.com/tensorio/tensorio/internal/python/pickle/unpickle"
	"github.com/tensorio/tensorio/nested"
)

// sequence reads values that follow each other. Like np.load, it takes each
// for an .npy or a pickle by its first bytes, since one file may have both.
type sequence struct {
	source *source.Source
	loader *unpickle.Loader
	input  *unpickle.Input
}

// DecodePickles returns the first value of in, which is a pickle, or a list of all if the options say so.
func DecodePickles(in *source.Source) (any, error) {
	return decodeSequence(in, python.NewLoader(in, joblib.SideFiles(in, openFile)), (*sequence).pickle)
}

// DecodeArrays is DecodePickles for an input that starts with an .npy.
func DecodeArrays(in *source.Source) (any, error) {
	return decodeSequence(in, python.NewLoader(in), (*sequence).array)
}

func decodeSequence(in *source.Source, l *unpickle.Loader, readFirst func(*sequence) (any, error)) (any, error) {
	in.Scope().Use(options.AllValues)
	input, err := l.FromSource(in)
	if err != nil {
		return nil, err
	}
	s := &sequence{source: in, loader: l, input: input}
	first, err := readFirst(s)
	if err != nil {
		return nil, err
	}
	if in.Scope().AllValues {
		return s.all(first)
	}
	tree, err := l.Finalize(first)
	if err != nil || in.SharesStream() {
		return tree, err
	}
	if s.skipPadding() {
		in.Scope().Origin.PassOver("what follows its first value")
		if startsValue(input.Peek(1)) {
			in.NoteMore()
		}
	}
	if err := input.Err(); err != nil && !in.Eager() { // HasMore would be a guess
		return nil, err
	}
	if in.Scope().OnGlobal != nil {
		return tree, s.reportGlobals()
	}
	return tree, nil
}

// startsValue reports whether an .npy or a pickle can start with these bytes.
func startsValue(next []byte) bool {
	return len(next) > 0 && (next[0] == Magic[0] || bytes.IndexByte(firstOpcodes, next[0]) >= 0)
}

// firstOpcodes are those that need nothing on the stack, in protocols 0 and 1, and that of later protocols.
var firstOpcodes = []byte{
	opcode.Proto, opcode.Mark, opcode.Global, opcode.None, opcode.PersID,
	opcode.Int, opcode.Long, opcode.Float, opcode.String, opcode.Unicode,
	opcode.BinInt, opcode.BinInt1, opcode.BinInt2, opcode.BinFloat, opcode.BinString, opcode.ShortBinString, opcode.BinUnicode,
	opcode.EmptyTuple, opcode.EmptyList, opcode.EmptyDict,
}

func (s *sequence) all(first any) (any, error) {
	values := []any{first}
	for s.skipPadding() {
		v, err := s.next()
		if err == nil {
			err = s.source.Scope().CountValues(1)
		}
		if err != nil {
			return nil, fault.AtKey(err, fmt.Sprint(len(values)))
		}
		values = append(values, v)
	}
	if err := s.input.Err(); err != nil {
		return nil, err
	}
	return s.loader.Finalize(&nested.List{Items: values})
}

// skipPadding passes over zeros and line ends, and reports whether anything follows them.
func (s *sequence) skipPadding() bool {
	for {
		next := s.input.Peek(512)
		padding := len(next) - len(bytes.TrimLeft(next, "\x00\r\n"))
		s.input.Skip(int64(padding))
		if padding == 0 {
			return len(next) > 0
		}
	}
}

// reportGlobals runs the pickles that follow, as Python would if it were asked for them.
func (s *sequence) reportGlobals() error {
	for s.skipPadding() {
		_, err := s.next()
		if (errors.Is(err, fault.ErrDamaged) || isTruncated(err)) && !errors.Is(err, joblib.ErrSideFile) {
			return nil // what follows is no value
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *sequence) next() (any, error) {
	if HasMagic(s.input.Peek(len(Magic))) {
		return s.array()
	}
	return s.pickle()
}

func (s *sequence) pickle() (any, error) { return s.loader.Run(s.input, nil) }

func (s *sequence) array() (any, error) {
	h, err := ReadHeader(s.input, s.source.Scope())
	if err != nil {
		return nil, err
	}
	if h.Pickled() {
		return s.pickle()
	}
	data, err := s.input.Storage(h.Size)
	if err != nil {
		return nil, err
	}
	a, err := array.New(data, h.Layout)
	if err != nil {
		return nil, err
	}
	return s.loader.Tensor(a), nil
}

// EncodeEach calls encode for the tree or, if the options ask for several values, for each of its items.
func EncodeEach(out *sink.Sink, tree any, encode func(value any) error) error {
	out.Scope().Use(options.AllValues)
	if err := out.CheckOptions(); err != nil {
		return err
	}
	if !out.Scope().AllValues {
		return encode(tree)
	}
	items, _ := tree.(nested.Tuple)
	if list, ok := tree.(*nested.List); ok {
		items = list.Items
	}
	if len(items) == 0 {
		return fault.Type("codec.AllValues saves a list or a tuple of at least one value, not %s", nested.Describe(tree))
	}
	for i, item := range items {
		if err := encode(item); err != nil {
			return fault.AtKey(err, fmt.Sprint(i))
		}
	}
	return nil
}
