package datafile

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/tensorio/tensorio/internal/core/budget"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/python/classes/pandas"
	"github.com/tensorio/tensorio/internal/tree/metadata"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// AnnData names the kind of each node in these attributes.
const (
	encodingKey = "encoding-type"
	versionKey  = "encoding-version"
)

// orderedKey says whether the categories of a categorical have an order.
const orderedKey = "ordered"

func isDataFrame(n *Node) bool { return n.text(encodingKey) == "dataframe" }

// Zarr has no null array, so there None is stored as false.
func isNone(n *Node) bool { return n.tensor() != nil && n.text(encodingKey) == "null" }

func decodeNone(_ *file, n, _ *Node) (*Node, error) { return n.as(nil, encodingKey, versionKey), nil }

// withoutNull takes None's attributes from a value that has replaced it, and would otherwise load as None.
func withoutNull(v any, attributes *nested.Dict) *nested.Dict {
	n := &Node{Attributes: attributes, Value: v}
	if n.text(encodingKey) != "null" || v == nil || isFalse(n.tensor()) {
		return attributes
	}
	return n.as(v, encodingKey, versionKey).Attributes
}

func isFalse(t *tensor.Tensor) bool {
	if t == nil || t.DType() != tensor.Bool || len(t.Shape()) > 0 {
		return false
	}
	values, _ := tensor.Values[bool](t) // the save reports any error
	return !slices.Contains(values, true)
}

// sparseLayout also reads the attribute of AnnData before 0.7.
func sparseLayout(n *Node) tensor.Layout {
	if layout, ok := strings.CutSuffix(n.text(encodingKey), "_matrix"); ok {
		return tensor.Layout(layout)
	}
	return tensor.Layout(n.text("h5sparse_format"))
}

func isSparse(n *Node) bool {
	return n.Children != nil && (sparseLayout(n) == tensor.CSR || sparseLayout(n) == tensor.CSC)
}

func decodeSparse(_ *file, n, _ *Node) (*Node, error) {
	var parts [3]*tensor.Tensor
	for i, name := range []string{"data", "indices", "indptr"} {
		part := n.child(name)
		if part == nil {
			return nil, fault.Shape("it has no %s", name)
		}
		parts[i], _ = part.Value.(*tensor.Tensor)
	}
	shape := lengths(cmp.Or(n.attribute("shape"), n.attribute("h5sparse_shape")))
	t, err := tensor.NewSparse(tensor.Sparse{Layout: sparseLayout(n), Values: parts[0], Indices: parts[1], Pointers: parts[2]}, shape...)
	return asElement(n, t, "array", "shape", "h5sparse_format", "h5sparse_shape"), err
}

// asElement returns n as an array of another kind.
func asElement(n *Node, value any, kind string, spent ...string) *Node {
	meant := n.as(value, spent...)
	meant.Attributes.Set(encodingKey, kind)
	meant.Attributes.Set(versionKey, "0.2.0")
	return meant
}

func isCategorical(n *Node) bool {
	return n.Children != nil && n.text(encodingKey) == "categorical" || hasOldCategories(n)
}

// In AnnData 0.7 a categorical is its codes, whose attribute leads to the categories.
func hasOldCategories(n *Node) bool {
	reference, _ := n.attribute("categories").(*nested.Object)
	path := n.text("categories")
	if reference != nil && len(reference.Args) == 1 {
		path, _ = reference.Args[0].(string)
	}
	return n.tensor() != nil && strings.Contains(path, oldCategories)
}

const oldCategories = "__categories"

// groupCategorical gives such codes their own categories, in the later form, so that they can be saved anywhere.
func groupCategorical(f *file, n, parent *Node) (*Node, error) {
	if n.Children != nil {
		return n, nil
	}
	name := strings.TrimPrefix(n.text("categories"), oldCategories+"/")
	categories := cmp.Or(f.target(n.attribute("categories")), parent.child(oldCategories).child(name))
	if categories == nil || categories.Children != nil {
		return n, nil
	}
	own, err := f.privateCopy(categories)
	if err != nil {
		return nil, err
	}
	group := asElement(n, nil, "categorical", "categories")
	group.Attributes.Set(orderedKey, categories.attribute(orderedKey) == true)
	group.Children = new(nested.Dict)
	group.Children.Set("codes", &Node{Path: n.Path, Value: n.Value})
	group.Children.Set("categories", own)
	return group, nil
}

// privateCopy returns an array without its attributes, which the caller's edits of n do not reach. Many columns may ask for one.
func (f *file) privateCopy(n *Node) (_ *Node, err error) {
	if f.copies[n] != nil {
		return f.copies[n], nil
	}
	copied := &Node{Path: n.Path}
	if f.in.Eager() {
		copied.Value, err = copyRead(n.read())
	} else {
		copied.Value, err = forCaller(n.Value, false)
	}
	if err == nil {
		f.copies = put(f.copies, n, copied)
	}
	return copied, err
}

func decodeCategorical(f *file, n, _ *Node) (*Node, error) {
	codes, categories := n.child("codes"), n.child("categories")
	if codes == nil || categories == nil {
		return nil, fault.Shape("it lacks its codes or its categories")
	}
	t := categories.tensor()
	isText := t == nil || t.DType().Kind() == tensor.KindBytes || t.DType().Kind() == tensor.KindText
	value := f.later(n.Path, !isText, func(b *pandas.Builder) any {
		if !b.Check(f.count(codes.Value, budget.Item)) {
			return nil
		}
		return b.Categorical(codes.Value, f.values(b, categories))
	})
	kind := "array"
	if isText {
		kind = "string-array"
	}
	return asElement(n, value, kind, "categories", orderedKey), nil
}

const maskedText = "nullable-string-array"

func isMaskedText(n *Node) bool { return n.Children != nil && n.text(encodingKey) == maskedText }

func decodeMaskedText(f *file, n, _ *Node) (*Node, error) {
	value := f.later(n.Path, false, func(b *pandas.Builder) any { return f.values(b, n) })
	return asElement(n, value, "string-array", "na-value"), nil
}

// withColumnOrder has a frame's attributes name the columns that it has now. Without its index it is a plain group.
func withColumnOrder(columns, attributes *nested.Dict) *nested.Dict {
	const orderKey = "column-order"
	frame := &Node{Attributes: attributes}
	index := frame.text("_index")
	if _, ok := columns.Get(index); !ok {
		attributes = frame.as(nil, orderKey, "_index").Attributes
		attributes.Set(encodingKey, "dict")
		attributes.Set(versionKey, "0.1.0")
		return attributes
	}
	listed, _ := nested.Items(frame.attribute(orderKey))
	var order []any
	isKnown := map[any]bool{index: true, oldCategories: true}
	for _, item := range listed {
		name, _ := item.(string)
		if _, ok := columns.Get(name); ok {
			order, isKnown[name] = append(order, name), true
		}
	}
	kept := len(order)
	for key := range columns.Keys() {
		if name, ok := key.(string); ok && !isKnown[name] {
			order = append(order, name)
		}
	}
	if kept == len(listed) && kept == len(order) {
		return attributes
	}
	attributes = metadata.Copy(attributes)
	attributes.Set(orderKey, nested.NewList(order...))
	return attributes
}

// maskText is the inverse of decodeMaskedText.
func maskText(v any, attributes *nested.Dict) (any, *nested.Dict) {
	items, _ := nested.Items(v)
	isText := func(item any) bool { _, ok := item.(string); return ok }
	isGap := func(item any) bool { x, _ := item.(float64); return item == nil || math.IsNaN(x) }
	isOther := func(item any) bool { return !isText(item) && !isGap(item) }
	if !slices.ContainsFunc(items, isGap) || !slices.ContainsFunc(items, isText) || slices.ContainsFunc(items, isOther) {
		return v, attributes
	}
	values, missing := slices.Clone(items), make([]bool, len(items))
	for i, item := range items {
		if isGap(item) {
			values[i], missing[i] = "", true
		}
	}
	mask, _ := tensor.New(missing) // only a shape could be wrong
	attributes = metadata.Copy(attributes)
	attributes.Set(encodingKey, maskedText)
	attributes.Set(versionKey, "0.1.0")
	attributes.Set("na-value", "NaN")
	attributes.Set("values", asElement(new(Node), nil, "string-array").Attributes)
	attributes.Set("mask", asElement(new(Node), nil, "array").Attributes)
	return nested.NewDict(nested.Entry{Key: "values", Value: nested.NewList(values...)}, nested.Entry{Key: "mask", Value: mask}), attributes
}

// values returns a tensor of numbers, or a list of strings in which a missing one is NaN.
func (f *file) values(b *pandas.Builder, n *Node) any {
	strings, mask := n, n.child("mask").tensor()
	if isMaskedText(n) {
		strings = n.child("values")
	}
	v, err := strings.read()
	if t, ok := v.(*tensor.Tensor); ok && (t.DType().Kind() == tensor.KindBytes || t.DType().Kind() == tensor.KindText) {
		v = f.strings(b, t, func(text string) any { return text })
	}
	if !b.Check(err) || !b.Expect(v != nil) || !isMaskedText(n) {
		return v
	}
	items, _ := nested.Items(v)
	if !b.Expect(mask != nil && slices.Equal(mask.Shape(), []int{len(items)})) {
		return nil
	}
	missing, err := tensor.Values[bool](mask)
	b.Check(err)
	items = slices.Clone(items)
	for i := range missing {
		if missing[i] {
			items[i] = math.NaN()
		}
	}
	return nested.NewList(items...)
}

// strings returns a vector of fixed-length strings as a list.
func (f *file) strings(b *pandas.Builder, t *tensor.Tensor, item func(string) any) any {
	each := 2*budget.Item + int64(t.DType().Size())
	if !b.Expect(len(t.Shape()) == 1) || !b.Check(cmp.Or(f.count(t, each), f.scope.CountValues(t.Len()), f.scope.Reserve(each*t.Len()))) {
		return nil
	}
	texts, err := tensor.Strings(t)
	b.Check(err)
	items := make([]any, len(texts))
	for i, text := range texts {
		items[i] = item(text)
	}
	return nested.NewList(items...)
}
