// Package pth reads and writes PyTorch's checkpoints: the files of torch.save.
//
// It reads the zip archive, the legacy stream, the tar archive of the first
// releases, and the weights of TorchScript archives. The contents are a pickle,
// as package pickle describes, so no code runs and unknown classes stay inert.
//
// It writes the zip archive. torch.load takes that with weights_only=True, if
// the tree has only what PyTorch allows there, and with mmap=True.
package pth

import (
	"io"

	"github.com/tensorio/tensorio/codec"
)

// Codec is the format, for package codec and for registries.
type Codec struct{}

// Name returns "pth".
func (Codec) Name() string { return "pth" }

// Extensions returns ".pt", ".pth", ".pth.tar", ".bin" and ".ckpt".
func (Codec) Extensions() []string { return []string{".pt", ".pth", ".pth.tar", ".bin", ".ckpt"} }

// Traits implements [codec.TraitsProvider].
func (Codec) Traits() codec.Traits { return codec.Traits{PythonObjects: true} }

// Load reads the checkpoint at path into memory, and verifies its checksums.
func Load(path string, opts ...codec.Option) (any, error) { return codec.Load(Codec{}, path, opts...) }

// LoadBytes is [Load] for a checkpoint's contents.
func LoadBytes(data []byte, opts ...codec.Option) (any, error) {
	return codec.LoadBytes(Codec{}, data, opts...)
}

// Read is [Load] for a stream, all of which it takes first; see [codec.Read].
func Read(r io.Reader, opts ...codec.Option) (any, error) { return codec.Read(Codec{}, r, opts...) }

// Open reads only the index and the pickle of the checkpoint at path.
func Open(path string, opts ...codec.Option) (*codec.File, error) {
	return codec.Open(Codec{}, path, opts...)
}

// OpenReaderAt is [Open] for the size bytes of r.
func OpenReaderAt(r io.ReaderAt, size int64, opts ...codec.Option) (*codec.File, error) {
	return codec.OpenReaderAt(Codec{}, r, size, opts...)
}

// Save writes v to path as torch.save would; see [codec.Save].
func Save(path string, v any, opts ...codec.Option) error {
	return codec.Save(Codec{}, path, v, opts...)
}

// Write is [Save] to a stream.
func Write(w io.Writer, v any, opts ...codec.Option) error {
	return codec.Write(Codec{}, w, v, opts...)
}
