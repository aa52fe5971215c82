package record_test

import (
	"os"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/record"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
)

func TestViewOfTheCallersOwnMapping(t *testing.T) {
	memory := check.Must(unix.Mmap(-1, 0, 8, unix.PROT_READ, unix.MAP_PRIVATE|unix.MAP_ANON))
	defer func() { check.OK(t, unix.Munmap(memory)) }()
	m := decoded[weight](t, dict("weight", check.Must(tensor.FromBytes(tensor.Float32, memory, 2))), record.Share())
	check.OK(t, record.Decode(dict("weight", vector(3, 4)), &m))
	check.Equal(t, m.Weight, []float32{3, 4})
}

func TestLoadSparesWhatTookAMappingsAddress(t *testing.T) {
	next := saved(t, "new.safetensors", dict("weight", vector(3, 4)))
	f := check.Must(registry.Open(saved(t, "old.safetensors", dict("weight", vector(1, 2))), codec.Mmap()))
	m := decoded[weight](t, f, record.Share())
	size := uintptr(os.Getpagesize())
	first := unsafe.Pointer(&m.Weight[0])
	page := unsafe.Add(first, -int(uintptr(first)%size))
	check.OK(t, f.Close())

	other, err := unix.MmapPtr(-1, 0, page, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_FIXED_NOREPLACE)
	if err != nil {
		t.Skip("the address is taken:", err)
	}
	defer func() { check.OK(t, unix.MunmapPtr(other, size)) }()
	if other != page { // a big-endian machine got a copy, and an emulator takes the address as a hint
		t.Skip("the address is taken")
	}
	check.OK(t, record.Load(next, &m))
	check.Equal(t, unsafe.Slice((*float32)(first), 2), []float32{0, 0})
	check.Equal(t, m.Weight, []float32{3, 4})
}
