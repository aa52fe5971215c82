//go:build !linux

package mem

func advise(uintptr, int) {}

func populate(uintptr, int) {}
