package codec

import (
	"github.com/tensorio/tensorio/internal/core/budget"
	"github.com/tensorio/tensorio/internal/core/scope"
)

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
