package onnx

import (
	"errors"
	"strconv"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tensorio/tensorio/codec"
)

// graph reads a GraphProto.
func (d *decoder) graph(message field) error {
	d.depth++
	defer func() { d.depth-- }()
	if err := d.budget.CheckDepth(d.depth); err != nil {
		return err
	}
	return d.fields(message, func(f field) (err error) {
		var l leaf
		switch f.number {
		case graphNode:
			return d.node(f)
		case graphInitializer:
			l.key, l.value, err = d.tensor(f)
		case graphSparseInitializer:
			l.key, l.value, err = d.sparse(f)
		default:
			return nil
		}
		if err != nil {
			return codec.AtKey(err, l.key)
		}
		return d.add(l)
	})
}

// node reads a NodeProto. What it holds is named after its first output, since a node need not have a name.
func (d *decoder) node(message field) error {
	first := len(d.leaves)
	var output, opType, domain string
	var plain []attribute
	err := d.fields(message, func(f field) (err error) {
		switch {
		case f.number == nodeOutput && output == "":
			output, err = d.text(f)
		case f.number == nodeOpType:
			opType, err = d.text(f)
		case f.number == nodeDomain:
			domain, err = d.text(f)
		case f.number == nodeAttribute:
			var a attribute
			a, err = d.attribute(f)
			if err == nil && a.field != 0 {
				plain = append(plain, a)
				err = d.budget.CheckMembers(int64(len(plain)))
			}
		}
		return err
	})
	if err != nil {
		return atOutput(err, output)
	}
	isConstant := opType == "Constant"
	for _, a := range plain {
		// Classical models, such as linear ones and trees, keep their weights in lists.
		if isConstant || domain == "ai.onnx.ml" && a.isList {
			if err := d.addPlain(a); err != nil {
				return atOutput(err, output)
			}
		}
	}
	if isConstant && len(d.leaves) == first+1 {
		d.leaves[first].key = "" // the value is the output
	}
	return d.prefix(first, output)
}

// atOutput names a node in an error, unless that names a value inside it.
func atOutput(err error, output string) error {
	if known, ok := errors.AsType[*codec.Error](err); ok && known.Key != "" {
		return err
	}
	return codec.AtKey(err, output)
}

// attribute is an AttributeProto.
type attribute struct {
	plainAttribute // zero unless it holds numbers or strings
	name           string
	message        field
}

// attribute adds the tensors and subgraphs of an attribute. Numbers and strings
// are left unread, since only the rest of the node says whether they are data.
func (d *decoder) attribute(message field) (attribute, error) {
	first := len(d.leaves)
	a := attribute{message: message}
	isReference := false
	index := 0
	err := d.fields(message, func(f field) (err error) {
		switch f.number {
		case attributeName:
			a.name, err = d.text(f)
		case attributeType:
			a.plainAttribute = plainAttributes[int64(f.value)]
			err = f.expect(protowire.VarintType)
		case attributeRefAttrName:
			isReference = f.size() > 0
		case attributeTensor, attributeSparseTensor, attributeGraph:
			err = d.addHeld(f)
		case attributeTensors, attributeSparseTensors, attributeGraphs:
			before := len(d.leaves)
			if err := d.addHeld(f); err != nil {
				return err
			}
			err = d.prefix(before, strconv.Itoa(index))
			index++
		}
		return err
	})
	if err != nil {
		return a, err
	}
	if isReference { // the caller of a function gives the value
		a.plainAttribute = plainAttribute{}
	}
	return a, d.prefix(first, a.name)
}

// addHeld adds what one field of an attribute holds: a tensor or a graph.
func (d *decoder) addHeld(f field) (err error) {
	l := leaf{extra: true}
	switch f.number {
	case attributeGraph, attributeGraphs:
		return d.graph(f)
	case attributeTensor, attributeTensors:
		_, l.value, err = d.tensor(f)
	default:
		_, l.value, err = d.sparse(f)
	}
	if err != nil {
		return err
	}
	return d.add(l)
}

// addPlain adds the numbers or strings of an attribute, as a vector or a scalar.
func (d *decoder) addPlain(a attribute) error {
	l := list{message: a.message, field: a.field, element: elements[a.dataType]}
	count, err := d.count(l)
	if err != nil {
		return err
	}
	var dims []int64
	if a.isList {
		dims = []int64{count}
	}
	shape, _, err := shapeOf(dims)
	if err != nil {
		return err
	}
	var value any
	if count == 0 && !a.isList {
		value, err = zeroOf(l.element) // a proto3 writer leaves a zero out
	} else {
		value, err = d.readList(l, shape)
	}
	if err != nil {
		return err
	}
	return d.add(leaf{key: a.name, value: value, extra: true})
}
