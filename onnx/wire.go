package onnx

import (
	"encoding/binary"
	"errors"
	"io"
	"iter"

	"github.com/tensorio/tensorio/codec"
	"google.golang.org/protobuf/encoding/protowire"
)

// The bounds on one read. Its size doubles while reading is sequential, and resets after skipping a tensor's data.
const (
	minRead = 16 << 10
	maxRead = 1 << 20
)

// wire walks protobuf messages in a file, and reads only what is asked for.
// It keeps its first error. After that its loops end and its reads give zeros.
type wire struct {
	file   *io.SectionReader
	budget codec.Budget

	buffer      []byte
	bufferStart int64
	textBytes   int64 // of the names and other strings so far
	err         error
}

// check keeps the first error, and reports whether there is none.
func (w *wire) check(err error) bool {
	if w.err == nil {
		w.err = err
	}
	return w.err == nil
}

func (w *wire) damaged(format string, args ...any) {
	w.check(codec.Errorf(codec.ErrDamaged, format, args...))
}

// field is one field of a message.
type field struct {
	number     protowire.Number
	kind       protowire.Type
	value      uint64 // of a number
	start, end int64  // of its contents in the file
}

func (f field) size() int64 { return f.end - f.start }

func (w *wire) expect(f field, kind protowire.Type) bool {
	if f.kind != kind {
		w.damaged("field %d at byte %d has the wire type %d, and not %d", f.number, f.start, f.kind, kind)
	}
	return w.err == nil
}

func (w *wire) integer(f field) int64 {
	w.expect(f, protowire.VarintType)
	return int64(f.value)
}

// whole returns the file as a message. It is the only field with no number.
func (w *wire) whole() field { return field{kind: protowire.BytesType, end: w.file.Size()} }

// peek returns up to minRead bytes of the file, which are valid until the next call.
func (w *wire) peek(start, end int64) []byte {
	held := int64(len(w.buffer))
	at := start - w.bufferStart
	if at >= 0 && end-w.bufferStart <= held {
		return w.buffer[at : end-w.bufferStart]
	}
	size := int64(minRead)
	if at >= 0 && at < held+minRead {
		size = max(size, min(2*held, maxRead))
	}
	size = min(size, w.file.Size()-start)
	if more := size - int64(cap(w.buffer)); more > 0 {
		if !w.check(w.budget.Reserve(more)) {
			return nil
		}
		w.buffer = make([]byte, size)
	}
	w.buffer = w.buffer[:size]
	w.bufferStart = start
	_, err := w.file.ReadAt(w.buffer, start)
	w.check(err)
	return w.buffer[:end-start]
}

// fields yields each field of a message, in the order of the file.
func (w *wire) fields(message field) iter.Seq[field] {
	return func(yield func(field) bool) {
		for at := message.start; w.expect(message, protowire.BytesType) && at < message.end; {
			f, err := parseField(w.peek(at, at+min(2*binary.MaxVarintLen64, message.end-at)), at, message.end)
			switch {
			case errors.Is(err, io.ErrUnexpectedEOF) && message.number == 0:
				w.check(codec.Errorf(codec.ErrTruncated, "truncated: the field at byte %d runs past the file's %d bytes", at, message.end))
			case errors.Is(err, io.ErrUnexpectedEOF):
				w.damaged("the field at byte %d runs past the end of its message", at)
			case err != nil:
				w.damaged("byte %d does not start a field of an ONNX model", at)
			}
			if w.err != nil || !yield(f) {
				return
			}
			at = f.end
		}
	}
}

// parseField parses the field that starts with head, at an offset in a message that ends at limit.
func parseField(head []byte, at, limit int64) (field, error) {
	number, kind, tagSize := protowire.ConsumeTag(head)
	if tagSize < 0 {
		return field{}, protowire.ParseError(tagSize)
	}
	value, size := consumeNumber(head[tagSize:], kind)
	if size < 0 {
		return field{}, protowire.ParseError(size)
	}
	f := field{number: number, kind: kind, value: value, start: at + int64(tagSize)}
	f.end = f.start + int64(size)
	if kind == protowire.BytesType {
		if value > uint64(limit-f.end) {
			return f, io.ErrUnexpectedEOF
		}
		f.start = f.end
		f.end += int64(value)
	}
	return f, nil
}

// consumeNumber parses a number, or the length of some bytes. The size is negative after an error.
func consumeNumber(b []byte, kind protowire.Type) (value uint64, size int) {
	switch kind {
	case protowire.VarintType, protowire.BytesType:
		return protowire.ConsumeVarint(b)
	case protowire.Fixed32Type:
		value, size := protowire.ConsumeFixed32(b)
		return uint64(value), size
	case protowire.Fixed64Type:
		return protowire.ConsumeFixed64(b)
	}
	const notInONNX = -100 // groups; protowire's own codes are above this
	return 0, notInONNX
}

// numbers calls visit for each number in a field of a list, which is one number or a packed run.
func (w *wire) numbers(f field, kind protowire.Type, visit func(uint64)) {
	if f.kind == kind {
		visit(f.value)
		return
	}
	for at := f.start; w.expect(f, protowire.BytesType) && at < f.end; {
		value, size := consumeNumber(w.peek(at, at+min(binary.MaxVarintLen64, f.end-at)), kind)
		if size < 0 {
			w.damaged("the number at byte %d is malformed", at)
			return
		}
		visit(value)
		at += int64(size)
	}
}

// text reads a string.
func (w *wire) text(f field) string {
	if !w.expect(f, protowire.BytesType) || !w.countText(f.size()) {
		return ""
	}
	if f.size() <= minRead {
		return string(w.peek(f.start, f.end))
	}
	b := make([]byte, f.size())
	_, err := w.file.ReadAt(b, f.start)
	w.check(err)
	return string(b)
}

// countText charges for a string that is about to be made. All strings together count as the file's header.
func (w *wire) countText(size int64) bool {
	w.textBytes += size
	return w.check(w.budget.CheckHeader(w.textBytes)) && w.check(w.budget.Reserve(size))
}

// pair reads a StringStringEntryProto.
func (w *wire) pair(message field) (key, value string) {
	for f := range w.fields(message) {
		switch f.number {
		case pairKey:
			key = w.text(f)
		case pairValue:
			value = w.text(f)
		}
	}
	return key, value
}
