package storage

import (
	"hash/crc32"
	"slices"
	"sync"

	"github.com/tensorio/tensorio/internal/compress/checksum"
	"github.com/tensorio/tensorio/internal/core/fault"
)

// piecewiseCRC computes a member's CRC from pieces, which come in any order and
// from many goroutines, and may overlap or leave gaps.
//
// The whole CRC is the XOR of each piece's CRC, shifted by the bytes that follow
// it. Bytes that are added twice cancel out, so total reads them again as a gap.
// Shifting is slow, so a piece that starts where another ended continues its CRC.
type piecewiseCRC struct {
	mu     sync.Mutex
	edges  map[int64]uint32 // each boundary between summed bytes and a gap, with the CRC of the run that ends there
	atZero bool             // the first byte is summed
	placed uint32           // the XOR of the shifted CRCs of the finished runs
}

// maxEdges bounds the size of edges. Beyond it, a piece that starts a new run is skipped, and total reads it again.
const maxEdges = 1 << 16

// add sums b, which lies at offset in a member of the given size.
func (c *piecewiseCRC) add(b []byte, offset, size int64) {
	if len(b) == 0 {
		return
	}
	crc, ok := c.beginRun(offset)
	if ok {
		c.endRun(crc32.Update(crc, crc32.IEEETable, b), offset+int64(len(b)), size)
	}
}

// beginRun returns the CRC that a piece at offset continues, or false if the piece is to be left out.
func (c *piecewiseCRC) beginRun(offset int64) (uint32, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	crc, continues := c.edges[offset]
	switch {
	case offset == 0:
		c.atZero = !c.atZero
	case continues:
		delete(c.edges, offset)
	case len(c.edges) >= maxEdges:
		return 0, false
	default:
		c.setEdge(offset, 0)
	}
	return crc, true
}

func (c *piecewiseCRC) endRun(crc uint32, end, size int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	other, meets := c.edges[end]
	if !meets && end < size {
		c.setEdge(end, crc)
		return
	}
	delete(c.edges, end)
	c.placed ^= checksum.Shift(crc^other, size-end)
}

func (c *piecewiseCRC) setEdge(at int64, crc uint32) {
	if c.edges == nil {
		c.edges = map[int64]uint32{}
	}
	c.edges[at] = crc
}

// total calls fill for each gap, which must add those bytes, and returns the member's CRC. No other add may be running.
func (c *piecewiseCRC) total(size int64, fill func(from, to int64) error) (uint32, error) {
	var room [4]int64
	edges := room[:0]
	if !c.atZero {
		edges = append(edges, 0)
	}
	for at := range c.edges {
		edges = append(edges, at)
	}
	slices.Sort(edges)
	edges = append(edges, size)
	for ; len(edges) >= 2; edges = edges[2:] {
		if err := fill(edges[0], edges[1]); err != nil {
			return 0, err
		}
	}
	return c.placed, nil
}

func compareChecksum(name string, got, want uint32) error {
	if got != want {
		return fault.Damaged("checksum mismatch: the %s is %08x, but %08x was recorded", name, got, want)
	}
	return nil
}
