package matfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"iter"
	"strings"

	"github.com/tensorio/tensorio/internal/compress/deflate"
	"github.com/tensorio/tensorio/internal/core/budget"
	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/options"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/file/sink"
	"github.com/tensorio/tensorio/internal/tree/prepare"
	"github.com/tensorio/tensorio/internal/tree/walk"
	"github.com/tensorio/tensorio/nested"
)

// description has no date, so that the same value gives the same bytes.
const description = "MATLAB 5.0 MAT-file, written by tensorio"

// scipyDescription is how SciPy's files start. MATLAB has a comma before the platform.
const scipyDescription = "MATLAB 5.0 MAT-file Platform: "

func encode(out *sink.Sink, tree any) error {
	b := builder{scope: out.Scope()}
	plans, subsystem, err := b.file(tree)
	if err != nil {
		return err
	}
	out.Scope().Use(options.Compress)
	if err := out.Scope().Check(options.Save); err != nil {
		return err
	}
	e := encoder{out: out}
	head := make([]byte, headerSize)
	text := description
	if b.charKind == scipyKind {
		text = scipyDescription + "any, written by tensorio"
	}
	copy(head, text+strings.Repeat(" ", subsystemAt-len(text)))
	binary.LittleEndian.PutUint16(head[versionAt:], version5)
	copy(head[versionAt+2:], "IM")
	if subsystem != nil {
		offset, err := e.endOf(plans)
		if err != nil {
			return err
		}
		binary.LittleEndian.PutUint64(head[subsystemAt:], uint64(offset))
		plans = append(plans, subsystem)
	}
	if _, err := out.Write(head); err != nil {
		return err
	}
	var arrays []*array.Array
	for _, p := range plans {
		for _, gap := range p.gaps {
			arrays = append(arrays, gap.array)
		}
	}
	out.ReadAhead(arrays, dtype.LittleEndian)
	for _, p := range plans {
		if err := e.variable(p); err != nil {
			return fault.AtKey(err, p.name)
		}
	}
	return nil
}

// planCost covers each value's header and array, and two copies of text: code points and encoded bytes.
var planCost = walk.Cost{Value: budget.SavedLeaf, TextByte: budget.TextByte}

// file lays out every variable, so that a refused tree writes nothing.
func (b *builder) file(tree any) (plans []*plan, subsystem *plan, err error) {
	root, ok := tree.(*nested.Dict)
	if !ok {
		return nil, nil, fault.Type("a MAT-file holds named variables, not %s; put it in a map or a %w", nested.Describe(tree), fault.Cure("nested.Dict"))
	}
	if _, err := prepare.Finite(root, writtenChildren, planCost, b.scope); err != nil {
		return nil, nil, err
	}
	for key, value := range root.All() {
		b.plan = &plan{name: b.validName(key)}
		b.value(b.name, value)
		if b.FailedAt(key) {
			return nil, nil, b.Err()
		}
		plans = append(plans, b.plan)
	}
	if b.references.block == nil {
		return plans, nil, nil
	}
	block, err := b.references.subsystem(b.scope)
	if err != nil {
		return nil, nil, err
	}
	b.plan = new(plan)
	b.value("", block)
	return plans, b.plan, b.Err()
}

// writtenChildren adds what a function handle or an opaque value holds to the children that have paths.
func writtenChildren(v any) (iter.Seq2[string, any], bool) {
	if o, ok := v.(*nested.Object); ok && o != nil && o.Class.Module == module && len(o.Args) > 0 {
		return nested.Children(o.Args)
	}
	return nested.Children(v)
}

type encoder struct {
	out    *sink.Sink
	buffer bytes.Buffer
}

// streamer is sink.Sink's Stream, or one that does not count as progress.
type streamer func(io.Writer, *array.Array, dtype.Order) error

func streamUncounted(w io.Writer, a *array.Array, order dtype.Order) error {
	return a.Stream(order, func(piece []byte) error {
		_, err := w.Write(piece)
		return err
	})
}

// emit writes a variable as it is before compression.
func (p *plan) emit(w io.Writer, stream streamer) error {
	done := 0
	for _, gap := range p.gaps {
		if _, err := w.Write(p.bytes[done:gap.at]); err != nil {
			return err
		}
		if err := stream(w, gap.array, dtype.LittleEndian); err != nil {
			return err
		}
		done = gap.at
	}
	_, err := w.Write(p.bytes[done:])
	return err
}

// maxBuffered is the largest variable that is compressed into memory. The size
// comes before the stream, so a larger one is compressed twice, first to count.
const maxBuffered = 16 << 20

func (e *encoder) variable(p *plan) error {
	if !e.out.Scope().Compress {
		e.out.Preallocate(p.size())
		return p.emit(e.out, e.out.Stream)
	}
	if p.size() > maxBuffered {
		return e.compressTwice(p)
	}
	e.buffer.Reset()
	e.buffer.Grow(int(p.size() + p.size()/64)) // enough for data that does not compress
	if err := e.compress(&e.buffer, p, e.out.Stream); err != nil {
		return err
	}
	_, _ = e.out.Write(appendTag(nil, miCompressed, int64(e.buffer.Len()))) // the next write returns any error
	_, err := e.out.Write(e.buffer.Bytes())
	return err
}

func (e *encoder) compressTwice(p *plan) error {
	size, err := e.compressedSize(p)
	if err != nil {
		return err
	}
	_, _ = e.out.Write(appendTag(nil, miCompressed, size)) // the next write returns any error
	start := e.out.Offset()
	if err := e.compress(e.out, p, e.out.Stream); err != nil {
		return err
	}
	if e.out.Offset()-start != size {
		return errors.New("the data changed while it was being saved")
	}
	return nil
}

func (e *encoder) compress(w io.Writer, p *plan, stream streamer) error {
	z := deflate.NewWriter(w, deflate.Zlib, e.out.Scope())
	defer z.Abort()
	if err := p.emit(z, stream); err != nil {
		return err
	}
	return z.Close()
}

func (e *encoder) compressedSize(p *plan) (int64, error) {
	if p.compressed > 0 {
		return p.compressed, nil
	}
	counter := sink.New(io.Discard, e.out.Scope())
	err := e.compress(counter, p, streamUncounted)
	p.compressed = counter.Offset()
	return p.compressed, err
}

// endOf returns the offset at which the variables will end.
func (e *encoder) endOf(plans []*plan) (int64, error) {
	end := int64(headerSize)
	for _, p := range plans {
		if !e.out.Scope().Compress {
			end += p.size()
			continue
		}
		size, err := e.compressedSize(p)
		if err != nil {
			return 0, fault.AtKey(err, p.name)
		}
		end += tagSize + size
	}
	return end, nil
}
