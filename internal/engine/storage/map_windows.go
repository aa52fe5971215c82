package storage

import (
	"os"

	"golang.org/x/sys/windows"

	"github.com/tensorio/tensorio/internal/engine/mem"
)

func mapFile(f *os.File, size int) ([]byte, error) {
	object, err := windows.CreateFileMapping(windows.Handle(f.Fd()), nil, windows.PAGE_READONLY, 0, 0, nil)
	if err != nil {
		return nil, os.NewSyscallError("CreateFileMapping", err)
	}
	defer windows.CloseHandle(object) //nolint:errcheck // the view keeps the object alive
	address, err := windows.MapViewOfFile(object, windows.FILE_MAP_READ, 0, 0, uintptr(size))
	if err != nil {
		return nil, os.NewSyscallError("MapViewOfFile", err)
	}
	return mem.Foreign(address, size), nil
}

func unmap(mapping []byte) error {
	return os.NewSyscallError("UnmapViewOfFile", windows.UnmapViewOfFile(mem.Address(mapping)))
}
