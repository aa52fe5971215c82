package nested

import (
	"math"
	"math/big"
	"slices"

	"github.com/tensorio/tensorio/internal/tree/walk"
)

// Global names a Python class or function.
type Global struct{ Module, Name string }

// String returns the dotted name.
func (g Global) String() string {
	if g.Module == "" {
		return g.Name
	}
	return g.Module + "." + g.Name
}

// Construction is the way in which Python would have made an [Object].
type Construction uint8

// The constructions.
const (
	Called     Construction = iota // Class(*Args)
	Allocated                      // Class.__new__(Class, *Args, **Keywords)
	Named                          // no instance: the class or function itself
	Persistent                     // the value that persistent_load(Args[0]) would return
)

// Object is a value of a class that this library does not know. It records
// the calls that the file asks Python to make, and runs none of them.
//
// Its entries are its attributes (the entries of State, if that is a dict), then
// its DictItems, then its ListItems. For a torch.nn.Module, the entries are
// what state_dict would list.
//
// Its extras are a module's other attributes, @args.0, @args.1, ..., @keywords,
// @callee, and @state if State is not a dict. An object that has only arguments,
// such as a namedtuple, lists them as 0, 1, ... if any of them holds a tensor.
type Object struct {
	Class        Global
	Callee       *Object // replaces Class when the callable is itself the result of a call
	Construction Construction
	Args         Tuple
	Keywords     *Dict
	State        any
	DictItems    *Dict // set with obj[key] = value
	ListItems    []any // added with obj.append
	// Extras, if not nil, replaces the extras above. It holds values that a reader derived
	// from the other fields, such as the columns of a pandas frame. A pickle cannot store
	// them, so saving one fails if they were edited after the load.
	// For a Dict's Origin, they are the extras of that dict.
	Extras *Dict
	// Opaque says that the object's data is in a part of the file that was not decoded.
	// Two such objects may differ though their fields are equal.
	Opaque bool

	edited    bool       // record.Keep or record.Drop removed one of its members
	snapshots []snapshot // of Extras, and of the containers that the reader made inside them
	note      any
}

// String returns [Repr] of o.
func (o *Object) String() string { return Repr(o) }

// attributes returns the dicts of a state, which is one dict or, for a class with slots, two.
func attributes(state any) (own, slots *Dict) {
	if pair, ok := state.(Tuple); ok && len(pair) == 2 {
		own, _ = pair[0].(*Dict)
		slots, _ = pair[1].(*Dict)
		if slots == nil || own == nil && pair[0] != nil {
			return nil, nil
		}
		return own, slots
	}
	own, _ = state.(*Dict)
	return own, nil
}

func (o *Object) children(yield func(string, any) bool) {
	if o.IsModule() {
		for m := range o.moduleMembers(false) {
			if m.Kind == walk.Entry && !yield(m.Key, m.Value) {
				return
			}
		}
		return
	}
	own, slots := attributes(o.State)
	if !own.children(yield) || !slots.children(yield) {
		return
	}
	for key, item := range o.DictItems.All() {
		// A dict such as ModelOutput or EasyDict mirrors its items as attributes.
		if attribute, ok := own.Get(key); ok && same(attribute, item) {
			continue
		}
		if !yield(segment(key), item) {
			return
		}
	}
	indexed(o.ListItems, yield)
}

// same reports whether a and b are one container or tensor, or equal scalars.
func same(a, b any) bool {
	switch a := a.(type) {
	case nil, bool, int64, complex128, string:
		return a == b
	case float64:
		b, ok := b.(float64)
		return ok && math.Float64bits(a) == math.Float64bits(b)
	case *big.Int:
		b, ok := b.(*big.Int)
		return ok && (a == b || a != nil && b != nil && a.Cmp(b) == 0)
	case Tuple:
		// A pickle may store a shape once for each use, so short tuples of integers are compared by value.
		const maxRank = 8
		sameInt := func(x, y any) bool {
			_, ok := x.(int64)
			return ok && x == y
		}
		if b, ok := b.(Tuple); ok && len(a) <= maxRank && slices.EqualFunc(a, b, sameInt) {
			return true
		}
	}
	id := walk.IDOf(a)
	return id != walk.ID{} && id == walk.IDOf(b)
}
