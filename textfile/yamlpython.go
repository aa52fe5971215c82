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

func (b *builder) python(n *yaml.Node, kind, name string) (any, error) {
	isScalar := n.Kind == yaml.ScalarNode
	switch {
	case name == "":
		return nil, atNode(n, fault.Damaged("the tag %s names nothing", fault.Quote(n.Tag)))
	case kind == "name" && isScalar && n.Value == "":
		named, err := b.loader.Global(globalOf(name))
		return b.setAnchor(n, named), atNode(n, err)
	case kind == "module" && isScalar && n.Value == "":
		v, err := b.construct(nested.Global{Module: "importlib", Name: "import_module"}, false, nested.Tuple{name}, nil)
		return b.setAnchor(n, v), atNode(n, err)
	case kind == "object" && n.Kind == yaml.MappingNode:
		return b.instance(n, globalOf(name))
	case (kind == "object/new" || kind == "object/apply") && !isScalar:
		return b.reduced(n, globalOf(name), kind == "object/new")
	}
	return nil, atNode(n, fault.Damaged("the tag %s does not fit its value", fault.Quote(n.Tag)))
}

// globalOf takes the last segment for the name, as PyYAML does.
func globalOf(name string) nested.Global {
	dot := strings.LastIndexByte(name, '.')
	if dot < 0 {
		return nested.Global{Module: "builtins", Name: name}
	}
	return nested.Global{Module: name[:dot], Name: name[dot+1:]}
}

func (b *builder) construct(g nested.Global, allocate bool, args nested.Tuple, keywords *nested.Dict) (any, error) {
	class, err := b.loader.Global(g)
	switch {
	case err != nil:
		return nil, err
	case allocate:
		return b.loader.Allocate(class, args, keywords)
	case keywords.Len() > 0:
		return nil, fault.Unsupported("%s is called with kwds, which yaml.dump never writes", fault.Quote(g.String()))
	}
	return b.loader.Call(class, args)
}

// instance reads an object whose mapping is its state, which may refer to it.
func (b *builder) instance(n *yaml.Node, g nested.Global) (any, error) {
	v, err := b.construct(g, true, nested.Tuple{}, nil)
	if err != nil {
		return nil, atNode(n, err)
	}
	b.setAnchor(n, v)
	state := new(nested.Dict)
	if err := b.fill(state, n); err != nil || state.Len() == 0 {
		return v, err
	}
	v, err = b.loader.Build(v, state)
	return b.setAnchor(n, v), atNode(n, err)
}

// reduction is the result of an object's __reduce__, less what is called.
type reduction struct {
	args, items       []any
	keywords, entries *nested.Dict
	state             any
}

// reduced reads a sequence of arguments, or a mapping with all the parts of a reduction.
func (b *builder) reduced(n *yaml.Node, g nested.Global, allocate bool) (any, error) {
	if _, err := b.loader.Global(g); err != nil { // before its arguments, as in a pickle
		return nil, atNode(n, err)
	}
	r, err := b.reduction(n)
	if err != nil {
		return nil, err
	}
	v, err := b.construct(g, allocate, r.args, r.keywords)
	if err == nil {
		err = b.loader.Fill(v, r.items, r.entries)
	}
	if err == nil && r.state != nil {
		v, err = b.loader.Build(v, r.state)
	}
	return b.setAnchor(n, v), atNode(n, err)
}

func (b *builder) reduction(n *yaml.Node) (r reduction, err error) {
	if n.Kind == yaml.SequenceNode {
		r.args = make([]any, len(n.Content))
		for i := 0; i < len(r.args) && err == nil; i++ {
			r.args[i], err = b.value(n.Content[i])
		}
		return r, err
	}
	parts := new(nested.Dict)
	if err := b.fill(parts, n); err != nil {
		return r, err
	}
	for key, value := range parts.All() {
		ok := false
		switch key {
		case "args":
			r.args, ok = nested.Items(value)
		case "listitems":
			r.items, ok = nested.Items(value)
		case "kwds":
			r.keywords, ok = value.(*nested.Dict)
		case "dictitems":
			r.entries, ok = value.(*nested.Dict)
		case "state":
			r.state = value
			ok = true
		}
		if !ok {
			return r, atNode(n, fault.Damaged("%.100s does not fit the tag %s, which takes the lists args and listitems, "+
				"the mappings kwds and dictitems, and a state", nested.Repr(key), fault.Quote(n.Tag)))
		}
	}
	return r, nil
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
