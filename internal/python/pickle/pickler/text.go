package pickler

import (
	"io"
	"math"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/transform"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/python/pickle/opcode"
	"github.com/tensorio/tensorio/internal/python/pyrepr"
	"github.com/tensorio/tensorio/internal/tree/walk"
)

// Payload is a bytes value that is streamed, not held in memory.
type Payload struct {
	Size int64
	// WriteTo is called twice with protocol 2.
	WriteTo func(io.Writer) error
}

// longText is the length from which a value is memoized by its address, to avoid hashing it repeatedly.
const longText = 256

// sliceID identifies a slice, and keeps it alive.
type sliceID[T any] struct {
	first  *T
	length int
}

func (p *Pickler) text(s string) {
	var alias any
	if len(s) >= longText {
		alias = walk.IDOf(s)
		if p.writeRef(alias) {
			return
		}
	}
	if !p.writeRef(s) {
		short, long, longest := byte(opcode.ShortBinUnicode), byte(opcode.BinUnicode), byte(opcode.BinUnicode8)
		if !pyrepr.IsText(s) { // only Python 2's str holds any bytes
			short, long, longest = opcode.ShortBinString, opcode.BinString, 0
		} else if p.protocol < 4 {
			short = 0
		}
		p.writeSized(short, long, longest, Payload{int64(len(s)), func(w io.Writer) error { return writeString(w, s) }})
		p.memoize(s)
	}
	if alias != nil {
		p.memo[alias] = p.memo[s]
	}
}

func writeString(w io.Writer, s string) (err error) {
	for ; len(s) > 0 && err == nil; s = s[min(len(s), frameSize):] {
		_, err = io.WriteString(w, s[:min(len(s), frameSize)])
	}
	return err
}

func (p *Pickler) bytes(data []byte) {
	var key any
	if len(data) >= longText {
		key = sliceID[byte]{&data[0], len(data)}
		if p.writeRef(key) {
			return
		}
	}
	p.payload(Payload{int64(len(data)), func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	}})
	p.memoize(key)
}

func (p *Pickler) payload(data Payload) {
	if p.protocol >= 3 {
		p.writeSized(opcode.ShortBinBytes, opcode.BinBytes, opcode.BinBytes8, data)
		return
	}
	// Protocol 2 has no bytes, so Python writes them as text.encode("latin1").
	var size latin1Counter
	p.Fail(data.WriteTo(&size))
	p.global("_codecs", "encode")
	p.writeSized(0, opcode.BinUnicode, 0, Payload{int64(size), func(w io.Writer) error {
		if p.latin1 == nil {
			p.latin1 = transform.NewWriter(&p.latin1Out, charmap.ISO8859_1.NewDecoder())
		}
		p.latin1Out.Writer = w
		return data.WriteTo(p.latin1) // each byte is a whole character, so nothing stays buffered
	}})
	p.text("latin1")
	p.op(opcode.Tuple2, opcode.Reduce)
}

// writeSized writes data after its length of 1, 4 or 8 bytes. An opcode of 0 is not available.
func (p *Pickler) writeSized(short, long, longest byte, data Payload) {
	if data.Size >= frameSize {
		p.flush()
	}
	switch n := data.Size; {
	case n <= math.MaxUint8 && short != 0:
		p.op(short, byte(n))
	case n <= math.MaxInt32 || n <= math.MaxUint32 && long != opcode.BinString:
		p.frame = le.AppendUint32(append(p.frame, long), uint32(n))
	case p.protocol >= 4 && longest != 0:
		p.frame = le.AppendUint64(append(p.frame, longest), uint64(n))
	default:
		p.Fail(fault.Type("a value of %d bytes is too large for pickle protocol %d; save a pickle with protocol 4", n, p.protocol))
	}
	w := io.Writer((*frameWriter)(p))
	if data.Size >= frameSize {
		p.write(p.frame)
		w = p.w
		p.frame = p.frame[:0]
	}
	if !p.Failed() {
		p.Fail(data.WriteTo(w))
	}
}

type frameWriter Pickler

func (w *frameWriter) Write(b []byte) (int, error) {
	w.frame = append(w.frame, b...)
	return len(b), nil
}

func (w *frameWriter) WriteString(s string) (int, error) {
	w.frame = append(w.frame, s...)
	return len(s), nil
}

// latin1Counter counts the bytes that Latin-1 takes as UTF-8.
type latin1Counter int64

func (n *latin1Counter) Write(b []byte) (int, error) {
	high := 0
	for _, c := range b {
		high += int(c >> 7)
	}
	*n += latin1Counter(len(b)) + latin1Counter(high)
	return len(b), nil
}
