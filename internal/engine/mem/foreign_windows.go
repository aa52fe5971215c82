package mem

import "unsafe"

// Foreign returns the n bytes at an address that the system, not Go, allocated.
func Foreign(address uintptr, n int) []byte { return At(unsafe.Add(nil, address), n) }
