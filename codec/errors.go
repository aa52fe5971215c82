package codec

import (
	"github.com/tensorio/tensorio/internal/core/fault"
)

// The kinds of failure, for errors.Is. A file that is valid but not handled
// gives errors.ErrUnsupported, a read after Close gives fs.ErrClosed, and the
// errors of the system, a reader or a context pass through.
var (
	ErrDamaged       error = kind("damaged file")   // the file breaks its format's rules or fails its checksum
	ErrTruncated     error = kind("truncated file") // the file ends early, or is empty
	ErrUnknownFormat error = kind("unknown format") // neither the name nor the content is of a known format
	ErrLimit         error = kind("past a limit")   // the file is past one of the Limits
	ErrNotFound      error = kind("key not found")  // no value has the path
	ErrAmbiguous     error = kind("ambiguous key")  // two values have one path
	ErrType          error = kind("wrong type")     // a value is not of the type needed, or does not fit it
	ErrChanged       error = kind("changed file")   // the checkpoint was replaced while it was open; open it again
	ErrShape         error = kind("wrong shape")    // a shape, an axis or an index is wrong
)

type kind = fault.Kind

// Error says where a failure happened. Get a *Error with errors.As. Its fields are:
//
//	File   string // empty for an input that has no name
//	Key    string // the value's path or the archive's member, if known
//	Offset int64  // in bytes, or -1
//	Err    error  // the cause
//
// Its text escapes control characters.
type Error = fault.Error

// Errorf returns an error that matches kind, such as [ErrDamaged] or
// errors.ErrUnsupported, and has only the given text. The load or the save adds the file's name.
func Errorf(kind error, format string, args ...any) error { return fault.New(kind, format, args...) }

// AtKey returns err with the path of the value that it is about. Nil stays nil.
func AtKey(err error, key string) error { return fault.AtKey(err, key) }

// Cure is the option or the type that an error tells the caller to use or change, as Go
// spells it: "codec.TensorsOnly", "codec.Limits.Depth". A program finds it with errors.As,
// to tell its own users which of its settings that is. A format gives one to [Errorf] for a %w.
type Cure = fault.Cure
