package codec

import "github.com/tensorio/tensorio/internal/core/fault"

// The kinds of failure, for errors.Is. A file that is valid but not handled
// gives errors.ErrUnsupported, a read after Close gives fs.ErrClosed, and the
// errors of the system, a reader or a context pass through.
var (
	ErrDamaged       = fault.ErrDamaged       // the file breaks its format's rules or fails its checksum
	ErrTruncated     = fault.ErrTruncated     // the file ends early, or is empty
	ErrUnknownFormat = fault.ErrUnknownFormat // neither the name nor the content is of a known format
	ErrLimit         = fault.ErrLimit         // the file is past one of the Limits
	ErrNotFound      = fault.ErrNotFound      // no value has the path
	ErrAmbiguous     = fault.ErrAmbiguous     // two values have one path
	ErrType          = fault.ErrType          // a value is not of the type needed, or does not fit it
	ErrShape         = fault.ErrShape         // a shape, an axis or an index is wrong
)

// Error says where a failure happened. Get a *Error with errors.As. Its fields are:
//
//	File   string // empty for an input that has no name
//	Key    string // the value's path or the archive's member, if known
//	Offset int64  // in bytes, or -1
//	Err    error  // the cause
//
// Its text escapes control characters.
type Error = fault.Error
