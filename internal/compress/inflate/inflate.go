// Package inflate decompresses deflate (RFC 1951).
//
// Inflating is most of the time to load a compressed archive, and the Go
// libraries take their input a byte at a time. This reader takes it a word at a
// time, which makes it over twice as fast; see BenchmarkBesideKlauspost. It
// decodes no further ahead than it is asked to.
package inflate

import (
	"encoding/binary"
	"fmt"
	"io"
)

// CorruptError is the offset in the input near which it breaks the format's rules.
type CorruptError int64

func (e CorruptError) Error() string {
	return fmt.Sprintf("the compressed data is damaged near its byte %d", int64(e))
}

const (
	inMask = 64<<10 - 1
	inSize = inMask + 1 - lookAhead
	// lookAhead is more than a block's header can take. That much input is
	// buffered before each step; past the end it is zeros, and using them is an error.
	lookAhead = 1 << 10

	history = 32 << 10 // how far back a match can refer
	outMask = 256<<10 - 1
	outSize = outMask + 1 - overshoot
	// overshoot is more than one round of decode can write.
	overshoot = 512
)

// Reader is a decompressor. It is large, so Reset it for each stream.
// Input that ends early gives io.ErrUnexpectedEOF, after what could be decoded.
type Reader struct {
	state
	literals  [1 << 13]entry
	distances [1 << 12]entry
	in        [inMask + 8]byte
	out       [outMask + 8]byte
}

type state struct {
	source  io.Reader
	err     error
	drained bool  // source has ended
	dropped int64 // input bytes already shifted out of the in buffer
	bit     int   // position of the next unread bit in the in buffer
	end     int   // number of bytes in the in buffer

	returned, written int // bytes of the out buffer that were returned, and decoded

	goal, lastNext int // where decode stops; fields, to save it two registers

	stored int  // bytes left in a stored block
	coded  bool // inside a block of Huffman codes
	last   bool // the block is the last
	fixed  bool // the tables hold the fixed codes
}

// Reset starts on the stream in source, which may be read past the stream's end; see Rest.
func (r *Reader) Reset(source io.Reader) { r.state = state{source: source} }

// Rest returns the input after the stream, once Read has returned io.EOF.
func (r *Reader) Rest() []byte { return r.in[(r.bit+7)/8 : r.end] }

func (r *Reader) Read(b []byte) (int, error) {
	if r.returned == r.written && len(b) > 0 {
		if r.written >= outSize-history {
			r.written = copy(r.out[:], r.out[r.written-history:r.written])
			r.returned = r.written
		}
		for goal := r.written + min(len(b), outSize-r.written); r.written < goal && r.err == nil; {
			r.err = r.step(goal)
		}
	}
	n := copy(b, r.out[r.returned:r.written])
	r.returned += n
	if n > 0 {
		return n, nil
	}
	return 0, r.err
}

// step makes some progress towards having goal bytes in out.
func (r *Reader) step(goal int) (err error) {
	if err := r.fill(); err != nil {
		return err
	}
	written := r.written
	valid := true
	switch {
	case r.stored > 0:
		n := copy(r.out[written:min(goal, written+r.stored)], r.in[r.bit/8:r.end])
		if n == 0 {
			return io.ErrUnexpectedEOF
		}
		r.written = written + n
		r.bit += 8 * n
		r.stored -= n
	case r.coded:
		valid = decode(r, goal)
	case r.last:
		return io.EOF
	default:
		valid = r.startBlock()
	}
	switch {
	case r.bit > 8*r.end:
		r.written = written
		return io.ErrUnexpectedEOF
	case !valid:
		return CorruptError(r.dropped + int64(r.bit/8))
	}
	return nil
}

func (r *Reader) fill() error {
	next := r.bit / 8
	if r.drained || r.end-next >= lookAhead {
		return nil
	}
	r.end = copy(r.in[:], r.in[next:r.end])
	r.dropped += int64(next)
	r.bit = r.bit % 8
	n, err := io.ReadAtLeast(r.source, r.in[r.end:inSize], lookAhead)
	r.end += n
	if err == io.EOF || err == io.ErrUnexpectedEOF { //nolint:errorlint // a wrapped EOF is a failure
		r.drained = true
		err = nil
		clear(r.in[r.end:][:lookAhead])
	}
	return err
}

// peek returns the next 56 bits or more.
func (r *Reader) peek() uint64 { return binary.LittleEndian.Uint64(r.in[r.bit/8:]) >> (r.bit % 8) }

func (r *Reader) take(bits int) int {
	v := r.peek() & (1<<bits - 1)
	r.bit += bits
	return int(v)
}
