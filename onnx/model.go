package onnx

import (
	"cmp"
	"fmt"
	"math"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/nested"
)

// Recognize reports whether src starts as a model does: a small IR version,
// perhaps the producer and the like, and then a graph. The format has no signature.
func (Codec) Recognize(src *codec.Source) bool {
	const maxIRVersion, modelVersion = 63, 5
	head, err := src.Head()
	if err != nil {
		return false
	}
	f, err := parseField(head, 0, math.MaxInt64)
	if err != nil || f.number != modelIRVersion || f.kind != protowire.VarintType || f.value == 0 || f.value > maxIRVersion {
		return false
	}
	for f.number < modelGraph && f.end < int64(len(head)) {
		before := f.number
		f, err = parseField(head[f.end:], f.end, math.MaxInt64)
		if err != nil || f.number <= before || (f.kind == protowire.BytesType) == (f.number == modelVersion) {
			return false
		}
	}
	return f.number == modelGraph
}

// decoder reads one model.
type decoder struct {
	wire
	src *codec.Source

	leaves   []leaf
	depth    int // of subgraphs
	external externalFiles
}

// leaf is a value for the tree. Its key gets a prefix as the walk leaves each subgraph.
type leaf struct {
	key   string
	value any
	extra bool
}

// Decode implements [codec.Decoder].
func (c Codec) Decode(src *codec.Source) (any, error) {
	file, err := src.Section()
	if err != nil {
		return nil, err
	}
	d := &decoder{wire: wire{file: file, budget: src.Budget()}, src: src, external: externalFiles{}}
	metadata := new(nested.Dict)
	hasGraph := false
	trainings := 0
	err = d.fields(d.whole(), func(f field) error {
		switch f.number {
		case modelGraph:
			hasGraph = true
			return d.graph(f)
		case modelFunctions:
			return d.function(f)
		case modelTrainingInfo:
			trainings++
			return d.training(f, trainings-1)
		case modelMetadataProps:
			key, value, err := d.pair(f)
			metadata.Set(key, value)
			return cmp.Or(err, d.budget.CountValues(1))
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if !hasGraph {
		return nil, damaged("the file has no graph: it is cut short, or not an ONNX model")
	}
	root, extras := d.tree()
	codec.SetMetadata(root, c.Name(), metadata) // which gives root an Origin of its own
	if extras.Len() > 0 {
		root.Origin.Extras = extras
	}
	return root, nil
}

func (d *decoder) add(l leaf) error {
	d.leaves = append(d.leaves, l)
	return cmp.Or(d.budget.CheckMembers(int64(len(d.leaves))), d.budget.CountValues(1))
}

// prefix puts a name before the keys of the leaves from an index on. An empty key becomes the name.
func (d *decoder) prefix(from int, name string) error {
	for i := from; i < len(d.leaves); i++ {
		l := &d.leaves[i]
		if err := d.countText(int64(len(name) + len(l.key))); err != nil {
			return err
		}
		if l.key != "" {
			l.key = "." + l.key
		}
		l.key = name + l.key
	}
	return nil
}

// tree sorts the leaves into entries and extras. Where a key repeats, the last
// initializer keeps it, and the other values become the extras key#1, key#2 and so on.
func (d *decoder) tree() (entries, extras *nested.Dict) {
	owners := make(map[string]int, len(d.leaves))
	for i, l := range d.leaves {
		if owner, taken := owners[l.key]; !taken || !l.extra || d.leaves[owner].extra {
			owners[l.key] = i
		}
	}
	entries = new(nested.Dict)
	extras = new(nested.Dict)
	repeats := map[string]int{}
	for i, l := range d.leaves {
		key := l.key
		for owner, taken := owners[key]; taken && owner != i; owner, taken = owners[key] {
			repeats[l.key]++
			key = fmt.Sprintf("%s#%d", l.key, repeats[l.key])
		}
		if l.extra || key != l.key {
			extras.Set(key, l.value)
		} else {
			entries.Set(key, l.value)
		}
	}
	return entries, extras
}

// training reads a TrainingInfoProto. Its tensors are an optimizer's and not the model's, so all are extras.
func (d *decoder) training(message field, index int) error {
	names := map[protowire.Number]string{trainingInitialization: "initialization", trainingAlgorithm: "algorithm"}
	return d.fields(message, func(f field) error {
		if names[f.number] == "" {
			return nil
		}
		first := len(d.leaves)
		if err := d.graph(f); err != nil {
			return err
		}
		for i := first; i < len(d.leaves); i++ {
			d.leaves[i].extra = true
		}
		return d.prefix(first, fmt.Sprintf("training_info.%d.%s", index, names[f.number]))
	})
}

// function reads a FunctionProto, whose names are its own.
func (d *decoder) function(message field) error {
	first := len(d.leaves)
	var name string
	err := d.fields(message, func(f field) (err error) {
		switch f.number {
		case functionName:
			name, err = d.text(f)
		case functionNode:
			err = d.node(f)
		case functionAttributeProto:
			_, err = d.attribute(f)
		}
		return err
	})
	if err != nil {
		return err
	}
	return d.prefix(first, name)
}
