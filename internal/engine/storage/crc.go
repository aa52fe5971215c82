package storage

import (
	"hash/crc32"
	"sync"

	"github.com/tensorio/tensorio/internal/compress/checksum"
	"github.com/tensorio/tensorio/internal/core/fault"
)

// piecewiseCRC sums the pieces of a member, which come in any order and from
// many goroutines. Moving a piece's CRC to its place in the whole is slow, so
// a piece that starts where another ended continues that one's run.
type piecewiseCRC struct {
	mu     sync.Mutex
	runs   map[int64]uint32 // the CRC of each run, by the offset of its end
	placed uint32           // the shares of the runs that are no longer kept
	bytes  int64
}

// maxRuns bounds the runs that wait to be continued.
const maxRuns = 1 << 14

// add sums b, which lies at offset in a member of the given size.
func (c *piecewiseCRC) add(b []byte, offset, size int64) {
	c.mu.Lock()
	crc := c.runs[offset]
	delete(c.runs, offset)
	c.mu.Unlock()

	crc = crc32.Update(crc, crc32.IEEETable, b)
	end := offset + int64(len(b))

	c.mu.Lock()
	defer c.mu.Unlock()
	c.bytes += int64(len(b))
	if end == size || len(c.runs) == maxRuns {
		c.placed ^= checksum.Shift(crc, size-end)
		return
	}
	if c.runs == nil {
		c.runs = map[int64]uint32{}
	}
	c.runs[end] ^= crc
}

// total returns the CRC of the member, once each of its bytes has been added.
func (c *piecewiseCRC) total(size int64) uint32 {
	crc := c.placed
	for end, run := range c.runs {
		crc ^= checksum.Shift(run, size-end)
	}
	return crc
}

func compareChecksum(name string, got, want uint32) error {
	if got != want {
		return fault.Damaged("checksum mismatch: the %s is %08x, but %08x was recorded", name, got, want)
	}
	return nil
}
