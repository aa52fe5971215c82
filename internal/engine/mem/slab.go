package mem

import "unsafe"

// Slab hands out many small slices from few allocations. Whoever keeps one of
// them keeps its neighbours, so allocations grow only with what has been taken.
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
	s.free, s.taken = Touched[T](length), min(s.taken+length, large)
}

// Touched is make([]T, n) for a slice that is about to be filled bit by bit. A
// large one gets all its pages at once, and huge ones: Go reads a pointer before
// it writes one, and a first touch that reads gets no huge page.
func Touched[T any](n int) []T {
	s := make([]T, n)
	if memory := Bytes(s); len(memory) >= 256<<10 {
		Advise(memory)
		populate(Address(memory), len(memory))
	}
	return s
}

// Boxes is a slab for values on their way into an interface, each of which
// would otherwise be allocated by itself. T must be no pointer, map or function.
type Boxes[T any] struct{ slab Slab[T] }

// Box returns any(v).
func (b *Boxes[T]) Box(v T) any {
	// An interface is a type and the address of a value that never changes.
	type words struct{ typ, value unsafe.Pointer }
	var zero T
	boxed, place := any(zero), &b.slab.Take(1)[0]
	*place = v
	(*words)(unsafe.Pointer(&boxed)).value = unsafe.Pointer(place)
	return boxed
}

// Texts is a slab for short strings.
type Texts struct {
	bytes Slab[byte]
	boxes Boxes[string]
}

// Box returns any(string(b)).
func (t *Texts) Box(b []byte) any {
	text := t.bytes.Take(len(b))
	copy(text, b)
	return t.boxes.Box(Text(text))
}
