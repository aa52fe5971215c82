package unpickle

import (
	"bytes"
	"encoding/binary"
	"io"
	"math"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/engine/mem"
	"github.com/tensorio/tensorio/internal/engine/storage"
	"github.com/tensorio/tensorio/internal/file/source"
	"github.com/tensorio/tensorio/internal/python/pickle/opcode"
)

// Input is where pickles are read from. Its first error sticks, and later
// reads give zeros, so that the machine need not check each one.
type Input struct {
	loader *Loader
	file   *storage.File // nil if the input is reader
	reader io.Reader

	buffer []byte
	at     int   // in buffer
	base   int64 // the offset of buffer
	end    int64 // of the input, if that is known
	ahead  int64 // the offset up to which bytes may be taken before they are needed
	chunk  int   // the size of the next read
	inner  bool  // these bytes were counted as part of another pickle
	err    error
}

const (
	// large is the size from which a string or bytes bypass the buffer.
	large = 64 << 10
	// Reads grow, so that a short pickle in front of gigabytes stays cheap.
	firstChunk, lastChunk = 4 << 10, 256 << 10
)

// FromFile reads the bytes of f between two offsets. Large values stay in the file.
func (l *Loader) FromFile(f *storage.File, from, to int64) *Input {
	in := &Input{loader: l, file: f, base: from, end: to, ahead: to, chunk: firstChunk, inner: l.nesting > 0}
	if !f.Local() {
		in.chunk = lastChunk
	}
	return in
}

// FromReader reads r, which has size bytes, in large pieces.
func (l *Loader) FromReader(r io.Reader, size int64) *Input {
	return &Input{loader: l, reader: r, end: size, ahead: size, chunk: lastChunk}
}

// FromStream reads r. If exact is set, it takes no byte past the end of a pickle.
func (l *Loader) FromStream(r io.Reader, exact bool) *Input {
	in := &Input{loader: l, reader: r, end: math.MaxInt64, ahead: math.MaxInt64, chunk: firstChunk}
	if exact {
		in.ahead = 0
	}
	return in
}

// Offset returns where the next byte is.
func (in *Input) Offset() int64 { return in.base + int64(in.at) }

// More reports whether there is another byte. If not, the input fails as truncated.
func (in *Input) More() bool { return in.at < len(in.buffer) || in.fill(1) }

// Err returns the first error.
func (in *Input) Err() error { return in.err }

func (in *Input) fail(err error) {
	if in.err == nil {
		in.err = err
	}
}

// has reports whether the input can hold n more bytes, and fails if not.
func (in *Input) has(n int64) bool {
	if left := in.end - in.Offset(); n > left {
		in.fail(fault.Truncated("the pickle needs %d more bytes, but only %d are left", n, left))
	}
	return in.err == nil
}

// credit counts bytes as read, for CountWork.
func (in *Input) credit(n int64) {
	if !in.inner {
		in.loader.read += n
	}
}

// fill makes the buffer hold the next n bytes, or fails.
func (in *Input) fill(n int) bool {
	if !in.has(int64(n)) {
		return false
	}
	in.load(n)
	if len(in.buffer) < n {
		in.fail(fault.EOF(io.ErrUnexpectedEOF, "the middle of a pickle"))
	}
	return in.err == nil
}

// load reads until the buffer starts with the next n bytes. If a stream ends first, it notes where.
func (in *Input) load(n int) {
	rest, offset := in.buffer[in.at:], in.Offset()
	size := max(n, int(min(max(in.ahead-offset, 0), int64(in.chunk))))
	if size > cap(in.buffer) {
		in.buffer = make([]byte, size)
	}
	in.buffer = in.buffer[:size]
	in.base = offset
	in.at = 0
	have := copy(in.buffer, rest)
	got := size - have
	var err error
	if in.file != nil {
		err = in.file.Fill(in.buffer[have:], offset+int64(have))
	} else {
		got, err = io.ReadAtLeast(in.reader, in.buffer[have:], n-have)
	}
	in.buffer = in.buffer[:have+got]
	in.chunk = min(2*in.chunk, lastChunk)
	in.credit(int64(got))
	if err == io.EOF || err == io.ErrUnexpectedEOF { //nolint:errorlint // a wrapped EOF is a failure
		in.end = offset + int64(len(in.buffer))
	} else if err != nil {
		in.buffer = in.buffer[:0]
		in.fail(fault.EOF(err, "the middle of a pickle"))
	}
}

// take returns the next n bytes, which the following read overwrites.
func (in *Input) take(n int) []byte {
	if n > len(in.buffer)-in.at && !in.fill(n) {
		return make([]byte, n)
	}
	in.at += n
	return in.buffer[in.at-n : in.at]
}

// instruction reads an opcode and the number that follows it.
func (in *Input) instruction() (op byte, n uint64) {
	var number [8]byte
	op = in.take(1)[0]
	copy(number[:], in.take(int(opcode.NumberSize[op])))
	return op, binary.LittleEndian.Uint64(number[:])
}

// Int64 reads a little-endian number, which old checkpoints have between their pickles.
func (in *Input) Int64() int64 { return int64(binary.LittleEndian.Uint64(in.take(8))) }

// frame notes that n more bytes belong to the pickle.
func (in *Input) frame(n int64) {
	if in.has(n) {
		in.ahead = max(in.ahead, in.Offset()+n)
	}
}

// Skip passes over n bytes of a file, or bytes that Peek returned.
func (in *Input) Skip(n int64) {
	switch {
	case !in.has(n):
	case n <= int64(len(in.buffer)-in.at):
		in.at += int(n)
	default:
		in.credit(n)
		in.base, in.buffer, in.at = in.Offset()+n, in.buffer[:0], 0
		if in.file.Local() {
			in.chunk = firstChunk
		}
	}
}

// owned returns the next n bytes in new memory, aligned for any element.
func (in *Input) owned(n int64) []byte {
	if !in.has(n) {
		return nil
	}
	if n >= large && in.file == nil {
		return in.fromStream(n)
	}
	if in.fail(in.loader.scope.Reserve(n)); in.err != nil {
		return nil
	}
	data := mem.Unzeroed(int(n))
	if n < large {
		copy(data, in.take(int(n)))
	} else {
		in.fail(in.file.Fill(data, in.Offset()))
		in.Skip(n)
	}
	return data
}

// fromStream is owned for a stream. It allocates only as the bytes arrive, since n is a claim.
func (in *Input) fromStream(n int64) []byte {
	buffered := in.buffer[in.at:][:min(n, int64(len(in.buffer)-in.at))]
	data, err := source.ReadClaimed(io.MultiReader(bytes.NewReader(buffered), in.reader), n, in.loader.scope)
	in.fail(err)
	in.at += len(buffered)
	in.base += n - int64(len(buffered))
	in.credit(n - int64(len(buffered)))
	return data
}

// line returns the text up to the next newline, which the following read may overwrite.
func (in *Input) line() []byte {
	var long []byte
	for in.More() {
		text, _, ended := bytes.Cut(in.buffer[in.at:], []byte{'\n'})
		if in.at += len(text); ended {
			in.at++
			if long == nil {
				return text
			}
			return append(long, text...)
		}
		if in.fail(in.loader.scope.Reserve(int64(len(text)))); in.err != nil {
			break
		}
		long = append(long, text...)
	}
	return nil
}
