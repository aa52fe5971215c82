// Package fault builds the errors that package codec exports. It is separate
// so that the packages below codec can return them too.
package fault

import (
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// The kinds of failure. Package codec documents them.
var (
	ErrDamaged       error = Kind("damaged file")
	ErrTruncated     error = Kind("truncated file")
	ErrLimit         error = Kind("past a limit")
	ErrNotFound      error = Kind("key not found")
	ErrAmbiguous     error = Kind("ambiguous key")
	ErrType          error = Kind("wrong type")
	ErrChanged       error = Kind("changed file")
	ErrShape         error = Kind("wrong shape")
	ErrUnknownFormat error = Kind("unknown format")
)

// Kind is a kind of failure. Two with one text are equal.
type Kind string

func (k Kind) Error() string { return string(k) }

// Cure is the option that an error tells the caller to use or change. Package codec documents it.
type Cure string

func (c Cure) Error() string { return string(c) }

// Error says where a failure happened.
type Error struct {
	File   string // empty for a stream with no name
	Key    string // the value's path or the archive member, if known
	Offset int64  // in bytes, or -1
	Err    error  // the cause
}

func (e *Error) Error() string {
	var b strings.Builder
	if e.File != "" {
		b.WriteString(e.File + ": ")
	}
	if e.Key != "" {
		b.WriteString(Quote(e.Key) + ": ")
	}
	if e.Offset >= 0 {
		fmt.Fprintf(&b, "at byte %d: ", e.Offset)
	}
	b.WriteString(e.Err.Error())
	return Printable(b.String())
}

func (e *Error) Unwrap() error { return e.Err }

// kindError matches its kind in errors.Is, but leaves the kind's text out of the message.
type kindError struct{ kind, text error }

func (k kindError) Error() string   { return k.text.Error() }
func (k kindError) Unwrap() []error { return []error{k.kind, k.text} }

// New returns an error with the given text that matches kind.
func New(kind error, format string, args ...any) error {
	return &Error{Offset: -1, Err: kindError{kind, fmt.Errorf(format, args...)}}
}

// Damaged reports bytes that break the format's rules.
func Damaged(format string, args ...any) error { return New(ErrDamaged, format, args...) }

// Truncated reports input that ends before the format says it does.
func Truncated(format string, args ...any) error {
	return New(ErrTruncated, "truncated: %w", fmt.Errorf(format, args...))
}

// Unsupported reports what is valid but not handled.
func Unsupported(format string, args ...any) error {
	return New(errors.ErrUnsupported, format, args...)
}

// Type reports a value of the wrong type, or one that does not fit a type.
func Type(format string, args ...any) error { return New(ErrType, format, args...) }

// Shape reports a wrong shape, axis or index.
func Shape(format string, args ...any) error { return New(ErrShape, format, args...) }

// Limit reports a breach of the field of codec.Limits with the given name.
func Limit(field string, limit int64, format string, args ...any) error {
	return New(ErrLimit, "%s exceeds the limit of %d; to allow it, raise %w",
		fmt.Sprintf(format, args...), limit, Cure("codec.Limits."+field))
}

// EOF turns an early end of input into a Truncated error about what was being
// read, and leaves other errors alone.
func EOF(err error, what string) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return Truncated("the data ends in %s", what)
	}
	return err
}

// AsDamaged turns an error about shapes or types that came from a file into a
// Damaged one, and leaves other errors alone.
func AsDamaged(err error) error {
	if errors.Is(err, ErrShape) || errors.Is(err, ErrType) {
		return Damaged("%v", err)
	}
	return err
}

// InFile sets err's file name, unless it has one already. Nil stays nil.
func InFile(err error, name string) error {
	return annotate(err, func(e *Error) {
		if e.File == "" {
			e.File = name
		}
	})
}

// AtKey sets the path of the value that err is about. A key that err had, such as an
// archive member, moves into the text.
func AtKey(err error, key string) error {
	return annotate(err, func(e *Error) {
		if key == "" || key == e.Key {
			return
		}
		if e.Key != "" {
			e.Err = fmt.Errorf("%s: %w", Quote(e.Key), e.Err)
		}
		e.Key = key
	})
}

// AtOffset sets err's offset, unless it has one already.
func AtOffset(err error, offset int64) error {
	return annotate(err, func(e *Error) {
		if e.Offset < 0 {
			e.Offset = offset
		}
	})
}

// annotate edits a copy, because one error may be returned to many goroutines.
func annotate(err error, edit func(*Error)) error {
	if err == nil {
		return nil
	}
	annotated := Error{Offset: -1, Err: err}
	if e, ok := err.(*Error); ok { //nolint:errorlint // a wrapper's own text must stay
		annotated = *e
	}
	edit(&annotated)
	return &annotated
}

// Quote renders text from a file for an error: quoted, escaped, and short.
func Quote(s string) string {
	const most = 200
	if len(s) > most {
		return strconv.Quote(strings.ToValidUTF8(s[:most], "")) + "..."
	}
	return strconv.Quote(s)
}

// Printable escapes what a terminal would act on instead of showing.
func Printable(s string) string {
	var b strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		if unicode.IsGraphic(r) && (r != utf8.RuneError || size > 1) {
			b.WriteString(s[:size])
		} else {
			quoted := strconv.Quote(s[:size])
			b.WriteString(quoted[1 : len(quoted)-1])
		}
		s = s[size:]
	}
	return b.String()
}
