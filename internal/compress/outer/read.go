// Package outer joins each method of package compress to its library.
package outer

import (
	"bytes"
	"compress/bzip2"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"math"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/ulikunitz/xz"
	"github.com/ulikunitz/xz/lzma"

	"github.com/tensorio/tensorio/internal/compress"
	"github.com/tensorio/tensorio/internal/core/fault"
)

// NewReader is a [compress.NewReader] for every method.
func NewReader(m *compress.Method, in compress.Input) (io.Reader, error) {
	switch m {
	case compress.Gzip:
		return newChain(in, readGzip)
	case compress.Zlib:
		return newChain(in, readZlib)
	case compress.Bzip2:
		return readBzip2(in)
	case compress.XZ:
		return readXZ(in)
	case compress.LZMA:
		return newChain(in, readLZMA)
	case compress.LZ4:
		return readLZ4(in)
	}
	return readZstd(in)
}

// chain reads streams that follow each other, for a library that stops after one.
type chain struct {
	in      compress.Input
	open    func(in compress.Input, previous io.Reader) (io.Reader, error)
	current io.Reader
}

func newChain(in compress.Input, open func(compress.Input, io.Reader) (io.Reader, error)) (io.Reader, error) {
	first, err := open(in, nil)
	return &chain{in, open, first}, err
}

func (c *chain) Read(b []byte) (int, error) {
	for {
		n, err := c.current.Read(b)
		if err != io.EOF { //nolint:errorlint // a wrapped EOF is a failure
			return n, err
		}
		if err := skipZeros(c.in); err != nil {
			return n, err
		}
		c.current, err = c.open(c.in, c.current)
		if n > 0 || err != nil {
			return n, fault.EOF(err, "a compressed stream")
		}
	}
}

func readGzip(in compress.Input, previous io.Reader) (io.Reader, error) {
	r, ok := previous.(*gzip.Reader)
	if !ok {
		r = new(gzip.Reader)
	}
	err := r.Reset(in.Reader)
	r.Multistream(false) // it would take padding for a damaged stream
	return r, err
}

func readZlib(in compress.Input, previous io.Reader) (io.Reader, error) {
	if used, ok := previous.(zlib.Resetter); ok {
		return previous, used.Reset(in.Reader, nil)
	}
	head, _ := in.Peek(compress.MaxZFileHeader) // a whole file can be shorter
	if _, start, ok := compress.ParseZFile(head); ok {
		_, _ = in.Discard(start) // it has been peeked at
	}
	return zlib.NewReader(in.Reader)
}

func readBzip2(in compress.Input) (io.Reader, error) {
	const largestBlock = 4 * 900_000
	const noStream = bzip2.StructuralError("bad magic value in continuation file")
	return &padded{in: in, r: bzip2.NewReader(in.Reader), noStream: noStream}, in.ReserveWindow(largestBlock)
}

// header returns the next n bytes, unread.
func header(in compress.Input, n int) ([]byte, error) {
	head, err := in.Peek(n)
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return head, err
}

func readLZMA(in compress.Input, _ io.Reader) (io.Reader, error) {
	head, err := header(in, lzma.HeaderLen)
	if err == nil {
		err = in.ReserveWindow(int64(binary.LittleEndian.Uint32(head[1:])))
	}
	if err != nil {
		return nil, err
	}
	return lzma.NewReader(in.Reader)
}

func readLZ4(in compress.Input) (io.Reader, error) {
	const blockSizeAt = 5
	head, err := header(in, blockSizeAt+1)
	if err != nil {
		return nil, err
	}
	block := int64(1) << (8 + 2*(head[blockSizeAt]>>4&7))
	r := &padded{in: in, r: lz4.NewReader(in.Reader), noStream: lz4.ErrInvalidFrame}
	return r, in.ReserveWindow(2 * block) // as it is stored, and decoded
}

// reserveLargest returns the largest window that a library may use, which it
// has to be told before it starts. That is what the file declares first, or
// more, since later streams may need more: up to what the strongest presets use.
func reserveLargest(in compress.Input, first int64) (int64, error) {
	const strongestPreset, shareOfMemory, smallest = 128 << 20, 16, 4 << 10
	largest := max(first, min(strongestPreset, in.Memory/shareOfMemory), smallest)
	return largest, in.ReserveWindow(largest)
}

func readZstd(in compress.Input) (io.Reader, error) {
	const maxWindow = 1 << 29              // it is allocated at once, however short the file
	head, _ := in.Peek(zstd.HeaderMaxSize) // a whole file can be shorter
	var frame zstd.Header
	if err := frame.Decode(head); err != nil {
		return nil, err
	}
	window := frame.WindowSize
	if frame.SingleSegment {
		window = frame.FrameContentSize
	}
	if window > maxWindow {
		return nil, fault.Unsupported("the zstd window of %d bytes is larger than %d; decompress the file first", window, maxWindow)
	}
	largest, err := reserveLargest(in, int64(window))
	if err != nil {
		return nil, err
	}
	// With a concurrency of 1 there are no goroutines, so nothing needs closing.
	r, err := zstd.NewReader(in.Reader, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(uint64(largest)))
	return windowErrors{&padded{in: in, r: r, noStream: zstd.ErrMagicMismatch}, largest}, err
}

// windowErrors tells a later stream that needs too much from one that is damaged.
type windowErrors struct {
	r       io.Reader
	largest int64
}

func (w windowErrors) Read(b []byte) (int, error) {
	n, err := w.r.Read(b)
	_, largeDictionary := errors.AsType[*lzma.ErrDictSize](err)
	if largeDictionary || errors.Is(err, zstd.ErrWindowSizeExceeded) || errors.Is(err, zstd.ErrDecoderSizeExceeded) {
		err = fault.New(fault.ErrLimit, "a part of the compressed file needs a window of more than the %d bytes that were set aside", w.largest)
	}
	return n, err
}

func readXZ(in compress.Input) (io.Reader, error) {
	head, _ := in.Peek(64) // the library reports a file that is too short
	const moreFilters = 3
	if block := head[min(len(head), xz.HeaderLen):]; len(block) >= 2 && block[0] != 0 && block[1]&moreFilters != 0 {
		return nil, fault.Unsupported("the xz file has a filter besides LZMA2, such as delta; decompress it first")
	}
	largest, err := reserveLargest(in, min(xzDictionary(head), math.MaxInt32))
	if err != nil {
		return nil, err
	}
	stored := &xzInput{in: in}
	r, err := xz.ReaderConfig{DictCap: int(largest)}.NewReader(stored)
	return windowErrors{xzReader{r, stored}, largest}, err
}

// xzDictionary returns the dictionary size of a file's first block, or 0.
func xzDictionary(head []byte) int64 {
	at := xzDictionaryAt(head)
	if at == 0 {
		return 0
	}
	size, _ := lzma.DecodeDictCap(head[at]) // the library reports a bad one
	return size
}

// ShrinkXZDictionary returns an xz stream whose first block asks only for the dictionary
// that reading size bytes can use. The library allocates all that a block asks for.
func ShrinkXZDictionary(stream []byte, size int64) io.Reader {
	enough := 2*size + lzma.MinDictCap // it decodes ahead
	if xzDictionary(stream) <= enough {
		return bytes.NewReader(stream)
	}
	at, sumAt := xzDictionaryAt(stream), xz.HeaderLen+4*int(stream[xz.HeaderLen])
	end := sumAt + crc32.Size
	if at >= sumAt || end > len(stream) || binary.LittleEndian.Uint32(stream[sumAt:]) != crc32.ChecksumIEEE(stream[xz.HeaderLen:sumAt]) {
		return bytes.NewReader(stream[:xz.HeaderLen]) // damaged, which the library finds at this early end
	}
	head := bytes.Clone(stream[:sumAt])
	head[at] = lzma.EncodeDictCap(enough)
	head = binary.LittleEndian.AppendUint32(head, crc32.ChecksumIEEE(head[xz.HeaderLen:]))
	return io.MultiReader(bytes.NewReader(head), bytes.NewReader(stream[end:]))
}

// xzDictionaryAt returns the offset of the byte that has the first block's dictionary size, or 0.
func xzDictionaryAt(head []byte) int {
	const lzma2Filter, hasStoredSize, hasSize = "\x21\x01", 0x40, 0x80
	if len(head) < xz.HeaderLen+2 {
		return 0
	}
	flags, rest := head[xz.HeaderLen+1], head[xz.HeaderLen+2:]
	for _, flag := range []byte{hasStoredSize, hasSize} {
		if _, n := binary.Uvarint(rest); flags&flag != 0 && n > 0 {
			rest = rest[n:]
		}
	}
	rest, ok := bytes.CutPrefix(rest, []byte(lzma2Filter))
	if !ok || len(rest) == 0 {
		return 0
	}
	return len(head) - len(rest)
}

// xzInput remembers the last two bytes before any padding.
type xzInput struct {
	in       compress.Input
	previous byte
	last     [2]byte
}

func (x *xzInput) Read(b []byte) (int, error) {
	n, err := x.in.Read(b)
	for _, c := range b[:n] {
		if c != 0 {
			x.last = [2]byte{x.previous, c}
		}
		x.previous = c
	}
	return n, err
}

// xzReader wants a footer at the end: the library takes a file that is cut between two blocks for whole.
type xzReader struct {
	r      io.Reader
	stored *xzInput
}

func (x xzReader) Read(b []byte) (int, error) {
	n, err := x.r.Read(b)
	if errors.Is(err, io.EOF) && string(x.stored.last[:]) != "YZ" {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}
