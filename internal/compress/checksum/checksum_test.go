package checksum_test

import (
	"bytes"
	"hash/adler32"
	"hash/crc32"
	"math/rand/v2"
	"testing"

	"github.com/tensorio/tensorio/internal/compress/checksum"
	"github.com/tensorio/tensorio/internal/test/check"
)

func TestPiecesGiveTheSumOfTheWhole(t *testing.T) {
	noise := make([]byte, 1<<20+77)
	check.Must(rand.NewChaCha8([32]byte{}).Read(noise))
	for _, data := range [][]byte{noise, bytes.Repeat([]byte{0xff}, len(noise)), noise[:300]} {
		for _, cut := range []int{0, 1, 127, 128, 129, len(data)} {
			first, second := data[:cut], data[cut:]
			check.Equal(t, checksum.Adler(checksum.Adler(1, first), second), adler32.Checksum(data))
			check.Equal(t, checksum.Shift(crc32.ChecksumIEEE(first), int64(len(second)))^crc32.ChecksumIEEE(second), crc32.ChecksumIEEE(data))
		}
	}
}
