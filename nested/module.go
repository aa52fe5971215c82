package nested

import (
	"iter"
	"slices"
	"strings"

	"github.com/tensorio/tensorio/internal/tree/walk"
)

// moduleTables are the attributes that hold what a module's state_dict lists.
var moduleTables = []string{"_parameters", "_buffers", "_modules"}

const (
	unsavedBuffers = "_non_persistent_buffers_set"
	extraState     = "_extra_state"
	compiledKey    = "_orig_mod"
	wrappedKey     = "_checkpoint_wrapped_module"

	// maxWrappers limits the checkpoint wrappers around one module, because a file can make a module wrap itself.
	maxWrappers = 4
)

// IsModule reports whether o is a pickled torch.nn.Module.
func (o *Object) IsModule() bool { return o.moduleState() != nil || o.isCompiled() }

// moduleState returns a module's attributes, or nil if o is not a module.
func (o *Object) moduleState() *Dict {
	state, _ := o.State.(*Dict)
	if o.isTraced() {
		state, _ = o.Args[0].(*Dict)
	}
	if state.dict("_parameters") == nil || state.dict("_modules") == nil {
		return nil
	}
	return state
}

// isTraced reports whether o is from torch.fx, which passes a module's attributes to a function.
func (o *Object) isTraced() bool {
	return o.Class == Global{"torch.fx.graph_module", "reduce_graph_module"} && len(o.Args) > 0 && o.State == nil
}

// isCompiled reports whether o is from torch.compile, with the original as its first argument.
func (o *Object) isCompiled() bool {
	return o.Class == Global{"torch._dynamo.eval_frame", "OptimizedModule"} && len(o.Args) > 0 && o.State == nil
}

// wrapped returns the module inside an activation checkpointing wrapper, or nil.
// PyTorch's state_dict lists that module's keys as if they were the wrapper's.
func (o *Object) wrapped() *Object {
	if !strings.HasSuffix(o.Class.Module, ".checkpoint_wrapper") {
		return nil
	}
	v, _ := o.moduleState().dict("_modules").Get(wrappedKey)
	if inner, _ := v.(*Object); inner != nil && inner.IsModule() {
		return inner
	}
	return nil
}

func (d *Dict) dict(key string) *Dict {
	v, _ := d.Get(key)
	inner, _ := v.(*Dict)
	return inner
}

// moduleMembers yields what state_dict lists and, if others is set, the other attributes.
func (o *Object) moduleMembers(others bool) iter.Seq[walk.Member] {
	return func(yield func(walk.Member) bool) {
		layers := []*Object{o}
		for inner := o.wrapped(); inner != nil && len(layers) <= maxWrappers; inner = inner.wrapped() {
			layers = append(layers, inner)
		}
		for i, layer := range slices.Backward(layers) {
			if !layer.stateDict(i < len(layers)-1, yield) || others && !layer.otherAttributes(yield) {
				return
			}
		}
		if others && len(layers) > 1 { // an alias, so that Python's attribute path works too
			yield(walk.Member{Key: wrappedKey, Value: o, Kind: walk.Attribute, Alias: true})
		}
	}
}

// stateDict yields the parameters, buffers and submodules. For a wrapper it leaves out the wrapped module.
func (o *Object) stateDict(isWrapper bool, yield func(walk.Member) bool) bool {
	if o.isCompiled() {
		return yield(walk.Member{Key: compiledKey, Value: o.Args[0], Kind: walk.Content})
	}
	state := o.moduleState()
	v, _ := state.Get(unsavedBuffers)
	unsaved, _ := v.(*Set)
	for _, table := range moduleTables {
		for key, child := range state.dict(table).All() {
			m := walk.Member{Key: segment(key), Value: child}
			switch {
			case child == nil, isWrapper && m.Key == wrappedKey:
				continue
			case table == "_buffers" && unsaved != nil && unsaved.Has(key):
				m.Kind = walk.Attribute
			case o.isTraced():
				m.Kind = walk.Content
			}
			if !yield(m) {
				return false
			}
		}
	}
	return true
}

func (o *Object) otherAttributes(yield func(walk.Member) bool) bool {
	for key, value := range o.moduleState().All() {
		m := walk.Member{Key: segment(key), Value: value, Kind: walk.Attribute}
		if m.Key == extraState {
			m.Kind = walk.Part
		}
		if !isBookkeeping(m.Key, value) && !yield(m) {
			return false
		}
	}
	return true
}

// isBookkeeping reports whether an attribute is one of PyTorch's internal tables, or an empty table of hooks.
func isBookkeeping(name string, value any) bool {
	if slices.Contains(moduleTables, name) || name == unsavedBuffers {
		return true
	}
	hooks, isDict := value.(*Dict)
	return strings.HasPrefix(name, "_") && strings.Contains(name, "_hook") && (value == nil || isDict && hooks.Len() == 0)
}
