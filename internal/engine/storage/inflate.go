package storage

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"hash/adler32"
	"hash/crc32"
	"io"
	"sync"

	"github.com/tensorio/tensorio/internal/compress/checksum"
	"github.com/tensorio/tensorio/internal/compress/inflate"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/scope"
)

// inflater reads a compressed member from front to back, and computes its checksum.
type inflater struct {
	stored *io.SectionReader
	member *Member
	scope  *scope.Scope
	offset int64
	sum    uint32 // an Adler-32 for Zlib, and otherwise a CRC-32

	flate   *inflate.Reader
	skipped [32 << 10]byte
}

var inflaters = sync.Pool{New: func() any { return &inflater{flate: new(inflate.Reader)} }}

func newInflater(stored *io.SectionReader, m *Member, sc *scope.Scope) (*inflater, error) {
	z := inflaters.Get().(*inflater)
	z.stored, z.member, z.scope, z.offset, z.sum = stored, m, sc, 0, 0
	z.flate.Reset(stored)
	if m.Method == Zlib {
		z.sum = 1
		var header [2]byte
		if _, err := io.ReadFull(stored, header[:]); err != nil {
			return nil, inflateError(err)
		}
		const deflate, dictionary = 8, 0x20
		if header[0]&0x0f != deflate || header[1]&dictionary != 0 || binary.BigEndian.Uint16(header[:])%31 != 0 {
			return nil, fault.Damaged("the compressed data starts with %x, which is not a zlib header", header)
		}
	}
	return z, nil
}

func (z *inflater) release() {
	z.stored, z.member, z.scope = nil, nil, nil
	z.flate.Reset(nil)
	inflaters.Put(z)
}

// fill reads b from offset, which must not be before the end of the last read.
func (z *inflater) fill(b []byte, offset int64) error {
	for z.offset < offset {
		if err := z.next(z.skipped[:min(offset-z.offset, int64(len(z.skipped)))]); err != nil {
			return err
		}
	}
	if z.offset > offset {
		return errors.New("a compressed member cannot be read backwards")
	}
	return z.next(b)
}

// next fills b with the next bytes.
func (z *inflater) next(b []byte) error {
	for len(b) > 0 {
		if err := z.scope.Canceled(); err != nil {
			return err
		}
		n, err := z.read(b)
		if b = b[n:]; err != nil && len(b) > 0 {
			return inflateError(err)
		}
	}
	return nil
}

// read inflates some bytes, and adds them to the checksum.
func (z *inflater) read(b []byte) (int, error) {
	n, err := z.flate.Read(b)
	if z.member.Method == Zlib {
		z.sum = checksum.Adler(z.sum, b[:n])
	} else {
		z.sum = crc32.Update(z.sum, crc32.IEEETable, b[:n])
	}
	z.offset += int64(n)
	return n, err
}

// finish reads to the end of the member and checks its checksum.
func (z *inflater) finish() error {
	if err := z.fill(nil, z.member.Size); err != nil {
		return err
	}
	n, err := z.flate.Read(z.skipped[:1])
	switch {
	case n > 0:
		return fault.Damaged("the compressed data holds more than the %d bytes declared", z.member.Size)
	case errors.Is(err, io.ErrUnexpectedEOF) && z.member.Method == Zlib && z.endsWithFlush():
		return nil
	case !errors.Is(err, io.EOF):
		return inflateError(err)
	case z.member.HasCRC:
		return compareChecksum("CRC-32", z.sum, z.member.CRC)
	case z.member.Method != Zlib:
		return nil
	}
	switch trailer := z.flate.Rest(); {
	case len(trailer) >= adler32.Size:
		return cmp.Or(compareChecksum("Adler-32", z.sum, binary.BigEndian.Uint32(trailer)), z.checkPadding(trailer[adler32.Size:]))
	case bytes.HasPrefix(binary.BigEndian.AppendUint32(nil, z.sum), trailer):
		return nil // some writers of MAT-files leave the checksum out
	}
	return inflateError(io.ErrUnexpectedEOF)
}

// checkPadding allows only zeros after the stream. Other bytes mean that the member's
// length is damaged and covers the next data, which would otherwise be silently lost.
func (z *inflater) checkPadding(rest []byte) (err error) {
	for {
		if len(bytes.TrimLeft(rest, "\x00")) > 0 {
			return fault.Damaged("the compressed data ends before the %d bytes declared", z.member.Stored)
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		var n int
		n, err = z.stored.Read(z.skipped[:])
		rest = z.skipped[:n]
	}
}

// endsWithFlush reports whether the writer flushed the stream and never closed it.
func (z *inflater) endsWithFlush() bool {
	var tail [4]byte
	_, err := z.stored.ReadAt(tail[:], z.stored.Size()-4)
	return err == nil && tail == [4]byte{0, 0, 0xff, 0xff}
}

// inflateError classifies a decompressor's error as damage or truncation.
func inflateError(err error) error {
	if _, corrupt := errors.AsType[inflate.CorruptError](err); corrupt {
		return fault.Damaged("%w", err)
	}
	return fault.EOF(err, "a compressed stream")
}
