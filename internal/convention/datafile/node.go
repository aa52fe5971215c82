package datafile

import (
	"iter"
	"math/big"

	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/tree/metadata"
	"github.com/tensorio/tensorio/internal/tree/walk"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// Node is a group or an array, with its attributes. Package codec documents it.
type Node struct {
	Path       string
	Attributes *nested.Dict
	Exact      map[string]any

	Children *nested.Dict
	Partial  bool

	Value     any
	Shape     []int
	BitFields bool
}

// dimensionsKey is xarray's attribute for the names of an array's axes.
const dimensionsKey = "_ARRAY_DIMENSIONS"

// The methods take a nil node as one that has nothing.

func (n *Node) child(name string) *Node {
	if n == nil {
		return nil
	}
	v, _ := n.Children.Get(name)
	child, _ := v.(*Node)
	return child
}

func (n *Node) children() iter.Seq2[string, *Node] {
	return func(yield func(string, *Node) bool) {
		for name, child := range n.Children.All() {
			if !yield(name.(string), child.(*Node)) {
				return
			}
		}
	}
}

// each visits n and all below it once, in the order of their first paths.
func (n *Node) each(visit func(*Node)) {
	seen := map[*Node]bool{}
	var enter func(*Node)
	enter = func(n *Node) {
		if seen[n] {
			return
		}
		seen[n] = true
		visit(n)
		for _, child := range n.children() {
			enter(child)
		}
	}
	enter(n)
}

func (n *Node) attribute(name string) any {
	if n == nil {
		return nil
	}
	v, _ := n.Attributes.Get(name)
	return v
}

// hasReference reports whether an attribute is one of HDF5's references, which cannot be saved.
func (n *Node) hasReference() bool {
	for _, v := range n.Attributes.All() {
		if _, ok := v.(*nested.Object); ok {
			return true
		}
	}
	return false
}

// text returns an attribute that is a string, or "".
func (n *Node) text(name string) string {
	text, _ := n.attribute(name).(string)
	return text
}

// exactText is text with all that follows a NUL.
func (n *Node) exactText(name string) string {
	if n != nil && n.Exact[name] != nil {
		text, _ := n.Exact[name].(string)
		return text
	}
	return n.text(name)
}

// tensor returns the value if it is a tensor that can be read, or nil.
func (n *Node) tensor() *tensor.Tensor {
	if n != nil {
		if t, ok := n.Value.(*tensor.Tensor); ok && t.Err() == nil {
			return t
		}
	}
	return nil
}

// untrack keeps a Load from reading n's tensor.
func (n *Node) untrack() {
	if t := n.tensor(); t != nil {
		(*array.Array)(t).Untrack()
	}
}

// read returns the value, and reads it if it is still in the file.
func (n *Node) read() (any, error) {
	if n == nil {
		return nil, nil
	}
	return walk.Read(n.Value)
}

// as returns an array with the given value, and n's attributes but for those that it no longer has.
func (n *Node) as(value any, spent ...string) *Node {
	attributes := metadata.Copy(n.Attributes)
	for _, name := range spent {
		attributes.Delete(name)
	}
	return &Node{Path: n.Path, Attributes: attributes, Value: value}
}

// numbers returns the values of an attribute that is a number or an array of them, or else none.
func numbers(v any) []float64 {
	switch v := v.(type) {
	case float64:
		return []float64{v}
	case int64:
		return []float64{float64(v)}
	case *big.Int:
		x, _ := v.Float64()
		return []float64{x}
	case *tensor.Tensor:
		values, _ := tensor.Values[float64](v) // an attribute is in memory, so only its dtype can fail
		return values
	}
	items, _ := nested.Items(v)
	var values []float64
	for _, item := range items {
		if _, isList := nested.Items(item); !isList {
			values = append(values, numbers(item)...)
		}
	}
	return values
}

// lengths is numbers for a shape.
func lengths(v any) []int {
	var shape []int
	for _, x := range numbers(v) {
		if n := int(x); float64(n) == x {
			shape = append(shape, n)
		} else {
			shape = append(shape, -1)
		}
	}
	return shape
}
