package walk

import "iter"

// Kind says how a value belongs to its container, and so which walks visit it.
// A leaf has the highest kind of any member on its path.
type Kind uint8

// The kinds. Every kind except Entry is an extra.
const (
	Entry     Kind = iota
	Content        // an argument of an object that has no entries, or a value that a reader derived; always walked
	Part           // an argument or the state of an object that has entries; only its tensors are walked
	Attribute      // an attribute of a tensor, or of a module outside its state_dict; only WalkAll visits it
)

// Hidden reports whether members of this kind are left out when their container is listed.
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

// Frame is the class of the Origin that marks a dict as the columns of a table.
var Frame = struct{ Module, Name string }{"tensorio", "frame"}

// Change replaces or drops a member's value.
type Change struct {
	Old, New any
	Dropped  bool
}

// Tree holds package nested's functions for internal use. Exporting them would make them
// public, and this package cannot import nested, so nested's init function sets them.
var Tree struct {
	Children Children
	// ChildrenUnread is Children, but reads nothing: it yields an *Unread in place of such a value.
	ChildrenUnread Children
	Items          func(v any) ([]any, bool)
	// Segment returns a key as it is written in a path.
	Segment func(key any) string
	// EachPart calls visit for all that v holds directly, whether it has a path or not.
	EachPart func(v any, visit func(any))
	// Extras returns v's extras. If ifTensor is true, a walk lists them only if one holds a tensor.
	Extras func(v any) (extras []Member, ifTensor bool)
	// Edit returns a copy of an object with the changes applied by key, or nil if it cannot be edited.
	Edit func(object any, changes map[string]Change) any
	// Edited reports whether v is an object that Edit made.
	Edited func(v any) bool
	// SnapshotExtras records the contents of an object's Extras, and of the given dicts, lists and
	// tensors inside them, so that later edits can be detected. It returns what it recorded for each.
	SnapshotExtras func(object any, inside ...any) [][]any
	// ExtrasEdited reports whether an object's Extras differ from their snapshot.
	ExtrasEdited func(object any) bool
	// IsFrame reports whether the members of v are the columns of a table or a frame.
	IsFrame func(v any) bool
	// Note returns where a decoder may leave a note on an object, such as a container's Origin. Copies keep it, and no walk enters it.
	Note func(object any) *any
}

// entries yields the children of v as members.
func entries(v any, childrenOf Children) (iter.Seq[Member], bool) {
	children, ok := childrenOf(v)
	if !ok {
		return nil, false
	}
	return func(yield func(Member) bool) {
		children(func(key string, child any) bool { return yield(Member{Key: key, Value: child}) })
	}, true
}

// eachEntry calls visit with each child of v. It is faster than Children, which formats a list's indexes, and leaves an Unread as it is.
func eachEntry(v any, visit func(any)) {
	if items, ok := Tree.Items(v); ok {
		for _, item := range items {
			visit(item)
		}
	} else if children, ok := Tree.ChildrenUnread(v); ok {
		for _, child := range children {
			visit(child)
		}
	}
}
