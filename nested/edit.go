package nested

import (
	"slices"
	"strconv"

	"github.com/tensorio/tensorio/internal/tree/walk"
)

// edit implements walk.Tree.Edit.
func edit(object any, changes map[string]walk.Change) any {
	if edited := editor(changes).object(object.(*Object), 0); edited != nil {
		return edited
	}
	return nil
}

func isEdited(v any) bool {
	o, _ := v.(*Object)
	return o != nil && o.edited
}

// editor holds changes by key, and applies them to copies of an object's parts.
type editor map[string]walk.Change

// value returns the new value of a member, and false if the member is dropped.
func (e editor) value(key string, old any) (any, bool) {
	for _, key := range [...]string{key, mark + key} {
		if c, ok := e[key]; ok && same(c.Old, old) {
			return c.New, !c.Dropped
		}
	}
	return old, true
}

func (e editor) dict(d *Dict) *Dict {
	if d == nil {
		return nil
	}
	edited := &Dict{Origin: d.Origin}
	for key, old := range d.All() {
		if v, kept := e.value(segment(key), old); kept {
			edited.Set(key, v)
		}
	}
	return edited
}

func (e editor) object(o *Object, wrappers int) *Object {
	if o.Extras != nil { // a reader derived them, and a change cannot be mapped back to the object's parts
		return nil
	}
	edited := new(*o)
	edited.edited = true
	edited.Args = e.arguments(o)
	edited.DictItems = e.dict(o.DictItems)
	keywords, _ := e.value(keywordsKey, o.Keywords)
	edited.Keywords, _ = keywords.(*Dict)
	switch own, slots := attributes(o.State); {
	case o.isCompiled():
		edited.Args[0], _ = e.value(compiledKey, o.Args[0])
	case o.isTraced() && o.IsModule():
		edited.Args[0] = e.moduleState(o, wrappers)
	case o.IsModule():
		edited.State = e.moduleState(o, wrappers)
	case slots != nil && own == nil:
		edited.State = Tuple{nil, e.dict(slots)}
	case slots != nil:
		edited.State = Tuple{e.dict(own), e.dict(slots)}
	case own != nil:
		edited.State = e.dict(own)
	default:
		edited.State, _ = e.value(stateKey, o.State)
	}
	edited.ListItems = nil
	for i, old := range o.ListItems {
		if v, kept := e.value(strconv.Itoa(i), old); kept { // a dropped item becomes None, so that later ones keep their indexes
			edited.ListItems = append(edited.ListItems, make([]any, i-len(edited.ListItems))...)
			edited.ListItems = append(edited.ListItems, v)
		}
	}
	return edited
}

// arguments returns o's edited arguments, with None for each dropped one. A string
// argument is dropped too if it equals a dropped attribute, of which it is likely a copy.
func (e editor) arguments(o *Object) Tuple {
	const maxCompared = 256
	prefix, args, inside := o.arguments()
	args = slices.Clone(args)
	for i, old := range args {
		args[i], _ = e.value(prefix+strconv.Itoa(i), old)
		if _, isText := old.(string); isText && prefix != "" && len(e) <= maxCompared {
			for _, c := range e {
				if c.Dropped && same(old, c.Old) {
					args[i] = nil
				}
			}
		}
	}
	if inside < 0 {
		return args
	}
	outer := slices.Clone(o.Args)
	outer[inside] = args
	return outer
}

func (e editor) moduleState(o *Object, wrappers int) *Dict {
	old := o.moduleState()
	state := e.dict(old)
	for _, name := range moduleTables {
		if table := old.dict(name); table != nil {
			state.Set(name, e.dict(table))
		}
	}
	if training, ok := old.Get("training"); ok { // PyTorch needs this attribute, even if the caller dropped it
		state.Set("training", training)
	}
	if inner := o.wrapped(); inner != nil && wrappers < maxWrappers {
		state.dict("_modules").Set(wrappedKey, e.object(inner, wrappers+1))
	}
	return state
}
