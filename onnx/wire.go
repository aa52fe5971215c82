package onnx

import (
	"cmp"
	"encoding/binary"
	"errors"
	"io"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tensorio/tensorio/codec"
)

// A read is short after a jump over a tensor's data, and doubles while the walk goes straight on.
const (
	minRead = 16 << 10
	maxRead = 1 << 20
)

// wire walks protobuf messages in a file, and reads only what is asked for.
type wire struct {
	file   *io.SectionReader
	budget codec.Budget

	buffer      []byte
	bufferStart int64
	textBytes   int64 // of the names and other strings so far
}

// field is one field of a message.
type field struct {
	number     protowire.Number
	kind       protowire.Type
	value      uint64 // of a number
	start, end int64  // of its contents in the file
}

func (f field) size() int64 { return f.end - f.start }

func (f field) expect(kind protowire.Type) error {
	if f.kind != kind {
		return damaged("field %d at byte %d has the wire type %d, and not %d", f.number, f.start, f.kind, kind)
	}
	return nil
}

func (f field) integer() (int64, error) { return int64(f.value), f.expect(protowire.VarintType) }

func damaged(format string, args ...any) error {
	return codec.Errorf(codec.ErrDamaged, format, args...)
}

// whole returns the file as a message. It is the only field with no number.
func (w *wire) whole() field { return field{kind: protowire.BytesType, end: w.file.Size()} }

// peek returns up to minRead bytes of the file, which are valid until the next call.
func (w *wire) peek(start, end int64) ([]byte, error) {
	held := int64(len(w.buffer))
	at := start - w.bufferStart
	if at >= 0 && end-w.bufferStart <= held {
		return w.buffer[at : end-w.bufferStart], nil
	}
	size := int64(minRead)
	if at >= 0 && at < held+minRead {
		size = max(size, min(2*held, maxRead))
	}
	size = min(size, w.file.Size()-start)
	if more := size - int64(cap(w.buffer)); more > 0 {
		if err := w.budget.Reserve(more); err != nil {
			return nil, err
		}
		w.buffer = make([]byte, size)
	}
	w.buffer = w.buffer[:size]
	w.bufferStart = start
	if _, err := w.file.ReadAt(w.buffer, start); err != nil {
		return nil, err
	}
	return w.buffer[:end-start], nil
}

// fields calls visit for each field of a message, in the order of the file.
func (w *wire) fields(message field, visit func(field) error) error {
	if err := message.expect(protowire.BytesType); err != nil {
		return err
	}
	for at := message.start; at < message.end; {
		head, err := w.peek(at, at+min(2*binary.MaxVarintLen64, message.end-at))
		if err != nil {
			return err
		}
		f, err := parseField(head, at, message.end)
		switch {
		case errors.Is(err, io.ErrUnexpectedEOF) && message.number == 0:
			return codec.Errorf(codec.ErrTruncated, "truncated: the field at byte %d runs past the file's %d bytes", at, message.end)
		case errors.Is(err, io.ErrUnexpectedEOF):
			return damaged("the field at byte %d runs past the end of its message", at)
		case err != nil:
			return damaged("byte %d does not start a field of an ONNX model", at)
		}
		if err := visit(f); err != nil {
			return err
		}
		at = f.end
	}
	return nil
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
func (w *wire) numbers(f field, kind protowire.Type, visit func(uint64) error) error {
	if f.kind == kind {
		return visit(f.value)
	}
	if err := f.expect(protowire.BytesType); err != nil {
		return err
	}
	for at := f.start; at < f.end; {
		head, err := w.peek(at, at+min(binary.MaxVarintLen64, f.end-at))
		if err != nil {
			return err
		}
		value, size := consumeNumber(head, kind)
		if size < 0 {
			return damaged("the number at byte %d is malformed", at)
		}
		if err := visit(value); err != nil {
			return err
		}
		at += int64(size)
	}
	return nil
}

// text reads a string.
func (w *wire) text(f field) (string, error) {
	if err := cmp.Or(f.expect(protowire.BytesType), w.countText(f.size())); err != nil {
		return "", err
	}
	if f.size() <= minRead {
		b, err := w.peek(f.start, f.end)
		return string(b), err
	}
	b := make([]byte, f.size())
	_, err := w.file.ReadAt(b, f.start)
	return string(b), err
}

// countText checks a string that is about to be made. Together they are the file's header.
func (w *wire) countText(size int64) error {
	w.textBytes += size
	return cmp.Or(w.budget.CheckHeader(w.textBytes), w.budget.Reserve(size))
}

// pair reads a StringStringEntryProto.
func (w *wire) pair(message field) (key, value string, err error) {
	err = w.fields(message, func(f field) (err error) {
		switch f.number {
		case pairKey:
			key, err = w.text(f)
		case pairValue:
			value, err = w.text(f)
		}
		return err
	})
	return key, value, err
}
