package mem

import "golang.org/x/sys/unix"

const hugePage = 2 << 20

func advise(address uintptr, size int) {
	if size < hugePage/2 {
		return
	}
	// Rounding outwards lets neighbouring tensors share the huge pages at their
	// ends. The advice changes no byte, so it cannot harm what else lives there.
	start := address &^ (hugePage - 1)
	end := (address + uintptr(size) + hugePage - 1) &^ (hugePage - 1)
	_, _, _ = unix.Syscall(unix.SYS_MADVISE, start, end-start, unix.MADV_HUGEPAGE) // only a hint
}

// populate faults in the pages of a range for writing, in one system call.
func populate(address uintptr, size int) {
	start := address &^ uintptr(unix.Getpagesize()-1)
	_, _, _ = unix.Syscall(unix.SYS_MADVISE, start, address+uintptr(size)-start, unix.MADV_POPULATE_WRITE) // only a hint
}
