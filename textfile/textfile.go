// Package textfile reads and writes [JSON], [JSONLines], [YAML] and plain
// [Text], with the values that Python would see; see package nested.
//
// The file's extension chooses among the four, unless [codec.Format] does:
// "json", "jsonl", "yaml" or "txt". Bytes and streams, which have no name, are
// JSON unless it says otherwise.
//
// Input is UTF-8, or UTF-16 with a byte-order mark, and its lines may
// end in CRLF. Output is UTF-8. A tensor is written as nested lists, a piece at a time.
package textfile

import (
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/scope"
)

// Load reads the file at path.
func Load(path string, opts ...codec.Option) (any, error) {
	return codec.Load(choose(path, opts), path, opts...)
}

// LoadBytes is [Load] for a file's contents.
func LoadBytes(data []byte, opts ...codec.Option) (any, error) {
	return codec.LoadBytes(choose(unnamed, opts), data, opts...)
}

// Read is [Load] for a stream, which it reads to its end.
func Read(r io.Reader, opts ...codec.Option) (any, error) {
	return codec.Read(choose(unnamed, opts), r, opts...)
}

// Open is [Load] for a caller that wants a [codec.File]. It reads the whole file.
func Open(path string, opts ...codec.Option) (*codec.File, error) {
	return codec.Open(choose(path, opts), path, opts...)
}

// OpenReaderAt is [Open] for the size bytes of r.
func OpenReaderAt(r io.ReaderAt, size int64, opts ...codec.Option) (*codec.File, error) {
	return codec.OpenReaderAt(choose(unnamed, opts), r, size, opts...)
}

// Save writes v to path; see [codec.Save].
func Save(path string, v any, opts ...codec.Option) error {
	return codec.Save(choose(path, opts), path, v, opts...)
}

// Write is [Save] to a stream.
func Write(w io.Writer, v any, opts ...codec.Option) error {
	return codec.Write(choose(unnamed, opts), w, v, opts...)
}

type format interface {
	codec.Decoder
	codec.Encoder
}

const unnamed = ".json"

func choose(path string, opts []codec.Option) format {
	extension := filepath.Ext(path)
	if name := scope.New(opts).Format; name != "" {
		extension = "." + strings.TrimPrefix(name, ".")
	}
	for _, f := range []format{JSON{}, JSONLines{}, YAML{}, Text{}} {
		if slices.Contains(f.Extensions(), strings.ToLower(extension)) {
			return f
		}
	}
	return unknown{extension: extension}
}

// unknown stands for an extension that is not a text format's. Loading and saving both fail.
type unknown struct {
	JSON
	extension string
}

func (u unknown) Decode(*codec.Source) (any, error) { return nil, u.Encode(nil, nil) }

func (u unknown) Encode(*codec.Sink, any) error {
	return fault.New(fault.ErrUnknownFormat, "%s is none of .json .jsonl .ndjson .yaml .yml .txt; "+
		"name one with codec.Format, or use package registry for other formats and for gzip", fault.Quote(u.extension))
}
