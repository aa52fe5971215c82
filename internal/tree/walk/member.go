package walk

import "iter"

// Kind says which calls see a member of a container. A leaf has the highest kind on its path.
type Kind uint8

// The kinds. All but the first are extras.
const (
	Entry     Kind = iota
	Content        // what an object with no entries holds, or what a reader worked out: walked like an entry
	Part           // an argument or a state beside entries: only its tensors are walked
	Attribute      // of a module, outside its state_dict, or of a tensor: not walked
)

// Hidden reports whether a member of this kind is absent from its container's own listing.
func (k Kind) Hidden() bool { return k >= Part }

// Member is a value directly inside a container.
type Member struct {
	Key   string
	Value any
	Kind  Kind

	// A View sets these on extras.
	Alias     bool // the value is listed under another path
	HasTensor bool // a tensor is listed at or below it
}

// Change replaces or drops a member's value.
type Change struct {
	Old, New any
	Dropped  bool
}

// Tree is what this package needs to know of the value tree. Package nested sets it.
var Tree struct {
	Children Children
	Items    func(v any) ([]any, bool)
	// EachPart calls visit for all that v holds directly, whether it has a path or not.
	EachPart func(v any, visit func(any))
	// Extras returns v's extras. With ifTensor, they are listed only if one holds a tensor.
	Extras func(v any) (extras []Member, ifTensor bool)
	// Edit returns a copy of an object with the changes, by key, or nil if it has no place for them.
	Edit func(object any, changes map[string]Change) any
	// Edited reports whether v is an object that Edit made.
	Edited func(v any) bool
	// SnapshotExtras records what an object's Extras hold, and the dicts, lists and tensors
	// that a reader made inside them. It returns the recorded members of each.
	SnapshotExtras func(object any, inside ...any) [][]any
	// ExtrasEdited reports whether an object's Extras differ from their snapshot.
	ExtrasEdited func(object any) bool
}

// entries is Tree.Children as members.
func entries(v any) (iter.Seq[Member], bool) {
	children, ok := Tree.Children(v)
	if !ok {
		return nil, false
	}
	return func(yield func(Member) bool) {
		children(func(key string, child any) bool { return yield(Member{Key: key, Value: child}) })
	}, true
}

// eachEntry calls visit with the value of each entry of v, without spelling a list's indexes.
func eachEntry(v any, visit func(any)) {
	if items, ok := Tree.Items(v); ok {
		for _, item := range items {
			visit(item)
		}
	} else if children, ok := Tree.Children(v); ok {
		for _, child := range children {
			visit(child)
		}
	}
}
