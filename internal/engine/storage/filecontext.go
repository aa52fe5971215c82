package storage

import (
	"context"
	"io"
)

// ContextReaderAt is a reader whose reads end when their context does.
type ContextReaderAt interface {
	ReadAtContext(ctx context.Context, b []byte, offset int64) (int, error)
}

// WithContext returns r as a ContextReaderAt if it is one or a section of one, and otherwise nil.
func WithContext(r io.ReaderAt) ContextReaderAt {
	switch r := r.(type) {
	case ContextReaderAt:
		return r
	case *io.SectionReader:
		outer, start, size := r.Outer()
		if outer := WithContext(outer); outer != nil {
			return contextSection{outer: outer, start: start, size: size}
		}
	}
	return nil
}

type contextSection struct {
	outer       ContextReaderAt
	start, size int64
}

func (s contextSection) ReadAtContext(ctx context.Context, b []byte, offset int64) (int, error) {
	if offset >= s.size {
		return 0, io.EOF
	}
	return s.outer.ReadAtContext(ctx, b[:min(int64(len(b)), s.size-offset)], s.start+offset)
}
