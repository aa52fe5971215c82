package outer

import (
	"io"

	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/ulikunitz/xz"
	"github.com/ulikunitz/xz/lzma"

	"github.com/tensorio/tensorio/internal/compress"
	"github.com/tensorio/tensorio/internal/compress/deflate"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/scope"
)

// WriterOf returns what starts m's compressor, or an error if its library only reads.
func WriterOf(m *compress.Method) (compress.NewWriter, error) {
	if m == compress.Bzip2 {
		return nil, fault.Unsupported("bzip2 can be read but not written; end the name in .xz, .zst or .gz")
	}
	return func(w io.Writer, sc *scope.Scope) (compress.Writer, error) {
		switch m {
		case compress.Gzip:
			return deflate.NewWriter(w, deflate.Gzip, sc), nil
		case compress.Zlib:
			return deflate.NewWriter(w, deflate.Zlib, sc), nil
		case compress.XZ:
			return sequential(xz.NewWriter(w))
		case compress.LZMA:
			return sequential(lzma.NewWriter(w))
		case compress.LZ4:
			return sequential(lz4.NewWriter(w), nil)
		}
		return sequential(zstd.NewWriter(w, zstd.WithEncoderConcurrency(1), zstd.WithZeroFrames(true)))
	}, nil
}

// sequentialWriter has no goroutines, and so nothing to abort.
type sequentialWriter struct{ io.WriteCloser }

func (sequentialWriter) Abort() {}

func sequential(w io.WriteCloser, err error) (compress.Writer, error) {
	return sequentialWriter{w}, err
}
