package onnx

import (
	"errors"
	"strconv"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/tensor"
)

// graph reads a GraphProto.
func (d *decoder) graph(message field) {
	d.depth++
	d.check(d.budget.CheckDepth(d.depth))
	for f := range d.fields(message) {
		var l leaf
		switch f.number {
		case graphNode:
			d.node(f)
			continue
		case graphInitializer:
			l.key, l.value = d.tensor(f)
		case graphSparseInitializer:
			l.key, l.value = d.sparse(f)
		default:
			continue
		}
		d.err = codec.AtKey(d.err, l.key)
		d.add(l)
	}
	d.depth--
}

// node reads a NodeProto. What it holds is named after its first output, since a node need not have a name.
func (d *decoder) node(message field) {
	first := len(d.leaves)
	var output, opType, domain string
	var plain []attribute
	for f := range d.fields(message) {
		switch {
		case f.number == nodeOutput && output == "":
			output = d.text(f)
		case f.number == nodeOpType:
			opType = d.text(f)
		case f.number == nodeDomain:
			domain = d.text(f)
		case f.number == nodeAttribute:
			if a := d.attribute(f); a.field != 0 {
				plain = append(plain, a)
				d.check(d.budget.CheckMembers(int64(len(plain))))
			}
		}
	}
	isConstant := opType == "Constant"
	for _, a := range plain {
		// Classical models, such as linear ones and trees, keep their weights in lists.
		if d.err == nil && (isConstant || domain == "ai.onnx.ml" && a.isList) {
			d.addPlain(a)
		}
	}
	if located, ok := errors.AsType[*codec.Error](d.err); !ok || located.Key == "" { // an inner value's name is more exact
		d.err = codec.AtKey(d.err, output)
	}
	if isConstant && len(d.leaves) == first+1 {
		d.leaves[first].key = "" // the value is the output
	}
	d.prefix(first, output)
}

// attribute is an AttributeProto.
type attribute struct {
	plainAttribute // zero unless it holds numbers or strings
	name           string
	message        field
}

// attribute adds the tensors and subgraphs of an attribute. Numbers and strings
// are left unread, since only the rest of the node says whether they are data.
func (d *decoder) attribute(message field) attribute {
	first := len(d.leaves)
	a := attribute{message: message}
	isReference := false
	index := 0
	for f := range d.fields(message) {
		switch f.number {
		case attributeName:
			a.name = d.text(f)
		case attributeType:
			a.plainAttribute = plainAttributes[d.integer(f)]
		case attributeRefAttrName:
			isReference = f.size() > 0
		case attributeTensor, attributeSparseTensor, attributeGraph:
			d.addHeld(f)
		case attributeTensors, attributeSparseTensors, attributeGraphs:
			before := len(d.leaves)
			d.addHeld(f)
			d.prefix(before, strconv.Itoa(index))
			index++
		}
	}
	if isReference { // the caller of a function gives the value
		a.plainAttribute = plainAttribute{}
	}
	d.prefix(first, a.name)
	return a
}

// addHeld adds what one field of an attribute holds: a tensor or a graph.
func (d *decoder) addHeld(f field) {
	l := leaf{extra: true}
	switch f.number {
	case attributeGraph, attributeGraphs:
		d.graph(f)
		return
	case attributeTensor, attributeTensors:
		_, l.value = d.tensor(f)
	default:
		_, l.value = d.sparse(f)
	}
	d.add(l)
}

// addPlain adds the numbers or strings of an attribute, as a vector or a scalar.
func (d *decoder) addPlain(a attribute) {
	l := list{message: a.message, field: a.field, element: elements[a.dataType]}
	var value any
	switch count := d.count(l); {
	case a.isList:
		shape, _ := d.shapeOf([]int64{count})
		value = d.readList(l, shape, count)
	case count > 0:
		value = d.readList(l, nil, 1)
	case l.element.dtype == "": // a proto3 writer leaves out an empty string, and a zero
		value = ""
	default:
		value = d.made(tensor.FromBytes(l.element.dtype, make([]byte, l.element.dtype.Size())))
	}
	d.add(leaf{key: a.name, value: value, extra: true})
}
