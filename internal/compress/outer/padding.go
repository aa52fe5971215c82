package outer

import (
	"bytes"
	"errors"
	"io"

	"github.com/tensorio/tensorio/internal/compress"
)

// skipZeros passes over padding, as bsdtar adds to fill its last record. It returns io.EOF if nothing follows.
func skipZeros(in compress.Input) error {
	for {
		next, err := in.Peek(max(1, in.Buffered()))
		zeros := len(next) - len(bytes.TrimLeft(next, "\x00"))
		if zeros == 0 {
			return err
		}
		_, _ = in.Discard(zeros) // they have been peeked at
	}
}

// padded allows zeros after the last stream, for a library that itself goes on from one stream to the next.
type padded struct {
	in       compress.Input
	r        io.Reader
	noStream error // what r returns once it has read something else than a signature
	started  bool
}

func (p *padded) Read(b []byte) (int, error) {
	n, err := p.r.Read(b)
	p.started = p.started || n > 0
	if !p.started || !errors.Is(err, p.noStream) {
		return n, err
	}
	_ = p.in.UnreadByte() // so that what r took for a signature must end in a zero too
	if end := skipZeros(p.in); end != nil {
		return n, end
	}
	return n, err
}
