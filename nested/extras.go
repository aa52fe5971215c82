package nested

import (
	"cmp"
	"iter"
	"slices"
	"strconv"

	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/tree/walk"
	"github.com/tensorio/tensorio/tensor"
)

// The keys of an object's parts other than attributes. No Python name starts with "@", so they cannot clash.
const (
	mark        = "@"
	argsKey     = mark + "args."
	keywordsKey = mark + "keywords"
	stateKey    = mark + "state"
	calleeKey   = mark + "callee"
	keysKey     = mark + "keys"
)

// Extras yields what v holds besides its [Children], such as a tensor's attributes, each
// with its key as written in a path. It includes the extras that [WalkAll] skips.
func Extras(v any) iter.Seq2[string, any] {
	return func(yield func(string, any) bool) {
		for _, m := range reachableExtras(v) {
			if !yield(m.Key, m.Value) {
				return
			}
		}
	}
}

// extras implements walk.Tree.Extras.
func extras(v any) (members []walk.Member, ifTensor bool) {
	if walk.IsNilPointer(v) {
		return nil, false
	}
	switch v := v.(type) {
	case *Object:
		members, ifTensor = v.extras()
	case *Dict:
		members, ifTensor = v.extras()
	case *tensor.Tensor:
		// The array is not resolved, because that would open its shard.
		if origin, ok := (*array.Array)(v).Origin().(interface{ State() any }); ok {
			members, ifTensor = stateMembers(origin.State(), walk.Attribute), true
		}
	}
	if len(members) > 0 {
		slices.SortStableFunc(members, func(a, b walk.Member) int { return cmp.Compare(a.Kind, b.Kind) })
		markTaken(v, members)
	}
	return members, ifTensor
}

func isFrame(v any) bool {
	switch v := v.(type) {
	case *Dict:
		return v != nil && v.Origin != nil && v.Origin.Class == walk.Frame
	case *Object:
		return v != nil && v.Extras != nil && v.Class.Name == "DataFrame"
	}
	return false
}

// markTaken puts "@" before the key of each extra that clashes with an entry or an earlier extra.
func markTaken(container any, members []walk.Member) {
	taken := make(map[string]bool, len(members))
	if children, ok := walk.Tree.ChildrenUnread(container); ok {
		for key := range children {
			taken[key] = true
		}
	}
	for i := range members {
		m := &members[i]
		if taken[m.Key] {
			m.Key = mark + m.Key
		}
		taken[m.Key] = true
	}
}

func membersOf(d *Dict, kind walk.Kind) (members []walk.Member) {
	for key, value := range d.All() {
		members = append(members, walk.Member{Key: segment(key), Value: value, Kind: kind})
	}
	return members
}

// stateMembers returns the attributes in a state. A state that is not attributes becomes one member.
func stateMembers(state any, kind walk.Kind) []walk.Member {
	if isOpaque(state) {
		return []walk.Member{{Key: stateKey, Value: state, Kind: kind}}
	}
	own, slots := attributes(state)
	return append(membersOf(own, kind), membersOf(slots, kind)...)
}

func isOpaque(state any) bool {
	own, slots := attributes(state)
	return state != nil && own == nil && slots == nil
}

func (d *Dict) extras() (members []walk.Member, ifTensor bool) {
	ifTensor = true
	if o := d.Origin; o != nil {
		members = membersOf(o.Extras, walk.Content)
		attributes, _ := o.State.(*Dict)
		members = append(members, membersOf(attributes, walk.Attribute)...)
		ifTensor = o.Construction != Named
	}
	return append(members, d.keyMembers()...), ifTensor
}

// keyMembers returns, as extras, the dict's keys that are or may hold tensors. An optimizer's state has such keys.
func (d *Dict) keyMembers() (members []walk.Member) {
	if d == nil || d.index == nil || !d.index.hasOtherKeys {
		return nil
	}
	mayHoldTensor := func(v any) bool {
		_, isTensor := v.(*tensor.Tensor)
		_, isContainer := Children(v)
		return isTensor || isContainer
	}
	for i, e := range d.entries {
		if tuple, ok := e.Key.(Tuple); mayHoldTensor(e.Key) && (!ok || slices.ContainsFunc(tuple, mayHoldTensor)) {
			members = append(members, walk.Member{Key: keysKey + "." + strconv.Itoa(i), Value: e.Key, Kind: walk.Attribute})
		}
	}
	return members
}

func (o *Object) extras() (members []walk.Member, ifTensor bool) {
	switch {
	case o.Extras != nil:
		return membersOf(o.Extras, walk.Content), false
	case o.Construction == Named, o.Class.Module == "MATLAB": // the arguments are a format's internal data
		return nil, false
	case o.IsModule():
		for m := range o.moduleMembers(true) {
			if m.Kind != walk.Entry {
				members = append(members, m)
			}
		}
		return append(members, o.parts(walk.Attribute)...), false
	case o.hasEntries():
		return append(o.parts(walk.Part), o.DictItems.keyMembers()...), false
	}
	return o.parts(walk.Content), true
}

func (o *Object) hasEntries() bool {
	own, slots := attributes(o.State)
	return own.Len()+slots.Len()+o.DictItems.Len()+len(o.ListItems) > 0
}

func (o *Object) isOnlyArguments() bool {
	return !o.hasEntries() && !isOpaque(o.State) && o.Keywords.Len() == 0 && !o.IsModule()
}

// parts returns o's arguments, keywords, callee, and state if that is not attributes.
func (o *Object) parts(kind walk.Kind) (members []walk.Member) {
	add := func(key string, v any) { members = append(members, walk.Member{Key: key, Value: v, Kind: kind}) }
	prefix, args, _ := o.arguments()
	for i, arg := range args {
		if i > 0 || !o.isTraced() && !o.isCompiled() {
			add(prefix+strconv.Itoa(i), arg)
		}
	}
	if o.Keywords.Len() > 0 {
		add(keywordsKey, o.Keywords)
	}
	if isOpaque(o.State) {
		add(stateKey, o.State)
	}
	if o.Callee != nil {
		members = append(members, walk.Member{Key: calleeKey, Value: o.Callee, Kind: walk.Attribute})
	}
	return members
}

// arguments returns o's arguments, and the prefix of their keys. Some named tuples keep
// their items in one tuple among Args. Then inside is its index; otherwise it is -1.
func (o *Object) arguments() (prefix string, args Tuple, inside int) {
	if !o.isOnlyArguments() {
		return argsKey, o.Args, -1
	}
	inside = -1
	switch {
	case o.Class.Module == "torch.return_types" && len(o.Args) == 2: // (items, {})
		inside = 0
	case o.Class == Global{"copyreg", "_reconstructor"} && len(o.Args) == 3: // (class, tuple, items)
		inside = 2
	}
	if inside >= 0 {
		if items, ok := o.Args[inside].(Tuple); ok {
			return "", items, inside
		}
	}
	return "", o.Args, -1
}
