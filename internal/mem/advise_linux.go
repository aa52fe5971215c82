package mem

import "golang.org/x/sys/unix"

const hugePage = 2 << 20

// Advise asks for huge pages behind b, which should be new and untouched.
func Advise(b []byte) {
	if len(b) < hugePage/2 {
		return
	}
	// Rounding outwards lets neighbouring tensors share the huge pages at their
	// ends. The advice changes no byte, so it cannot harm what else lives there.
	start := Address(b) &^ (hugePage - 1)
	end := (Address(b) + uintptr(len(b)) + hugePage - 1) &^ (hugePage - 1)
	_, _, _ = unix.Syscall(unix.SYS_MADVISE, start, end-start, unix.MADV_HUGEPAGE) // only a hint
}
