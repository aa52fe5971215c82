package simd

import (
	"sync"

	"github.com/tensorio/tensorio/internal/engine/mem"
)

const (
	// The vector loops turn blocks of the source that are blockWidth bytes wide
	// into rows of the destination that are blockHeight bytes wide.
	blockWidth  = 32
	blockHeight = 16

	cacheLine = 64

	// A staged tile is stageRows rows of the destination, stageWidth bytes of each.
	stageRows  = 64
	stageWidth = 4 * cacheLine

	// A destination that spans this much will have left the cache before it is read.
	streamSpan = 8 << 20
)

type stage [stageRows * stageWidth]byte

var stages = sync.Pool{New: func() any { return new(stage) }}

func canTranspose(down, across Axis, size int) bool {
	return size < len(vector.transpose) && vector.transpose[size] != nil &&
		down.Len*size >= blockWidth && across.Len*size >= blockHeight
}

// transpose is CopyPlane where src is contiguous down and dst is contiguous
// across, for bounds already checked.
func transpose(dst, src []byte, down, across Axis, size int) {
	// Far-apart rows tend to share a cache set, and would evict each other while
	// half written. So a tile is built in a buffer, and copied out as whole cache lines.
	var tile *stage
	if down.Dst > stageWidth && down.Len*down.Dst > len(tile) {
		tile = stages.Get().(*stage)
		defer stages.Put(tile)
	}
	stream := vector.stream != nil && down.Dst%cacheLine == 0 && (down.Len-1)*down.Dst >= streamSpan
	for j := 0; j < across.Len; {
		columns := across.from(j, stageWidth/size)
		if toLine := int(-mem.Address(dst[j*size:]) % cacheLine); stream && toLine >= size && toLine%size == 0 {
			columns = across.from(j, toLine/size)
		}
		for i := 0; i < down.Len; i += stageRows {
			to, from := dst[i*down.Dst+j*size:], src[i*size+j*across.Src:]
			rows := down.from(i, stageRows)
			if tile == nil {
				transposeTile(to, from, rows, columns, size)
				continue
			}
			width := columns.Len * size
			transposeTile(tile[:], from, Axis{Len: rows.Len, Dst: width, Src: size}, columns, size)
			tile.copyTo(to, rows, width, stream)
		}
		j += columns.Len
	}
}

// transposeTile gives whole blocks to the vector loop, and the edges to its fallback.
func transposeTile(dst, src []byte, down, across Axis, size int) {
	rows := down.Len * size &^ (blockWidth - 1) / size
	columns := across.Len * size &^ (blockHeight - 1) / size
	if rows > 0 && columns > 0 {
		vector.transpose[size](&dst[0], &src[0], down.Dst, across.Src, columns, rows*size)
	}
	if columns < across.Len {
		copyTile(dst[columns*size:], src[columns*across.Src:], across.from(columns, across.Len), down.from(0, rows), size)
	}
	if rows < down.Len {
		copyTile(dst[rows*down.Dst:], src[rows*size:], down.from(rows, down.Len), across, size)
	}
}

func (s *stage) copyTo(dst []byte, rows Axis, width int, stream bool) {
	if stream && width%cacheLine == 0 && mem.Address(dst)%cacheLine == 0 {
		vector.stream(&dst[0], &s[0], rows.Dst, rows.Len, width)
		return
	}
	for i := range rows.Len {
		copy(dst[i*rows.Dst:][:width], s[i*width:])
	}
}
