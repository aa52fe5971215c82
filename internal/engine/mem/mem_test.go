package mem_test

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/tensorio/tensorio/internal/engine/mem"
	"github.com/tensorio/tensorio/internal/test/check"
)

func TestBoxesOutliveTheirSlab(t *testing.T) {
	const count = 100_000
	numbers, texts, boxed := new(mem.Boxes[int64]), new(mem.Texts), []any{}
	for i := range int64(count) {
		boxed = append(boxed, numbers.Box(i), texts.Box(fmt.Append(nil, i)))
	}
	runtime.GC()
	for i := range int64(count) {
		if boxed[2*i] != any(i) || boxed[2*i+1] != any(fmt.Sprint(i)) {
			t.Fatalf("%d came back as %v and %v", i, boxed[2*i], boxed[2*i+1])
		}
	}
}

func TestUnzeroedIsAlignedAndApart(t *testing.T) {
	for _, n := range []int{0, 7, 1<<20 + 1, 5<<20 + 3} {
		a, b := mem.Unzeroed(n), mem.Unzeroed(n)
		check.Equal(t, []int{len(a), cap(a)}, []int{n, n})
		check.Equal(t, []bool{mem.Aligned[complex128](a), mem.Overlap(a, b)}, []bool{true, false})
		clear(a)
	}
}
