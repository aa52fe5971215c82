package mem_test

import (
	"runtime"
	"testing"

	"github.com/tensorio/tensorio/internal/engine/mem"
	"github.com/tensorio/tensorio/internal/test/check"
)

func TestMarksCoverJustTheirBytes(t *testing.T) {
	memory := make([]byte, 4096)
	want := make([]bool, len(memory))
	for _, span := range [][2]int{{0, 1}, {7, 9}, {100, 300}, {90, 290}, {120, 130}, {500, 500}, {1000, 3100}, {4095, 4096}} {
		mem.MarkView(memory[span[0]:span[1]])
		for i := span[0]; i < span[1]; i++ {
			want[i] = true
		}
	}
	for i := range memory {
		if got := mem.IsView(mem.Address(memory[i:])); got != want[i] {
			t.Fatalf("byte %d: got %v, want %v", i, got, want[i])
		}
	}
}

func TestReusedMemoryIsNotMarked(t *testing.T) {
	marked := 0
	for range 50 {
		for range 100 {
			memory := make([]byte, 1024)
			if mem.IsView(mem.Address(memory)) {
				marked++
			}
			mem.MarkView(memory)
		}
		runtime.GC()
	}
	check.Equal(t, marked, 0)
}
