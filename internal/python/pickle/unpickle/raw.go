package unpickle

import (
	"io"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/engine/storage"
	"github.com/tensorio/tensorio/internal/file/source"
)

// This file reads the bytes that lie between pickles, or between the instructions of one.

// FromSource reads all of in. It reads ahead, unless the caller will go on reading the stream.
func (l *Loader) FromSource(in *source.Source) (*Input, error) {
	if in.Streaming() {
		return l.FromStream(in.Reader(), in.SharesStream()), nil
	}
	f, err := in.File()
	if err != nil {
		return nil, err
	}
	return l.FromFile(f, 0, f.Size()), nil
}

// Peek returns the next n bytes, or fewer at the end or after an error, and leaves them unread.
func (in *Input) Peek(n int) []byte {
	n = int(min(int64(n), in.end-in.Offset()))
	if len(in.buffer)-in.at < n && in.err == nil {
		in.load(n)
	}
	return in.buffer[in.at:min(in.at+n, len(in.buffer))]
}

// Read implements io.Reader.
func (in *Input) Read(b []byte) (int, error) {
	if len(b) > 0 && len(in.Peek(min(len(b), large))) == 0 && in.err == nil {
		return 0, io.EOF
	}
	n := copy(b, in.buffer[in.at:])
	in.at += n
	return n, in.err
}

// Storage returns the next n bytes. If the input is a file, they are not read yet.
func (in *Input) Storage(n int64) (*storage.Storage, error) {
	if in.file == nil {
		data := in.fromStream(n)
		return storage.InMemory(data, in.loader.scope), in.err
	}
	offset := in.Offset()
	in.Skip(n)
	if in.err != nil {
		return nil, in.err
	}
	return in.file.Stretch(offset, n)
}

// Input returns what the running pickle is read from, or nil if none is running.
func (l *Loader) Input() *Input { return l.input }

// RunEmbedded reads a whole pickle, with a memo of its own, that interrupts the running one.
func (l *Loader) RunEmbedded() (any, error) {
	l.nesting++
	defer func() { l.nesting-- }()
	if l.nesting > maxNesting {
		return nil, fault.Unsupported("pickles are nested more than %d deep", maxNesting)
	}
	return l.Run(l.input, nil)
}
