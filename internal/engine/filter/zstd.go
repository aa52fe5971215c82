package filter

import (
	"errors"
	"math"
	"sync"

	"github.com/klauspost/compress/zstd"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/engine/storage"
)

// zstdDecoders has no New, whose code every program would link.
var zstdDecoders sync.Pool

// decodeZstd uses dst as the window, so the one that a frame asks for costs nothing.
func decodeZstd(dst, src []byte) ([]byte, error) {
	var frame zstd.Header
	if frame.Decode(src) == nil && frame.HasFCS && frame.FrameContentSize > uint64(len(dst)) {
		return nil, storage.RoomError{Need: frame.FrameContentSize}
	}
	decoder, ok := zstdDecoders.Get().(*zstd.Decoder)
	if !ok {
		var err error
		decoder, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderMaxWindow(math.MaxUint32))
		if err != nil {
			return nil, err
		}
	}
	defer zstdDecoders.Put(decoder)
	out, err := decoder.DecodeAll(src, dst[:0:len(dst)])
	switch {
	case errors.Is(err, zstd.ErrDecoderSizeExceeded):
		return nil, storage.RoomError{}
	case err != nil:
		return nil, fault.Damaged("the zstd data of a chunk is damaged: %s", err.Error())
	case len(out) > 0 && &out[0] != &dst[0]: // the library moves to a new slice if it wants spare room
		copy(dst, out)
	}
	return dst[:len(out)], nil
}
