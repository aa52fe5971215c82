//go:build !linux

package mem

// Advise does nothing: only Linux takes a hint for huge pages.
func Advise([]byte) {}
