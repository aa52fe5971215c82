//go:build !purego

package simd

import "golang.org/x/sys/cpu"

func init() {
	if cpu.X86.HasAVX {
		addProductVector = addProductAVX
	}
}
