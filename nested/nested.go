// Package nested is the tree of values that every format is read into and
// written from.
//
// A tree is an any that holds one of:
//
//	nil                    None
//	bool                   bool
//	int64, *big.Int        int; a *big.Int only if it does not fit
//	float64, complex128    float, complex
//	string                 str; from Python 2, its bytes as they are
//	[]byte                 bytes, bytearray
//	*Dict, *List           dict, list and their relatives in collections
//	Tuple, *Set            tuple; set, frozenset
//	*tensor.Tensor         NumPy array, PyTorch tensor, MATLAB matrix
//	*Object                anything else, as inert data
//
// Containers may be shared, and may hold themselves.
//
// A value's path is the keys and indexes that lead to it, joined by dots. A
// key that is not a string is written as its [Repr]. The root's path is empty.
//
// A container's entries are what [Children] yields. Its extras are whatever else
// it holds; see [Object]. If an entry and an extra have the same path, a lookup finds the entry.
package nested

import "iter"

// List is a Python list.
type List struct {
	Items []any
	// Origin, if not nil, records how Python built a list of a special class,
	// such as a deque. A save uses it to write the same class again.
	Origin *Object
}

// NewList returns a list of the items.
func NewList(items ...any) *List { return &List{Items: items} }

// Tuple is a Python tuple.
type Tuple []any

// Set is a Python set or frozenset, in the order of the file. The zero value is
// an empty set, and a nil *Set can be read.
type Set struct {
	Frozen  bool
	members Dict
}

// Add adds v, unless the set has an equal member.
func (s *Set) Add(v any) { s.members.Set(v, nil) }

// Has reports whether v is a member.
func (s *Set) Has(v any) bool {
	_, ok := s.dict().Get(v)
	return ok
}

// Len returns the number of members.
func (s *Set) Len() int { return s.dict().Len() }

// All yields the members in order.
func (s *Set) All() iter.Seq[any] { return s.dict().Keys() }

func (s *Set) dict() *Dict {
	if s == nil {
		return nil
	}
	return &s.members
}
