package record

import (
	"errors"

	"github.com/tensorio/tensorio/internal/core/fault"
)

// ErrUnused is matched, with errors.Is, by a tensor that no field takes. The
// other problems match the errors of package codec.
var ErrUnused = errors.New("no field takes it")

// Kind is a sort of [Problem].
type Kind string

// The kinds, in the order in which a report lists them.
const (
	Missing    Kind = "missing"     // a field has no key; codec.ErrNotFound
	Unused     Kind = "unused"      // a key has no field; ErrUnused
	WrongShape Kind = "wrong shape" // also a gap in indexes, or fields that overlap; codec.ErrShape
	WrongType  Kind = "wrong type"  // also a dtype, or a value out of range; codec.ErrType
	Ambiguous  Kind = "ambiguous"   // two keys, variants or converters fit; codec.ErrAmbiguous
	Failed     Kind = "failed"      // anything else, such as a shard that does not open
	IdleRule   Kind = "idle rule"   // a rule matched no key; codec.ErrNotFound; only a note for Remap and Drop
	Viewed     Kind = "viewed"      // with Share, a field is a view; only ever a note
	Copied     Kind = "copied"      // with Share, a field is a copy, and Err says why; only ever a note
)

var kinds = []Kind{Missing, Unused, WrongShape, WrongType, Ambiguous, Failed, Copied, Viewed, IdleRule}

func kindOf(err error) Kind {
	switch {
	case errors.Is(err, fault.ErrShape):
		return WrongShape
	case errors.Is(err, fault.ErrType):
		return WrongType
	case errors.Is(err, fault.ErrAmbiguous):
		return Ambiguous
	}
	return Failed
}

// Problem is one mismatch between a file and a destination.
type Problem struct {
	Kind    Kind
	FileKey string // the key in the file; empty if it is missing, and "a + b" if a rule joined several
	Key     string // after TopLevelKey and the rules; for Missing, the one looked for
	Field   string // such as "Layers[0].Weight"; empty for Unused and for the destination itself
	Near    string // for Missing, an unused key that was perhaps meant
	Err     error  // what is wrong
}

// Report says how a file and a destination differ. Its lists are ordered by
// kind, and then as the struct's fields or the file's keys are.
type Report struct {
	File     string    // empty for a tree
	Problems []Problem // what made the load fail
	Notes    []Problem // what did not: optional fields, extras, values that are not tensors, what an option allows
	Hints    []string  // options that would fix the problems
}

// Error is a load that failed because of its report's problems. Get a *Error
// with errors.As. Its text is short however many there are.
type Error struct{ Report }

func (e *Error) Error() string { return e.text(false) }

// Unwrap returns a *codec.Error for each problem.
func (e *Error) Unwrap() []error {
	errs := make([]error, len(e.Problems))
	for i, p := range e.Problems {
		key := p.FileKey
		if p.Kind == Missing {
			key = p.Key
		}
		errs[i] = fault.InFile(fault.AtKey(p.Err, key), e.File)
	}
	return errs
}

// String returns the problems, the notes and the hints, in a few lines.
func (r Report) String() string { return r.text(true) }
