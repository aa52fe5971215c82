package codec

import (
	"io"

	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/file/source"
)

// Load reads the file at path. The tree is the caller's own, and nothing stays open.
func Load(d Decoder, path string, opts ...Option) (any, error) {
	return source.Load(inputOf(d, path), scope.New(opts), decodeWith(d))
}

// LoadBytes is [Load] for a file's contents. The tree does not refer to data.
func LoadBytes(d Decoder, data []byte, opts ...Option) (any, error) {
	return source.Load(source.Bytes(data), scope.New(opts), decodeWith(d))
}

// Read is [Load] for a stream. A format that needs random access takes all of r
// first: into memory or, past 8 MiB, into a temporary file in os.TempDir. If r
// is at its end, the error matches io.EOF.
func Read(d Decoder, r io.Reader, opts ...Option) (any, error) {
	return source.Load(source.Stream(r), scope.New(opts), decodeWith(d))
}

// Open reads the index of the file at path, and leaves its tensors for later.
func Open(d Decoder, path string, opts ...Option) (*File, error) {
	f, err := source.Open(inputOf(d, path), scope.New(opts), decodeWith(d))
	return (*File)(f), err
}

// OpenReaderAt is [Open] for the size bytes of r, which must allow concurrent
// reads. Closing the file does not close r.
func OpenReaderAt(d Decoder, r io.ReaderAt, size int64, opts ...Option) (*File, error) {
	f, err := source.Open(source.ReaderAt(r, size), scope.New(opts), decodeWith(d))
	return (*File)(f), err
}

func decodeWith(d Decoder) source.Decode {
	return func(in *source.Source) (any, error) { return (*Source)(in).DecodeWith(d) }
}

func inputOf(d Decoder, path string) source.Input {
	if TraitsOf(d).ReadsFolders {
		return source.PathOrPrefix(path)
	}
	return source.Path(path)
}
