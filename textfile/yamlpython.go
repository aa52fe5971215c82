package textfile

import (
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/nested"
)

// yaml.dump writes an object as the calls that a pickle would make. This file
// hands those to the pickle machine, so that they give the same values.

const pythonPrefix = "!!python/"

// plainTags are Python's other names for YAML's own tags.
var plainTags = map[string]string{
	"none": nullTag, "bool": boolTag, "str": stringTag, "unicode": stringTag, "bytes": binaryTag,
	"int": intTag, "long": intTag, "float": floatTag, "list": "!!seq", "dict": "!!map",
}

// pythonTag splits a tag such as !!python/object:argparse.Namespace.
func pythonTag(tag string) (kind, name string, ok bool) {
	rest, ok := strings.CutPrefix(tag, pythonPrefix)
	if !ok {
		return "", "", false
	}
	return strings.Cut(rest, ":")
}

func (b *builder) python(n *yaml.Node, kind, name string) any {
	isScalar := n.Kind == yaml.ScalarNode
	switch {
	case name == "":
		b.fail(n, fault.Damaged("the tag %s names nothing", fault.Quote(n.Tag)))
	case kind == "name" && isScalar && n.Value == "":
		return b.global(n, name)
	case kind == "module" && isScalar && n.Value == "":
		return b.construct(n, b.global(n, "importlib.import_module"), false, nested.Tuple{name}, nil)
	case kind == "object" && n.Kind == yaml.MappingNode:
		return b.instance(n, b.global(n, name))
	case (kind == "object/new" || kind == "object/apply") && !isScalar:
		return b.reduced(n, b.global(n, name), kind == "object/new")
	}
	b.fail(n, fault.Damaged("the tag %s does not fit its value", fault.Quote(n.Tag)))
	return nil
}

// global returns the class or function of a dotted name. As in PyYAML, all but the last segment is the module.
func (b *builder) global(n *yaml.Node, name string) *nested.Object {
	g := nested.Global{Module: "builtins", Name: name}
	if dot := strings.LastIndexByte(name, '.'); dot >= 0 {
		g = nested.Global{Module: name[:dot], Name: name[dot+1:]}
	}
	named, err := b.loader.Global(g)
	b.fail(n, err)
	return named
}

func (b *builder) construct(n *yaml.Node, class *nested.Object, allocate bool, args nested.Tuple, keywords *nested.Dict) (v any) {
	var err error
	switch {
	case b.err != nil:
	case allocate:
		v, err = b.loader.Allocate(class, args, keywords)
	case keywords.Len() > 0:
		err = fault.Unsupported("%s is called with kwds, which yaml.dump never writes", fault.Quote(class.Class.String()))
	default:
		v, err = b.loader.Call(class, args)
	}
	b.fail(n, err)
	return v
}

// setState gives v its state, and returns v or what replaces it.
func (b *builder) setState(n *yaml.Node, v, state any) any {
	if b.err != nil || state == nil {
		return v
	}
	v, err := b.loader.Build(v, state)
	b.fail(n, err)
	return v
}

// instance reads an object whose mapping is its state. The state may refer to the object.
func (b *builder) instance(n *yaml.Node, class *nested.Object) any {
	v := b.setAnchor(n, b.construct(n, class, true, nested.Tuple{}, nil))
	if state := b.fill(new(nested.Dict), n); state.Len() > 0 {
		return b.setState(n, v, state)
	}
	return v
}

// reduced reads a sequence of arguments, or a mapping with all that an object's __reduce__ returns.
func (b *builder) reduced(n *yaml.Node, class *nested.Object, allocate bool) any {
	var args, items []any
	var keywords, entries *nested.Dict
	var state any
	if n.Kind == yaml.SequenceNode {
		for _, arg := range n.Content {
			args = append(args, b.value(arg))
		}
		return b.construct(n, class, allocate, args, nil)
	}
	for key, value := range b.fill(new(nested.Dict), n).All() {
		ok := key == "state"
		switch key {
		case "args":
			args, ok = nested.Items(value)
		case "listitems":
			items, ok = nested.Items(value)
		case "kwds":
			keywords, ok = value.(*nested.Dict)
		case "dictitems":
			entries, ok = value.(*nested.Dict)
		case "state":
			state = value
		}
		if !ok {
			b.fail(n, fault.Damaged("%.100s does not fit the tag %s, which takes the lists args and listitems, "+
				"the mappings kwds and dictitems, and a state", nested.Repr(key), fault.Quote(n.Tag)))
		}
	}
	v := b.construct(n, class, allocate, args, keywords)
	if b.err == nil {
		b.fail(n, b.loader.Fill(v, items, entries))
	}
	return b.setState(n, v, state)
}

// yamlComplex parses Python's spelling, such as 1.0+2.0j.
func yamlComplex(text string) (complex128, bool) {
	text = strings.Trim(text, "() ")
	if rest, ok := strings.CutSuffix(strings.ToLower(text), "j"); ok {
		text = rest + "i"
	}
	c, err := strconv.ParseComplex(text, 128)
	return c, err == nil
}
