// Package saturate does arithmetic on sizes from files. A result that would
// overflow is the largest int64, which every check on a size then refuses.
package saturate

import "math"

// Add returns a + b, for sizes that are not negative.
func Add(a, b int64) int64 { return a + min(b, math.MaxInt64-a) }

// Mul returns a × b, for sizes that are not negative.
func Mul(a, b int64) int64 {
	if a|b >= 1<<31 && b != 0 && a > math.MaxInt64/b {
		return math.MaxInt64
	}
	return a * b
}
