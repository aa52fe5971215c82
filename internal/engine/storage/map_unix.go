//go:build unix

package storage

import (
	"os"

	"golang.org/x/sys/unix"
)

func mapFile(f *os.File, size int) ([]byte, error) {
	mapping, err := unix.Mmap(int(f.Fd()), 0, size, unix.PROT_READ, unix.MAP_SHARED)
	return mapping, os.NewSyscallError("mmap", err)
}

func unmap(mapping []byte) error { return os.NewSyscallError("munmap", unix.Munmap(mapping)) }
