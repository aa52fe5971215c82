package mem_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
	"unsafe"

	"github.com/tensorio/tensorio/internal/engine/mem"
	"github.com/tensorio/tensorio/internal/test/check"
)

func TestTextsDoNotOverlap(t *testing.T) {
	var slab mem.Texts
	texts := make([]string, 100_000)
	for i := range texts {
		texts[i] = slab.String(fmt.Append(nil, i))
	}
	for i, text := range texts {
		if text != fmt.Sprint(i) {
			t.Fatalf("%d came back as %q", i, text)
		}
	}
}

// Unzeroed would hand out memory that it does not own if this failed.
func TestBuilderStringStartsItsWholeBuffer(t *testing.T) {
	const n = 1<<20 + 1
	var b strings.Builder
	b.Grow(n)
	empty := unsafe.StringData(b.String())
	b.WriteByte(0)
	first := unsafe.StringData(b.String())
	b.Write(make([]byte, n-1))
	if unsafe.StringData(b.String()) != first {
		t.Fatal("strings.Builder no longer fills the buffer from Grow in place, so Unzeroed is unsafe")
	}
	if empty != first {
		t.Error("an empty strings.Builder no longer shows its buffer, so Unzeroed gets no huge pages")
	}
}

func TestUnzeroedSkipsClearing(t *testing.T) {
	const n = 4 << 20
	// Which memory Go reuses is up to Go, hence the many tries.
	for range 100 {
		b := mem.Unzeroed(n)
		if b[n/2] != 0 {
			return
		}
		for i := range b {
			b[i] = 0xff
		}
		runtime.GC()
	}
	t.Fatal("strings.Builder.Grow now clears memory, so Unzeroed gains nothing over Alloc")
}

func TestUnzeroedIsAlignedAndApart(t *testing.T) {
	for _, n := range []int{0, 7, 1<<20 + 1, 5<<20 + 3} {
		a, b := mem.Unzeroed(n), mem.Unzeroed(n)
		check.Equal(t, []int{len(a), cap(a)}, []int{n, n})
		check.Equal(t, []bool{mem.Aligned[complex128](a), mem.Overlap(a, b)}, []bool{true, false})
		clear(a)
	}
}
