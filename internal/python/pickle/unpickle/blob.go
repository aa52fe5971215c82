package unpickle

import (
	"bytes"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/engine/mem"
	"github.com/tensorio/tensorio/internal/engine/storage"
	"github.com/tensorio/tensorio/internal/python/pyrepr"
)

// textKind tells the three kinds of string apart.
type textKind uint8

const (
	binaryText  textKind = iota // bytes
	python2Text                 // text or bytes, with no way to tell
	unicodeText
)

var errNotUTF8 = fault.Damaged("a string is not UTF-8")

// blob is a large string or bytes that stay in the file, because they are most
// likely the data of an array, which can then be read lazily.
type blob struct {
	file         *storage.File
	offset, size int64
	kind         textKind
	finalized    any
}

func (b *blob) String() string { return "<a long string>" }

func (b *blob) contents() ([]byte, error) {
	s, err := b.file.Stretch(b.offset, b.size)
	if err != nil {
		return nil, err
	}
	return array.Contents(s)
}

func (b *blob) Finalize() (any, error) {
	if b.finalized != nil {
		return b.finalized, nil
	}
	data, err := b.contents()
	if err != nil {
		return nil, err
	}
	if b.finalized = data; b.kind != binaryText {
		b.finalized = mem.Text(data)
	}
	if b.kind == unicodeText && !pyrepr.IsText(b.finalized.(string)) {
		return nil, fault.AtOffset(errNotUTF8, b.offset)
	}
	return b.finalized, nil
}

// IsBytes reports whether v is bytes, perhaps not yet read.
func IsBytes(v any) bool {
	if b, ok := v.(*blob); ok {
		return b.kind == binaryText
	}
	_, ok := v.([]byte)
	return ok
}

// Latin1 returns text.encode("latin1").
func (l *Loader) Latin1(text any) ([]byte, error) {
	switch text := text.(type) {
	case string:
		return latin1(l, text)
	case *blob:
		if data, err := text.contents(); err != nil {
			return nil, err
		} else if text.kind != binaryText {
			return latin1(l, data)
		}
	}
	return nil, ErrArguments
}

func latin1[T string | []byte](l *Loader, text T) ([]byte, error) {
	n := len(text)
	for i := range len(text) {
		if text[i]&0xc0 == 0x80 {
			n--
		}
	}
	if err := l.countCopy(int64(len(text))); err != nil {
		return nil, err
	}
	data := mem.Alloc(n)[:0]
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c < 0x80:
			data = append(data, c)
		case c&0xfe == 0xc2 && i+1 < len(text) && text[i+1]&0xc0 == 0x80:
			i++
			data = append(data, c<<6|text[i]&0x3f)
		default:
			return nil, fault.Damaged("a string that stands for bytes has a character outside Latin-1")
		}
	}
	return data, nil
}

// countCopy charges the work and the memory of copying n bytes.
func (l *Loader) countCopy(n int64) error {
	if err := l.CountWork(n); err != nil {
		return err
	}
	return l.scope.Reserve(n)
}

// Raw returns bytes, or a Python 2 string, as a new storage.
func (l *Loader) Raw(v any) (*storage.Storage, error) {
	var data []byte
	switch v := v.(type) {
	case *blob:
		if err := l.CountWork(v.size); err != nil {
			return nil, err
		}
		return v.file.Stretch(v.offset, v.size)
	case string:
		if err := l.countCopy(int64(len(v))); err != nil {
			return nil, err
		}
		data = append(mem.Alloc(len(v))[:0], v...)
	case []byte:
		// Python shares very short bytes objects by chance, so their arrays must not be tied.
		if data = v; len(v) <= 1 {
			data = bytes.Clone(v)
		}
	default:
		return nil, ErrArguments
	}
	return storage.InMemory(data, l.scope), l.CountWork(int64(len(data)))
}

// FromBytes reads the pickles that are inside a value of another pickle.
func (l *Loader) FromBytes(v any) (*Input, error) {
	s, err := l.Raw(v)
	if err != nil {
		return nil, err
	}
	if b, ok := v.(*blob); ok {
		return l.FromFile(b.file, b.offset, b.offset+b.size), nil
	}
	return l.FromFile(storage.NewFile(l.source.Name(), bytes.NewReader(s.Memory()), s.Size(), l.scope), 0, s.Size()), nil
}

// File returns the file that FromFile was given.
func (in *Input) File() *storage.File { return in.file }
