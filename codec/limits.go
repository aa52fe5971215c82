package codec

import (
	"github.com/tensorio/tensorio/internal/core/budget"
	"github.com/tensorio/tensorio/internal/core/limit"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/tree/walk"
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

// Budget checks one load or save against its [Limits]. A format calls it before
// it acts on a size or a count from a file. Each error is an [ErrLimit].
type Budget struct{ scope *scope.Scope }

// Reserve counts bytes that the format is about to allocate.
func (b Budget) Reserve(bytes int64) error { return b.scope.Reserve(bytes) }

// CountValues counts n values that the format is about to put in the tree, and their memory.
func (b Budget) CountValues(n int64) error { return b.scope.CountValues(n) }

// CountTensor counts the memory, apart from the elements, of a tensor that the format makes with package tensor.
func (b Budget) CountTensor(rank int) error {
	return b.scope.Reserve(budget.Tensor + budget.Axis*int64(rank))
}

// CheckHeader checks the size of a header or an index.
func (b Budget) CheckHeader(bytes int64) error { return b.scope.Limits.CheckHeader(bytes) }

// CheckMembers checks the number of tensors or variables that a file lists.
func (b Budget) CheckMembers(n int64) error { return b.scope.Limits.CheckMembers(n) }

// CheckRank checks a tensor's number of axes.
func (b Budget) CheckRank(rank int) error { return b.scope.Limits.CheckRank(rank) }

// CheckDepth checks how deeply containers are nested.
func (b Budget) CheckDepth(depth int) error { return b.scope.Limits.CheckDepth(depth) }

// WalkAll is nested.WalkAll under these limits. visit returns about how many bytes it
// keeps of the leaf. Shared references can make their sum far more than the tree
// itself takes, so the walk fails once that is past the limits.
func (l Limits) WalkAll(tree any, visit func(path string, leaf any, extra bool) (kept int64, err error)) error {
	sc := scope.New([]Option{WithLimits(l)})
	kept := walk.Kept{Tree: tree, Limits: &sc.Limits}
	return walk.Leaves(tree, true, sc, func(path string, leaf any, extra bool) error {
		bytes, err := visit(path, leaf, extra)
		if err != nil {
			return err
		}
		return kept.Add(bytes)
	})
}

// CheckCopies checks the bytes that a format makes of shared values or long
// keys, against those that they would take if nothing were shared.
func (b Budget) CheckCopies(made, unshared int64) error {
	return b.scope.Limits.CheckCopies(made, unshared)
}
