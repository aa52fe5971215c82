package textfile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/compress/outer"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/options"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/file/sink"
	"github.com/tensorio/tensorio/internal/file/source"
	"github.com/tensorio/tensorio/internal/python/pyjson"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// JSONLines is the format with one [JSON] value on each line. Its tree is a
// list. Blank lines are skipped.
type JSONLines struct{}

// Name returns "jsonl".
func (JSONLines) Name() string { return "jsonl" }

// Extensions returns ".jsonl" and ".ndjson".
func (JSONLines) Extensions() []string { return []string{".jsonl", ".ndjson"} }

// Decode implements [codec.Decoder].
func (JSONLines) Decode(src *codec.Source) (any, error) {
	in, list := (*source.Source)(src), new(nested.List)
	in.Scope().Use(options.AllValues) // the tree is a list of them all anyway
	err := parseLines(in, in.Scope, func(v any) bool {
		list.Items = append(list.Items, v)
		return true
	})
	if err != nil {
		return nil, err
	}
	return list, nil
}

// Encode implements [codec.Encoder]. The tree must be a list, a tuple, or a tensor, whose rows become the lines.
func (JSONLines) Encode(dst *codec.Sink, tree any) error {
	(*sink.Sink)(dst).Scope().Use(options.AllValues) // each item is written in turn anyway
	j := jsonPrinter{printer: newPrinter(dst, tree, "JSON Lines")}
	lines := func(v any) {
		s, ok := sequenceOf(v)
		if !ok {
			j.Fail(fault.Type("JSON Lines holds a list, with an item on each line, not %s; put it in one, or save as .json", nested.Describe(tree)))
		}
		j.each(s, func(_ int, item any) {
			j.value(item)
			j.put("\n")
		})
	}
	if t, ok := tree.(*tensor.Tensor); ok {
		j.asLists(t, lines)
	} else {
		lines(tree)
	}
	return j.finish()
}

// Lines yields the values of the JSON Lines file at path, which may be compressed,
// holding one line in memory at a time. The limits apply to each line by itself.
// An error comes last, with no value. The file is open only during a loop.
func Lines(path string, opts ...codec.Option) iter.Seq2[any, error] {
	return lines(source.Path(path), opts)
}

// ReadLines is [Lines] for a stream. It reads ahead, so only one loop can use it.
func ReadLines(r io.Reader, opts ...codec.Option) iter.Seq2[any, error] {
	return lines(source.Stream(r), opts)
}

func lines(in source.Input, opts []codec.Option) iter.Seq2[any, error] {
	return func(yield func(any, error) bool) {
		d := &lineYielder{yield: yield}
		if _, err := source.Load(in, scope.New(opts), d.decodeAny); err != nil && !d.stopped {
			yield(nil, err)
		}
	}
}

// lineYielder passes each value to a loop instead of keeping it.
type lineYielder struct {
	yield   func(any, error) bool
	stopped bool
}

// decodeAny takes an input that may be compressed.
func (d *lineYielder) decodeAny(in *source.Source) (any, error) {
	sc := in.Scope()
	sc.Use(options.AllValues)
	sc.UseFormat(JSONLines{}.Extensions()...)
	if err := sc.Check(options.Load); err != nil { // before the first value
		return nil, err
	}
	method, err := in.Compression()
	if err != nil {
		return nil, err
	}
	if method != nil { // no line of JSON starts like one
		return in.Decompress(method, outer.NewReader, d.decode)
	}
	return d.decode(in)
}

func (d *lineYielder) decode(in *source.Source) (any, error) {
	return nil, parseLines(in, in.Scope().Fresh, func(v any) bool {
		d.stopped = !d.yield(v, nil)
		return !d.stopped
	})
}

// parseLines parses each line in the scope that scopeOfLine returns.
func parseLines(in *source.Source, scopeOfLine func() *scope.Scope, yield func(any) bool) error {
	text, err := streamText(in)
	if err != nil {
		return err
	}
	var parser pyjson.Parser
	for number, last := 1, false; !last; number++ {
		sc := scopeOfLine()
		line, err := readLine(text, sc)
		last = isEnd(err)
		if err != nil && !last {
			return fmt.Errorf("line %d: %w", number, err)
		}
		// Files that were joined have a mark wherever one of them starts.
		line = bytes.TrimRight(bytes.TrimPrefix(line, []byte(byteOrderMark)), " \t\r\n")
		if len(line) == 0 {
			continue
		}
		var v any
		err = checkUTF8(line, number)
		if err == nil {
			v, err = parser.Parse(line, number, sc)
		}
		switch {
		case errors.Is(err, fault.ErrTruncated) && !last:
			return fault.Damaged("line %d ends in the middle of a value; JSON Lines has a whole one on each line", number)
		case errors.Is(err, fault.ErrDamaged) && bytes.Contains(line, []byte("\r")):
			return fmt.Errorf("%w; a carriage return alone does not end a line", err)
		case err != nil:
			return err
		case !yield(v):
			return errStopped
		}
	}
	return nil
}

// readLine returns a line that lasts until the next read, and io.EOF with the last.
func readLine(r *bufio.Reader, sc *scope.Scope) ([]byte, error) {
	var long [][]byte
	for {
		part, err := r.ReadSlice('\n')
		if err := sc.Reserve(int64(len(part))); err != nil {
			return nil, err
		}
		switch {
		case errors.Is(err, bufio.ErrBufferFull):
			long = append(long, bytes.Clone(part))
		case long == nil:
			return part, err
		default:
			return bytes.Join(append(long, part), nil), err
		}
	}
}
