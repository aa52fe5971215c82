package mem

import "unsafe"

// Slab hands out many small slices from few allocations. One live slice
// keeps its whole allocation alive, so allocations start small and grow with use.
type Slab[T any] struct {
	free  []T
	taken int
}

// Take returns n zero elements.
func (s *Slab[T]) Take(n int) []T {
	if n > len(s.free) {
		s.refill(n)
	}
	taken := s.free[:n:n]
	s.free = s.free[n:]
	return taken
}

func (s *Slab[T]) refill(n int) {
	const small, large = 32 << 10, 2 << 20 // the latter is a huge page
	var zero T
	size := int(unsafe.Sizeof(zero))
	length := max(n, min(max(s.taken/2, 512/size), small/size))
	if s.taken*size >= large/4 {
		length = max(n, large/size)
	}
	s.free = Prefaulted[T](length)
	s.taken = min(s.taken+length, large)
}

// Prefaulted is make([]T, n) for a slice that is about to be filled bit by bit. A
// large one gets all its pages at once, and huge ones: Go reads a pointer before
// it writes one, and a page that is first read does not become a huge page.
func Prefaulted[T any](n int) []T {
	s := make([]T, n)
	if memory := Bytes(s); len(memory) >= 256<<10 {
		Advise(memory)
		populate(Address(memory), len(memory))
	}
	return s
}

// Texts is a slab for short strings.
type Texts struct{ bytes Slab[byte] }

// String returns string(b).
func (t *Texts) String(b []byte) string {
	text := t.bytes.Take(len(b))
	copy(text, b)
	return Text(text)
}
