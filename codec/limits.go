package codec

import (
	"github.com/tensorio/tensorio/internal/core/limit"
)

// Limits bounds what a file can make the library do. A zero field keeps its
// default, and a negative one lifts the limit. A breach is an [ErrLimit] that
// names the field.
type Limits struct {
	// HeaderBytes bounds a header, an archive's directory or an index: 256 MiB.
	HeaderBytes int64
	// Depth bounds the nesting of containers: 1,000, and never more than 100,000.
	Depth int64
	// Values bounds the values in a tree, a tensor being one: 2^27.
	Values int64
	// Members bounds an archive's members, variables or indexed tensors: 2^22.
	Members int64
	// Rank bounds a tensor's axes: 64.
	Rank int64
	// SharedValues bounds the values that a walk visits, once shared references
	// make them more than ExpansionRatio times those in the file: 2^24. It also
	// bounds the copies that a call makes of them, at 16 bytes for each value.
	SharedValues int64
	// ExpandedBytes bounds a read that compression, sparseness or a stride of 0
	// makes more than ExpansionRatio times its stored bytes: 4 GiB.
	ExpandedBytes int64
	// ExpansionRatio is the growth that is always allowed: 1,000.
	ExpansionRatio int64
	// Memory bounds all that one load, call of package record or save allocates,
	// or an open and any one later read. There is no default.
	Memory int64
}

// WithLimits replaces the limits that are set in l.
func WithLimits(l Limits) Option {
	return func(o *settings) { o.Limits.Override(limit.Limits(l)) }
}
