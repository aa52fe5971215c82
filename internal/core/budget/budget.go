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
	outer  *Budget // which does the counting, if it is set

	compressed  int64         // the size of the file that the input is inflated from
	outerLimits *limit.Limits // that file's, or nil if there is none
}

// New returns a budget of which nothing is used.
func New(limits *limit.Limits) Budget { return Budget{limits: limits} }

// valueBytes is about what one value of a tree takes, with its place in a container.
const valueBytes = 64

// ContainerBytes is what a dict, a list or a set takes besides.
const ContainerBytes = 64

// CountValues records that the call is about to make n more tree values.
func (b *Budget) CountValues(n int64) error {
	if n < 0 {
		return b.limits.CheckValues(n)
	}
	if err := b.limits.CheckValues(add(&b.counts().values, n)); err != nil {
		return err
	}
	return b.Reserve(saturate.Mul(n, valueBytes))
}

// Reserve records that the call is about to allocate a buffer of the given size.
func (b *Budget) Reserve(bytes int64) error {
	if err := limit.CheckAddressable(bytes); err != nil {
		return err
	}
	return b.limits.CheckMemory(add(&b.counts().memory, bytes))
}

// Release takes back a Reserve, whose buffer is no longer used.
func (b *Budget) Release(bytes int64) { b.counts().memory.Add(-bytes) }

// Used returns the bytes that are reserved.
func (b *Budget) Used() int64 { return b.counts().memory.Load() }

// CountIn has b add to what outer has used, and not start from nothing.
func (b *Budget) CountIn(outer *Budget) { b.outer = outer.counts() }

func (b *Budget) counts() *Budget {
	if b.outer != nil {
		return b.outer
	}
	return b
}

// CheckAlloc is Reserve without the record. It is for the result of a read,
// which adds to what opening the file took but not to the other reads.
func (b *Budget) CheckAlloc(bytes int64) error {
	return b.limits.CheckMemory(saturate.Add(b.counts().memory.Load(), bytes))
}

// InflatedFrom says that the input is what a compressed file of the given size holds.
func (b *Budget) InflatedFrom(size int64, limits *limit.Limits) {
	b.compressed, b.outerLimits = size, limits
}

// CheckClaim refuses a declared length that the input could only reach by
// inflating past the limits, before it has been inflated that far.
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
