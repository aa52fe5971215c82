package deflate

import (
	"encoding/binary"

	"github.com/tensorio/tensorio/internal/compress/checksum"
)

// AppendZlib appends data to dst as a zlib stream. It uses only the caller's goroutine.
func AppendZlib(dst, data []byte) []byte {
	p := newPiece(nil)
	defer pieces.Put(p)
	own := p.input
	p.input = data
	p.compress(true)
	p.input = own
	dst = append(append(dst, 0x78, 0x9c), p.output.Bytes()...)
	return binary.BigEndian.AppendUint32(dst, checksum.Adler(1, data))
}
