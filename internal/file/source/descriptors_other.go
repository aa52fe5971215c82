//go:build !unix

package source

import "math"

func descriptorLimit() int64 { return math.MaxInt32 }
