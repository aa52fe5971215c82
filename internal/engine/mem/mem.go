// Package mem allocates large buffers and reinterprets slices. With
// package simd, it holds the library's use of unsafe.
package mem

import (
	"strings"
	"unsafe"
)

// Alloc returns n zero bytes, aligned for any element. A large slice is backed
// by huge pages where the system has them, since page faults are most of the
// cost of reading into new memory.
func Alloc(n int) []byte {
	b := Bytes(make([]uint64, n/8+min(n%8, 1)))[:n:n]
	Advise(b)
	return b
}

// Unzeroed is Alloc without the clearing. The caller must overwrite every byte
// or discard the slice. Go clears reused memory on one core, so skipping that
// makes a reload, in a process that has freed an earlier result, 1.4x as fast.
//
// It relies on strings.Builder.Grow, Go's only allocation that is not cleared.
// That is not documented, so the tests fail if a release of Go changes it.
func Unzeroed(n int) []byte {
	if n < 1<<20 {
		return Alloc(n)
	}
	var builder strings.Builder
	builder.Grow(n)
	if !emptyHasAddress {
		builder.WriteByte(0)
	}
	b := unsafe.Slice(unsafe.StringData(builder.String()), n)
	Advise(b)
	return b
}

// emptyHasAddress reports whether a builder's memory can be found without
// writing to it, which Go does not specify. A write would have the system clear
// a huge page at once, and not in the worker that fills it.
var emptyHasAddress = func() bool {
	var builder strings.Builder
	builder.Grow(64)
	empty := unsafe.StringData(builder.String())
	builder.WriteByte(0)
	return empty == unsafe.StringData(builder.String())
}()

// Advise asks for huge pages behind b, which should be new and untouched.
func Advise(b []byte) { advise(Address(b), len(b)) }

// Bytes returns the memory of s, whose elements must hold no pointers.
func Bytes[T any](s []T) []byte {
	var zero T
	return At(unsafe.Pointer(unsafe.SliceData(s)), len(s)*int(unsafe.Sizeof(zero)))
}

// At returns the n bytes at p, which reflect's UnsafePointer gave.
func At(p unsafe.Pointer, n int) []byte { return unsafe.Slice((*byte)(p), n) }

// As returns b as elements of a T with no pointers. b must be Aligned for T.
func As[T any](b []byte) []T {
	var zero T
	n := len(b) / int(unsafe.Sizeof(zero))
	if n == 0 {
		return []T{}
	}
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(b))), n)
}

// Text returns b as a string, so b must never change again.
func Text(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// Aligned reports whether a T may start where b does.
func Aligned[T any](b []byte) bool {
	var zero T
	return len(b) == 0 || Address(b)%unsafe.Alignof(zero) == 0
}

// Address returns where b starts, for comparing with other addresses.
func Address(b []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(b))) }

// Overlap reports whether a and b share a byte.
func Overlap(a, b []byte) bool {
	return len(a) > 0 && len(b) > 0 &&
		Address(a) < Address(b)+uintptr(len(b)) && Address(b) < Address(a)+uintptr(len(a))
}

// Prefault has the system back b with memory now. It changes no byte, so b may be in use.
func Prefault(b []byte) { populate(Address(b), len(b)) }
