package pickler

import (
	"strings"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/python/pickle/opcode"
	"github.com/tensorio/tensorio/internal/python/pyrepr"
	"github.com/tensorio/tensorio/nested"
)

// Call returns module.name(*args).
func Call(module, name string, args ...any) *nested.Object {
	return &nested.Object{Class: nested.Global{Module: module, Name: name}, Args: args}
}

// Name returns the class or function module.name.
func Name(module, name string) *nested.Object {
	return &nested.Object{Class: nested.Global{Module: module, Name: name}, Construction: nested.Named}
}

// Unshared is a call that is written once, and so needs no place in the memo.
type Unshared struct{ *nested.Object }

// Ints returns a shape, or strides, as a tuple.
func Ints[T int | int64](numbers []T) nested.Tuple {
	tuple := make(nested.Tuple, len(numbers))
	for i, n := range numbers {
		tuple[i] = int64(n)
	}
	return tuple
}

// object writes o, which later values refer to by key unless that is nil.
func (p *Pickler) object(o *nested.Object, key any) {
	if o.Construction == nested.Named {
		p.callee(o)
		return
	}
	o = reconstructorCall(o)
	p.construct(o)
	if p.memoizeBuilt(key) {
		p.appends(o.ListItems)
		p.entries(o.DictItems)
		if o.State != nil {
			p.state(o.State)
			p.op(opcode.Build)
		}
	}
}

// reconstructorCall returns the copyreg._reconstructor call that o was loaded from, or else o.
// Adding items one by one would run the class's methods before it has its state.
func reconstructorCall(o *nested.Object) *nested.Object {
	if o.Construction != nested.Allocated || o.DictItems == nil || o.DictItems.Origin == nil || isPythonCall(o.DictItems.Origin) {
		return o
	}
	base := o.DictItems.Origin
	class := Name(o.Class.Module, o.Class.Name)
	call := Call("copyreg", "_reconstructor", class, base, o.DictItems)
	call.State = o.State
	switch base.Class.String() {
	case "builtins.dict":
		call.ListItems = o.ListItems
	case "builtins.list":
		call.Args[2] = nested.NewList(o.ListItems...)
		call.DictItems = o.DictItems
	default:
		return o
	}
	return call
}

func (p *Pickler) state(state any) {
	if t, ok := state.(nested.Tuple); ok {
		p.tuple(t, !isSmallTuple(t), noPath)
	} else {
		p.value(state)
	}
}

func (p *Pickler) construct(o *nested.Object) {
	keywords := o.Keywords.Len() > 0
	switch {
	case o.Construction == nested.Persistent && len(o.Args) == 1:
		if id, ok := o.Args[0].(nested.Tuple); ok && o.Class != (nested.Global{}) { // a writer made it, so nothing else refers to it
			p.tuple(id, false, noPath)
		} else {
			p.value(o.Args[0])
		}
		p.op(opcode.BinPersID)
	case o.Construction == nested.Called && !keywords:
		p.callee(o)
		p.tuple(o.Args, false, noPath)
		p.op(opcode.Reduce)
	case o.Construction != nested.Allocated:
		p.Fail(fault.Type("cannot pickle %s: its Construction does not allow its Args or Keywords", fault.Quote(o.Class.String())))
	case !keywords:
		p.callee(o)
		p.tuple(o.Args, false, noPath)
		p.op(opcode.NewObj)
	default:
		if p.protocol < 4 {
			p.global("copyreg", "__newobj_ex__")
		}
		p.callee(o)
		p.tuple(o.Args, false, noPath)
		p.value(o.Keywords)
		if p.protocol < 4 {
			p.op(opcode.Tuple3, opcode.Reduce)
		} else {
			p.op(opcode.NewObjEx)
		}
	}
}

func (p *Pickler) callee(o *nested.Object) {
	if o.Callee != nil {
		p.value(o.Callee)
	} else {
		p.global(o.Class.Module, o.Class.Name)
	}
}

func (p *Pickler) global(module, name string) {
	const longest = 1 << 10
	g := nested.Global{Module: module, Name: name}
	switch {
	case len(module)+len(name) > longest:
		p.Fail(fault.Type("the name of the class %s is too long", fault.Quote(g.String())))
	case p.writeRef(g):
		return
	case module == "MATLAB":
		p.Fail(fault.Type("Python cannot load a MATLAB object of class %s; save it as a MAT-file, or leave it out", fault.Quote(name)))
	case module == "" || name == "" || strings.ContainsAny(module+name, "\r\n") || !pyrepr.IsText(module) || !pyrepr.IsText(name):
		p.Fail(fault.Type("the class %s has no module and name that Python could import; save its children instead", fault.Quote(g.String())))
	case p.protocol >= 4:
		p.text(module)
		p.text(name)
		p.op(opcode.StackGlobal)
	case strings.Contains(name, "."): // a class inside a class
		dot := strings.LastIndexByte(name, '.')
		p.object(Call("builtins", "getattr", Name(module, name[:dot]), name[dot+1:]), nil)
	default:
		p.frame = append(p.frame, string(opcode.Global)+module+"\n"+name+"\n"...)
	}
	p.memoize(g)
}
