package unpickle

import (
	"errors"
	"fmt"
	"maps"

	"github.com/nlpodyssey/gopickle/types"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/options"
	"github.com/tensorio/tensorio/nested"
)

// plugins are the caller's own classes, which implement gopickle's interfaces.
type plugins map[nested.Global]any

// Plug returns an option that has class stand for g.
func Plug(g nested.Global, class any) func(*options.Options) {
	return options.Set(func(p *plugins) {
		extended := plugins{}
		maps.Copy(extended, *p)
		extended[g], extended[renamed(g)] = class, class
		*p = extended
	})
}

// plugged is what a plugin returned. The box keeps it apart from our own values.
type plugged struct{ value any }

func (p *plugged) Finalize() (any, error) { return p.value, nil }

func (p *plugged) String() string { return fmt.Sprintf("a %T", p.value) }

// guarded runs a plugin's code, and turns a panic into an error, since a damaged file can pass it anything.
func guarded(who any, run func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fault.Damaged("the class %T panicked on what the file gave it: %v", who, cause)
		}
	}()
	if err = run(); err != nil && !errors.As(err, new(*fault.Error)) {
		err = fmt.Errorf("%T: %w", who, err)
	}
	return err
}

func (l *Loader) callPlugin(class any, call nested.Object) (any, error) {
	result := new(plugged)
	l.unfinalized = true
	return result, guarded(class, func() error {
		given := append([]any(nil), call.Args...)
		if call.Keywords != nil {
			given = append(given, call.Keywords)
		}
		args, err := l.forPlugin(given...)
		if err != nil {
			return err
		}
		callable, calls := class.(types.Callable)
		newable, allocates := class.(types.PyNewable)
		switch {
		case allocates && (!calls || call.Construction == nested.Allocated):
			result.value, err = newable.PyNew(args...)
		case calls:
			result.value, err = callable.Call(args...)
		default:
			err = fault.Type("the file calls %s, but %T is neither a types.Callable nor a types.PyNewable", call.Class, class)
		}
		return err
	})
}

func (l *Loader) buildPlugged(p *plugged, state any) error {
	return guarded(p.value, func() error {
		converted, err := l.forPlugin(state)
		if err != nil {
			return err
		}
		if target, ok := p.value.(types.PyStateSettable); ok {
			return target.PySetState(converted[0])
		}
		attributes, slots := converted[0], any(nil)
		if pair, ok := attributes.(*types.Tuple); ok && pair.Len() == 2 {
			attributes, slots = pair.Get(0), pair.Get(1)
		}
		if err := setAttributes(p.value, attributes, func(target types.PyDictSettable, e types.DictEntry) error {
			return target.PyDictSet(e.Key, e.Value)
		}); err != nil {
			return err
		}
		return setAttributes(p.value, slots, func(target types.PyAttrSettable, e types.DictEntry) error {
			return target.PySetAttr(fmt.Sprint(e.Key), e.Value)
		})
	})
}

func setAttributes[T any](instance, attributes any, set func(T, types.DictEntry) error) error {
	if attributes == nil {
		return nil
	}
	entries, isDict := attributes.(*types.Dict)
	target, settable := instance.(T)
	if !isDict || !settable {
		return fault.Type("the file gives a state to a %T, which needs to be a types.PyStateSettable to take it", instance)
	}
	for _, e := range *entries {
		if err := set(target, e); err != nil {
			return err
		}
	}
	return nil
}

// fillPlugged gives values, one by one or in pairs, to a target that is none of our containers.
// It must be a plugin's value that implements T.
func fillPlugged[T any](m *machine, target any, values []slot, verb string, each int, fill func(T, []any)) {
	p, ok := target.(*plugged)
	if !ok {
		m.in.fail(fault.Damaged("%s cannot be %s", brief(target), verb))
	}
	if m.in.err != nil {
		return
	}
	m.in.fail(guarded(p.value, func() error {
		container, ok := p.value.(T)
		if !ok {
			return fault.Type("%s cannot be %s", p, verb)
		}
		items, err := m.loader.forPlugin(m.extended(nil, values)...)
		for i := 0; i < len(items) && err == nil; i += each {
			fill(container, items[i:])
		}
		return err
	}))
}
