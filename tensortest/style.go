package tensortest

import (
	"archive/zip"
	"bufio"
	"bytes"
	"io"
	"math"
	"slices"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/compress"
	"github.com/tensorio/tensorio/internal/compress/outer"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/lazy"
	"github.com/tensorio/tensorio/internal/python/pickle/opcode"
	"github.com/tensorio/tensorio/pickle"
	"github.com/tensorio/tensorio/textfile"
)

// styleOf returns the options that save a file with the format, version, compression and indentation of data.
func styleOf(format string, data []byte) ([]codec.Option, error) {
	name := format
	if method := compress.Detect(data); method != nil {
		// The file has loaded, so an error here means that it only looks compressed.
		if inside, err := decompress(method, data); err == nil {
			name += method.Extension
			data = inside
		}
	}
	style, err := plainStyleOf(format, data)
	return append(style, codec.Format(name)), err
}

func decompress(method *compress.Method, data []byte) ([]byte, error) {
	r, err := outer.NewReader(method, compress.Input{
		Reader:        bufio.NewReader(bytes.NewReader(data)),
		Memory:        math.MaxInt64,
		ReserveWindow: func(int64) error { return nil },
	})
	if err != nil {
		return nil, err
	}
	return io.ReadAll(r)
}

// A little-endian MAT-file of version 5 has matVersion at matVersionAt, and then the type of its first variable.
const (
	matVersionAt  = 124
	matVersion    = "\x00\x01IM"
	matCompressed = "\x0f"
)

var firstIndent = lazy.Regexp(`\n( +)`)

func plainStyleOf(format string, data []byte) ([]codec.Option, error) {
	has := func(at int, mark string) bool { return bytes.HasPrefix(data[min(at, len(data)):], []byte(mark)) }
	switch {
	case format == "matfile" && !has(matVersionAt, matVersion):
		return nil, cannotKeep("a MAT-file of version 4 or 7.3, or a big-endian one")
	case format == "gguf" && !has(0, "GGUF\x03"):
		return nil, cannotKeep("a GGUF version other than 3, or a big-endian file")
	case format == "pth" && !has(0, "PK"):
		return nil, cannotKeep("PyTorch's legacy layout")
	case format == "pth" && isDeflated(data):
		return nil, cannotKeep("TorchScript, or the compression of a checkpoint that was zipped again")
	case format == "pickle" && data[0] != opcode.Proto:
		return nil, cannotKeep("a pickle protocol below 2")
	case format == "pickle" && bytes.Contains(data, []byte("ArrayWrapper")):
		return nil, cannotKeep("joblib's layout")
	case format == "pickle":
		return []codec.Option{pickle.Protocol(int(data[1]))}, nil
	case format == "matfile" && has(matVersionAt, matVersion+matCompressed), format == "npz" && isDeflated(data), format == "hdf5" && hasChunks(data):
		return []codec.Option{codec.Compress()}, nil
	case format == "json", format == "yaml":
		if indent := firstIndent().FindSubmatch(data); indent != nil {
			return []codec.Option{textfile.Indent(len(indent[1]))}, nil
		}
	}
	return nil, nil
}

// hasChunks reports whether an HDF5 file has the signature of a B-tree of chunks, or of an array of filtered ones.
func hasChunks(data []byte) bool {
	return slices.ContainsFunc([]string{"TREE\x01", "FAHD\x00\x01", "EAHD\x00\x01"}, func(mark string) bool { return bytes.Contains(data, []byte(mark)) })
}

func cannotKeep(what string) error {
	return fault.Unsupported("an update cannot keep %s, so the file is unchanged; write it again with the tool that made it", what)
}

func isDeflated(data []byte) bool {
	r, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	return err == nil && slices.ContainsFunc(r.File, func(f *zip.File) bool { return f.Method == zip.Deflate })
}
