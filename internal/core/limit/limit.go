// Package limit holds the bounds on what a file can make the library do.
package limit

import (
	"math"

	"github.com/tensorio/tensorio/internal/core/fault"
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

// Default is explained in docs/safety.md.
var Default = Limits{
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
	if n < 0 {
		return fault.Damaged(format+" is negative", n)
	}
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

// CheckCopies checks the memory that a call takes for all the references to
// some values, against what it would take if each value had only one.
func (l *Limits) CheckCopies(made, unshared int64) error {
	const bytesPerValue, allowedGrowth = 16, 4
	if made/bytesPerValue > l.SharedValues && made/allowedGrowth > unshared {
		return fault.Limit("SharedValues", l.SharedValues,
			"making %d bytes of shared references or long keys, which counts as %d values,", made, made/bytesPerValue)
	}
	return nil
}

// CheckValues checks a count of the values in a tree.
func (l *Limits) CheckValues(n int64) error {
	return atMost(n, l.Values, "Values", "a count of %d values")
}

// CheckMemory checks the bytes that one call has allocated.
func (l *Limits) CheckMemory(bytes int64) error {
	return atMost(bytes, l.Memory, "Memory", "allocating %d bytes")
}

// maxAlloc is below the size at which make panics.
const maxAlloc = min(math.MaxInt, 1<<46)

// CheckAddressable checks that one slice can have the given size on this machine.
func CheckAddressable(bytes int64) error {
	if bytes < 0 || bytes > maxAlloc {
		return fault.New(fault.ErrLimit, "%d bytes are too large for this machine's address space", bytes)
	}
	return nil
}
