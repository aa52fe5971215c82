package walk

import (
	"iter"
	"slices"

	"github.com/tensorio/tensorio/tensor"
)

// View lists the members of a tree's containers, extras included.
//
// Extras often point back into the tree: an LSTM keeps a list of its own weights, and
// a hook refers to its module. The view marks such a member as an alias, and walks skip
// it. So extras add no cycles, and no more work than their stored size.
type View struct {
	members map[ID][]Member // only for containers that have extras, or are reached only through extras

	LeaveUnread bool // an *Unread is a leaf, and is not read
}

func (view *View) children(v any) (iter.Seq2[string, any], bool) {
	if view.LeaveUnread {
		return Tree.ChildrenUnread(v)
	}
	return Tree.Children(v)
}

// Members yields the members of v, and reports whether v is a container or has extras.
func (view *View) Members(v any) (iter.Seq[Member], bool) {
	if members := view.Recorded(v); members != nil {
		return slices.Values(members), true
	}
	return entries(v, view.children)
}

// Recorded returns the members of v, or nil if those are just its entries.
func (view *View) Recorded(v any) []Member {
	if len(view.members) == 0 {
		return nil
	}
	return view.members[IDOf(v)]
}

// Children returns a function for Measure that yields the wanted members, without aliases.
func (view *View) Children(wanted func(Member) bool) Children {
	return func(v any) (iter.Seq2[string, any], bool) {
		members := view.Recorded(v)
		if members == nil {
			return view.children(v)
		}
		return func(yield func(string, any) bool) {
			for _, m := range members {
				if !m.Alias && wanted(m) && !yield(m.Key, m.Value) {
					return
				}
			}
		}, true
	}
}

// Walked reports whether nested.Walk enters m.
func Walked(m Member) bool { return !m.Kind.Hidden() || m.Kind == Part && m.HasTensor }

// NewView decides under which path each extra of tree is listed. Its time is linear in the stored size.
func NewView(tree any) *View {
	b := viewBuilder{levels: map[ID]int{}, sizes: map[ID]size{}}
	containers := b.listEntries(tree)
	if len(b.listings) == 0 {
		return new(View)
	}
	for _, container := range containers {
		eachEntry(container, func(v any) {
			if isTensor(v) {
				b.levels[IDOf(v)] = 0
			}
		})
	}
	// Breadth first and level by level, so a value is listed under the shortest path with the fewest hidden members.
	for ; len(b.queue)+len(b.next) > 0; b.level++ {
		for i := 0; i < len(b.queue); i++ {
			b.follow(b.queue[i])
		}
		b.queue, b.next = b.next, nil
	}
	return b.view()
}

// viewBuilder lists each container under the first path that reaches it.
// The level of a path is the number of hidden members on it.
type viewBuilder struct {
	levels      map[ID]int // the level of each container and tensor reached so far
	sizes       map[ID]size
	listings    []*listing
	level       int
	queue, next []edge // the members still to follow at this level, and at the next
}

// listing is a value, and the members that the view will record for it.
type listing struct {
	value    any
	from     edge // the member that reached it; zero if its path has only entries
	members  []Member
	entries  int  // how many of the members are entries; the extras follow them
	ifTensor bool // the extras are listed only if one holds a tensor
}

type edge struct {
	parent *listing
	index  int
}

func (e edge) member() *Member { return &e.parent.members[e.index] }

func isTensor(v any) bool {
	t, ok := v.(*tensor.Tensor)
	return ok && t != nil
}

func isContainer(v any) bool {
	switch v.(type) {
	case nil, bool, int64, float64, string, *tensor.Tensor:
		return false
	}
	_, ok := Tree.Children(v)
	return ok
}

// listEntries returns the containers that can be reached without passing through an extra. It queues their extras, and those of their tensors.
func (b *viewBuilder) listEntries(tree any) (containers []any) {
	meet := func(v any) {
		container := isContainer(v)
		if !container && !isTensor(v) {
			return
		}
		id := IDOf(v)
		if _, met := b.levels[id]; met {
			return
		}
		if container {
			b.levels[id] = 0
			containers = append(containers, v)
		}
		if extras, ifTensor := Tree.Extras(v); len(extras) > 0 {
			b.levels[id] = 0
			b.list(v, edge{}, extras, ifTensor)
		}
	}
	meet(tree)
	for i := 0; i < len(containers); i++ {
		eachEntry(containers[i], meet)
	}
	return containers
}

func (b *viewBuilder) list(v any, from edge, extras []Member, ifTensor bool) {
	c := &listing{value: v, from: from, ifTensor: ifTensor}
	if all, ok := entries(v, Tree.Children); ok {
		c.members = slices.Collect(all)
	}
	c.entries = len(c.members)
	c.members = append(c.members, extras...)
	b.listings = append(b.listings, c)
	for i, m := range c.members {
		switch {
		case m.Alias, m.Kind == Entry && from.parent == nil, !isContainer(m.Value) && !isTensor(m.Value):
		case m.Kind.Hidden():
			b.next = append(b.next, edge{c, i})
		default:
			b.queue = append(b.queue, edge{c, i})
		}
	}
}

func (b *viewBuilder) follow(e edge) {
	m := e.member()
	id := IDOf(m.Value)
	level, met := b.levels[id]
	hasTensor := isTensor(m.Value)
	switch {
	case !met:
		b.levels[id] = b.level
		if extras, ifTensor := Tree.Extras(m.Value); len(extras) > 0 || !hasTensor && !holdsOnlyScalars(m.Value) {
			b.list(m.Value, e, extras, ifTensor)
		}
	case hasTensor && level < b.level:
		m.Alias = true
	default:
		// Python reuses one object for equal constants, so a small shared value is listed under each of its paths.
		s := b.sizeOf(m.Value, 0)
		m.Alias = s.values > maxRepeated || s.hasTensor && b.level > 0 && !hasTensor
		hasTensor = s.hasTensor
	}
	for ; hasTensor && !m.Alias && e.parent != nil && !e.member().HasTensor; e = e.parent.from {
		e.member().HasTensor = true
	}
}

func holdsOnlyScalars(container any) bool {
	only := true
	eachEntry(container, func(v any) { only = only && !isContainer(v) && !isTensor(v) })
	return only
}

// size describes a value with all shared references expanded. Counting stops past maxRepeated.
type size struct {
	values    int
	hasTensor bool
}

// maxRepeated is the most values that a shared extra may hold and still be listed more than once.
const maxRepeated = 64

func (b *viewBuilder) sizeOf(v any, depth int) size {
	if !isContainer(v) && !isTensor(v) {
		return size{values: 1}
	}
	id := IDOf(v)
	s, known := b.sizes[id]
	if known {
		return s
	}
	b.sizes[id] = size{values: maxRepeated + 1} // a cycle that comes back to v sees it as too large
	if depth > maxRepeated {
		return b.sizes[id]
	}
	s = size{1, isTensor(v)}
	add := func(child any) {
		if s.values <= maxRepeated {
			inner := b.sizeOf(child, depth+1)
			s.values += inner.values
			s.hasTensor = s.hasTensor || inner.hasTensor
		}
	}
	eachEntry(v, add)
	extras, _ := Tree.Extras(v)
	for _, m := range extras {
		add(m.Value)
	}
	b.sizes[id] = s
	return s
}

func (b *viewBuilder) view() *View {
	view := &View{members: map[ID][]Member{}}
	for _, c := range slices.Backward(b.listings) { // children before their parents
		if c.ifTensor && !slices.ContainsFunc(c.members[c.entries:], func(m Member) bool { return m.HasTensor }) {
			c.members = c.members[:c.entries]
		}
		if len(c.members) == 0 {
			continue
		}
		view.members[IDOf(c.value)] = c.members
		if c.from.parent != nil && b.levels[IDOf(c.value)] > 0 && !slices.ContainsFunc(c.members, func(m Member) bool { return !m.Alias }) {
			c.from.member().Alias = true
		}
	}
	return view
}
