package walk

import (
	"slices"
	"strings"

	"github.com/tensorio/tensorio/internal/core/fault"
)

// Failure keeps the first error of a recursive reader or writer, and the path of the
// value that caused it. The path is collected as the recursion unwinds, so it costs
// nothing until something fails. The zero value has no error.
type Failure struct {
	err  error
	keys []string // innermost first
}

// Fail keeps err if it is the first error, and reports whether there is any.
func (f *Failure) Fail(err error) bool {
	if f.err == nil {
		f.err = err
	}
	return f.err != nil
}

// Failed reports whether there is an error.
func (f *Failure) Failed() bool { return f.err != nil }

// FailedAt is Failed for a container that has just handled the value of a key.
// It adds the key to the error's path, so the container must stop if it reports true.
func (f *Failure) FailedAt(key any) bool {
	if f.err != nil {
		f.keys = append(f.keys, Tree.Segment(key))
	}
	return f.err != nil
}

// FailedAtIndex is FailedAt for an item of a list.
func (f *Failure) FailedAtIndex(i int) bool { return f.err != nil && f.FailedAt(i) }

// ClearPath drops the keys collected so far. Call it when leaving a part that has no path.
func (f *Failure) ClearPath() { f.keys = nil }

// Err returns the error with its path, or nil.
func (f *Failure) Err() error {
	const maxKeys = 32 // a long key that is shared at every level could make gigabytes
	keys := slices.Clone(f.keys[max(0, len(f.keys)-maxKeys):])
	slices.Reverse(keys)
	return fault.AtKey(f.err, strings.Join(keys, "."))
}
