package codec

import (
	"cmp"
	"context"
	"io"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/file/archive"
	"github.com/tensorio/tensorio/internal/file/source"
	"github.com/tensorio/tensorio/internal/python/pyjson"
)

// Source is the input that a [Decoder] reads.
type Source opaqueSource

type opaqueSource = source.Source

func (s *Source) inner() *source.Source { return (*source.Source)(s) }

// Name returns the file's path, or "" for an input that has none.
func (s *Source) Name() string { return s.inner().Name() }

// Context returns the context of the load. Reads of s already heed it.
func (s *Source) Context() context.Context { return s.inner().Scope().Context }

// Limits returns the limits of the load, with every default filled in.
func (s *Source) Limits() Limits { return Limits(s.inner().Scope().Limits) }

// Budget returns what checks the load against its limits.
func (s *Source) Budget() Budget { return Budget{s.inner().Scope()} }

// Options returns the options of the load.
func (s *Source) Options() Options { return optionsOf(s.inner().Scope()) }

// Progress starts a count of total bytes, or of an unknown number if that is 0,
// and returns the function that adds to it. It is for data that the decoder
// reads itself: lazy tensors are counted when they are read.
func (s *Source) Progress(total int64) (add func(bytes int)) {
	return s.inner().Scope().NewMeter(total).Add
}

// Head returns the first 512 bytes, or all if there are fewer. They must not be changed.
func (s *Source) Head() ([]byte, error) { return s.inner().Head() }

// Reader returns the input from its start, unbuffered. It is for a decoder that
// needs no random access: once more than 512 bytes of a stream have been read
// here, Section and Tensor fail.
func (s *Source) Reader() io.Reader { return s.inner().Reader() }

// Section returns the input with random access. A stream is read to its end for that; see [Read].
func (s *Source) Section() (*io.SectionReader, error) {
	f, err := s.inner().File()
	if err != nil {
		return nil, err
	}
	return io.NewSectionReader(f, 0, f.Size()), nil
}

// IsFolder reports whether s is a folder or an archive, which has no bytes but
// only siblings. Package registry offers one only to a format with the trait ReadsFolders.
func (s *Source) IsFolder() bool { return s.inner().IsFolder() }

// Sibling opens another file of the same load, which also closes it. The name
// is relative to s's folder, or to s if that is one, with slashes; one that leads out of it is an error.
// So is any name, if package registry knew the format of s only from its content.
// It is safe for concurrent use, and calls with one name share an open file.
func (s *Source) Sibling(name string) (*Source, error) {
	sibling, err := s.inner().Sibling(name)
	return (*Source)(sibling), err
}

// Peek is [Source.Sibling] for a format with very many files. The load keeps nothing for
// the file, which is open only during each read. Peek fetches size bytes at offset, or
// the last ones if offset is -size, and reads of those cost nothing more.
func (s *Source) Peek(ctx context.Context, name string, offset, size int64) (*Source, error) {
	closed, err := s.inner().ClosedSibling(name)
	if err != nil {
		return nil, err
	}
	file, err := closed.Peek(ctx, offset, size)
	if err != nil {
		return nil, err
	}
	return (*Source)(file), nil
}

// List returns the sorted names in a folder, with a slash after each folder. The
// name is as for [Source.Sibling], and "." is the folder itself. Not every
// fs.FS can list, so a format should ask for the names that it knows.
func (s *Source) List(folder string) ([]string, error) {
	sub, err := s.inner().Subfolder(folder)
	if err != nil {
		return nil, err
	}
	names, err := sub.List()
	return names, fault.InFile(cmp.Or(err, s.Budget().CheckMembers(int64(len(names)))), sub.Name())
}

// DecodeWith returns what d makes of s, as of a sibling in another format. An error
// names the file, and says so if that is empty, compressed or a failed download.
func (s *Source) DecodeWith(d Decoder) (any, error) {
	undo := s.inner().NoteFormat(d.Name())
	tree, err := s.decode(d)
	if err == nil {
		useFormat(s.inner().Scope(), d)
		s.noteUnwritable(d, tree)
		return tree, nil
	}
	undo()
	recognized := func() bool {
		r, ok := d.(Recognizer)
		return ok && r.Recognize(s)
	}
	return nil, fault.InFile(s.inner().Explain(err, recognized), s.Name())
}

// decode gives a format that reads folders an archive of one as that folder.
func (s *Source) decode(d Decoder) (any, error) {
	r, ok := d.(Recognizer)
	if !ok || !TraitsOf(d).ReadsFolders || s.IsFolder() || r.Recognize(s) {
		return d.Decode(s)
	}
	head, err := s.Head()
	if err != nil {
		return nil, err
	}
	if !archive.HasSignature(head) {
		return d.Decode(s)
	}
	folder, err := archive.Open(s.inner(), func(folder *source.Source) bool { return r.Recognize((*Source)(folder)) })
	if err != nil {
		return nil, err
	}
	folder.NoteFormat(d.Name())
	return d.Decode((*Source)(folder))
}

// ParseJSON returns the tree of a JSON text, such as a header, and counts its
// values in the budget. Objects keep their order, and integers stay exact.
func (s *Source) ParseJSON(text []byte) (any, error) { return pyjson.Parse(text, s.inner().Scope()) }
