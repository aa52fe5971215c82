package nested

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
	Persistent                     // whatever the persistent id Args[0] stands for
)

// Object is a value of a class that this library does not know. It records
// what the file asked Python to do, none of which is done.
//
// Its children are its attributes, which are the entries of a State that is a
// dict, then its DictItems and its ListItems. Those of a torch.nn.Module are
// what its state_dict would list.
type Object struct {
	Class        Global
	Callee       *Object // replaces Class when the callable is itself the result of a call
	Construction Construction
	Args         Tuple
	Keywords     *Dict
	State        any
	DictItems    *Dict // set with obj[key] = value
	ListItems    []any // added with obj.append
}

// String returns [Repr] of o.
func (o *Object) String() string { return Repr(o) }

// attributes returns the dicts of a state, which is one dict or, for a class with slots, two.
func (o *Object) attributes() (own, slots *Dict) {
	if pair, ok := o.State.(Tuple); ok && len(pair) == 2 {
		own, _ = pair[0].(*Dict)
		slots, _ = pair[1].(*Dict)
		if slots == nil || own == nil && pair[0] != nil {
			return nil, nil
		}
		return own, slots
	}
	own, _ = o.State.(*Dict)
	return own, nil
}

// IsModule reports whether o is a pickled torch.nn.Module.
func (o *Object) IsModule() bool {
	state, _ := o.State.(*Dict)
	return state.dict("_parameters") != nil && state.dict("_modules") != nil
}

func (d *Dict) dict(key string) *Dict {
	v, _ := d.Get(key)
	inner, _ := v.(*Dict)
	return inner
}

func (o *Object) children(yield func(string, any) bool) {
	if o.IsModule() {
		o.stateDict(yield)
		return
	}
	own, slots := o.attributes()
	if own.children(yield) && slots.children(yield) && o.DictItems.children(yield) {
		indexed(o.ListItems, yield)
	}
}

func (o *Object) stateDict(yield func(string, any) bool) {
	state, _ := o.State.(*Dict)
	v, _ := state.Get("_non_persistent_buffers_set")
	nonPersistent, _ := v.(*Set)
	for _, part := range []string{"_parameters", "_buffers", "_modules"} {
		for key, child := range state.dict(part).All() {
			if child == nil || part == "_buffers" && nonPersistent != nil && nonPersistent.Has(key) {
				continue
			}
			if !yield(segment(key), child) {
				return
			}
		}
	}
}
