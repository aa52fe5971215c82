// Package budget counts the values and the memory that one call has used, against its limits.
package budget

import (
	"sync/atomic"

	"github.com/tensorio/tensorio/internal/core/limit"
	"github.com/tensorio/tensorio/internal/core/saturate"
)

// Budget is what one call has used so far. It is safe for concurrent use.
type Budget struct {
	limits *limit.Limits
	values atomic.Int64
	memory atomic.Int64
	outer  *Budget // if set, it holds the counts instead

	compressed  int64         // the size of the compressed file that holds the input
	outerLimits *limit.Limits // the limits of that file, or nil if the input is not compressed
}

// New returns a budget of which nothing is used.
func New(limits *limit.Limits) Budget { return Budget{limits: limits} }

// CountValues records that the call is about to make n more tree values.
func (b *Budget) CountValues(n int64) error {
	if n < 0 {
		return b.limits.CheckValues(n)
	}
	if err := b.limits.CheckValues(add(&b.counts().values, n)); err != nil {
		return err
	}
	return b.Reserve(saturate.Mul(n, Value))
}

// Reserve records that the call is about to allocate a buffer of the given size.
func (b *Budget) Reserve(bytes int64) error {
	if err := limit.CheckAddressable(bytes); err != nil {
		return err
	}
	return b.limits.CheckMemory(add(&b.counts().memory, bytes))
}

// Release undoes a Reserve, once the buffer is no longer used.
func (b *Budget) Release(bytes int64) { b.counts().memory.Add(-bytes) }

// Used returns the bytes that are reserved.
func (b *Budget) Used() int64 { return b.counts().memory.Load() }

// CountIn makes b share outer's counts.
func (b *Budget) CountIn(outer *Budget) { b.outer = outer.counts() }

func (b *Budget) counts() *Budget {
	if b.outer != nil {
		return b.outer
	}
	return b
}

// CheckAlloc checks that the bytes would fit, but does not record them. It is for the
// result of a read, which counts on top of the open file but not on top of other reads.
func (b *Budget) CheckAlloc(bytes int64) error {
	return b.limits.CheckMemory(saturate.Add(b.counts().memory.Load(), bytes))
}

// InflatedFrom records that the input comes from a compressed file of the given size.
func (b *Budget) InflatedFrom(size int64, limits *limit.Limits) {
	b.compressed, b.outerLimits = size, limits
}

// CheckClaim refuses a declared length that the compressed file could reach only by
// expanding past the limits. This saves inflating that far to find out.
func (b *Budget) CheckClaim(bytes int64) error {
	if b.outerLimits == nil {
		return nil
	}
	return b.outerLimits.CheckExpansion(bytes, b.compressed)
}

// add returns the counter's new value.
func add(counter *atomic.Int64, n int64) int64 {
	for {
		before := counter.Load()
		after := saturate.Add(before, n)
		if counter.CompareAndSwap(before, after) {
			return after
		}
	}
}
