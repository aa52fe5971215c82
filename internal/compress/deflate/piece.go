package deflate

import (
	"bytes"
	"sync"

	"github.com/klauspost/compress/flate"
)

const (
	pieceSize  = 256 << 10
	windowSize = 32 << 10 // how far back deflate can refer
	level      = 6
)

// piece is a part of the input that is compressed by itself. The end of the
// previous piece is its dictionary, so little is lost by the split.
type piece struct {
	input  []byte // the window, then the piece's own bytes
	window int
	output bytes.Buffer
	done   chan struct{}
}

var pieces = sync.Pool{New: func() any {
	return &piece{input: make([]byte, 0, windowSize+pieceSize), done: make(chan struct{}, 1)}
}}

var compressors, huffmanCompressors = pool(level), pool(flate.HuffmanOnly)

func pool(level int) *sync.Pool {
	return &sync.Pool{New: func() any {
		w, _ := flate.NewWriter(nil, level) // only a bad level is an error
		return w
	}}
}

// newPiece returns the piece after previous, which is full or nil.
func newPiece(previous *piece) *piece {
	p := pieces.Get().(*piece)
	p.input = p.input[:0]
	if previous != nil {
		p.input = append(p.input, previous.input[len(previous.input)-windowSize:]...)
	}
	p.window = len(p.input)
	return p
}

func (p *piece) full() bool { return len(p.input) == p.window+pieceSize }

// take adds as much of b as fits, and returns that.
func (p *piece) take(b []byte) []byte {
	b = b[:min(len(b), p.window+pieceSize-len(p.input))]
	p.input = append(p.input, b...)
	return b
}

// compress ends the output on a byte boundary, so that outputs can be joined.
func (p *piece) compress(last bool) {
	p.compressWith(compressors, last)
	// Where it finds few matches, as in trained weights, the compressor stores
	// the bytes as they are. Huffman codes alone still save about a tenth.
	if own := len(p.input) - p.window; p.output.Len() > own-own/32 {
		p.compressWith(huffmanCompressors, last)
	}
}

// compressWith ignores errors, since writes to a bytes.Buffer do not fail.
func (p *piece) compressWith(writers *sync.Pool, last bool) {
	w := writers.Get().(*flate.Writer)
	defer writers.Put(w)
	p.output.Reset()
	w.ResetDict(&p.output, p.input[:p.window])
	_, _ = w.Write(p.input[p.window:])
	if last {
		_ = w.Close()
	} else {
		_ = w.Flush()
	}
}
