package check

import (
	"io"
	"sync/atomic"
)

// CountingReader counts the reads of an io.ReaderAt. It is safe for concurrent use.
type CountingReader struct {
	io.ReaderAt
	reads, bytes atomic.Int64
}

// ReadAt implements io.ReaderAt.
func (c *CountingReader) ReadAt(b []byte, offset int64) (int, error) {
	c.reads.Add(1)
	c.bytes.Add(int64(len(b)))
	return c.ReaderAt.ReadAt(b, offset)
}

// Reads returns the number of calls so far.
func (c *CountingReader) Reads() int64 { return c.reads.Load() }

// Bytes returns the number of bytes asked for so far.
func (c *CountingReader) Bytes() int64 { return c.bytes.Load() }
