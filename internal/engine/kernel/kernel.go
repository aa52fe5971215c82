// Package kernel holds the loops over elements: conversion, byte swapping,
// strided copies, and the little arithmetic that loading needs.
//
// Data is in native byte order, at any alignment. A slice too short for the
// work is the caller's bug, and a panic.
package kernel

import (
	"encoding/binary"
	"slices"

	"github.com/tensorio/tensorio/internal/engine/simd"
)

var native = binary.NativeEndian

// Swap reverses every unit bytes of src into dst. They are the same slice or disjoint.
func Swap(dst, src []byte, unit int) {
	switch unit {
	case 2:
		simd.Swap16(dst, src)
	case 4:
		simd.Swap32(dst, src)
	case 8:
		simd.Swap64(dst, src)
	default:
		for i := 0; i+unit <= len(src); i += unit {
			copy(dst[i:i+unit], src[i:])
			slices.Reverse(dst[i : i+unit])
		}
	}
}

// Float32ToBFloat16 rounds to nearest even. Overflow gives infinity, and NaN stays NaN.
func Float32ToBFloat16(f float32) uint16 { return simd.RoundToBFloat16(f) }
