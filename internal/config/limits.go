package config

import (
	"math"
	"sync/atomic"

	"github.com/tensorio/tensorio/internal/fault"
)

// Limits mirrors codec.Limits, with every default filled in.
type Limits struct {
	HeaderBytes    int64
	Depth          int64
	Values         int64
	Members        int64
	Rank           int64
	SharedValues   int64
	ExpandedBytes  int64
	ExpansionRatio int64
	Memory         int64
}

// DefaultLimits are explained in docs/safety.md.
var DefaultLimits = Limits{
	HeaderBytes:    256 << 20,
	Depth:          1000,
	Values:         1 << 27,
	Members:        1 << 22,
	Rank:           64,
	SharedValues:   1 << 24,
	ExpandedBytes:  4 << 30,
	ExpansionRatio: 1000,
	Memory:         math.MaxInt64,
}

// maxDepth keeps recursion within a goroutine's stack, whose overflow is fatal.
const maxDepth = 100_000

// Override replaces the limits that are set in given. Negative means none.
func (l *Limits) Override(given Limits) {
	from := given.fields()
	for i, to := range l.fields() {
		if *from[i] < 0 {
			*to = math.MaxInt64
		} else if *from[i] > 0 {
			*to = *from[i]
		}
	}
	l.Depth = min(l.Depth, maxDepth)
}

func (l *Limits) fields() []*int64 {
	return []*int64{
		&l.HeaderBytes, &l.Depth, &l.Values, &l.Members, &l.Rank,
		&l.SharedValues, &l.ExpandedBytes, &l.ExpansionRatio, &l.Memory,
	}
}

func atMost(n, limit int64, field, format string) error {
	if n > limit {
		return fault.Limit(field, limit, format, n)
	}
	return nil
}

// CheckHeader checks the size of a header, a directory or an index.
func (l *Limits) CheckHeader(bytes int64) error {
	return atMost(bytes, l.HeaderBytes, "HeaderBytes", "a header of %d bytes")
}

// CheckDepth checks how many containers are open.
func (l *Limits) CheckDepth(depth int) error {
	return atMost(int64(depth), l.Depth, "Depth", "a nesting depth of %d")
}

// CheckMembers checks a count of archive members, variables or indexed tensors.
func (l *Limits) CheckMembers(n int64) error {
	return atMost(n, l.Members, "Members", "a count of %d members")
}

// CheckRank checks a tensor's number of axes.
func (l *Limits) CheckRank(rank int) error {
	return atMost(int64(rank), l.Rank, "Rank", "a rank of %d")
}

// CheckExpansion checks that the bytes made from stored bytes are in proportion.
func (l *Limits) CheckExpansion(made, stored int64) error {
	if made > l.ExpandedBytes && (made-1)/l.ExpansionRatio >= stored {
		return fault.Limit("ExpandedBytes", l.ExpandedBytes, "expanding %d stored bytes to %d", stored, made)
	}
	return nil
}

// valueBytes is about what one value of a tree takes, with its place in a container.
const valueBytes = 64

// CountValues records that a reader is about to make n more tree values.
func (c *Config) CountValues(n int64) error {
	if err := atMost(spend(&c.values, n), c.Limits.Values, "Values", "a count of %d values"); err != nil {
		return err
	}
	return c.Charge(Product(n, valueBytes))
}

// Charge records that a reader is about to allocate a buffer of the given size.
func (c *Config) Charge(bytes int64) error {
	if err := Addressable(bytes); err != nil {
		return err
	}
	return c.checkMemory(spend(&c.memory, bytes))
}

// Afford is Charge for memory that goes to the caller of a later read: it adds
// to what opening the file took, but not to other reads.
func (c *Config) Afford(bytes int64) error {
	return c.checkMemory(Sum(c.memory.Load(), bytes))
}

func (c *Config) checkMemory(bytes int64) error {
	return atMost(bytes, c.Limits.Memory, "Memory", "allocating %d bytes")
}

// maxAlloc is below the size at which make panics.
const maxAlloc = min(math.MaxInt, 1<<46)

// Addressable checks that one slice can have the given size on this machine.
func Addressable(bytes int64) error {
	if bytes < 0 || bytes > maxAlloc {
		return fault.New(fault.ErrLimit, "%d bytes are too large for this machine's address space", bytes)
	}
	return nil
}

// Sum adds two sizes, and stops at the largest int64.
func Sum(a, b int64) int64 { return a + min(b, math.MaxInt64-a) }

// Product multiplies two sizes, and stops at the largest int64.
func Product(a, b int64) int64 {
	if a|b >= 1<<31 && b != 0 && a > math.MaxInt64/b {
		return math.MaxInt64
	}
	return a * b
}

func spend(spent *atomic.Int64, n int64) int64 {
	for {
		before := spent.Load()
		if after := Sum(before, n); spent.CompareAndSwap(before, after) {
			return after
		}
	}
}
