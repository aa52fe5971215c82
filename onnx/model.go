package onnx

import (
	"cmp"
	"fmt"
	"math"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
	"google.golang.org/protobuf/encoding/protowire"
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
	depth    int                      // of subgraphs
	external map[string]*externalFile // by cleaned path, so that each is opened once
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
	d := &decoder{wire: wire{file: file, budget: src.Budget()}, src: src, external: map[string]*externalFile{}}
	metadata := new(nested.Dict)
	hasGraph := false
	trainings := 0
	for f := range d.fields(d.whole()) {
		switch f.number {
		case modelGraph:
			hasGraph = true
			d.graph(f)
		case modelFunctions:
			d.function(f)
		case modelTrainingInfo:
			d.training(f, trainings)
			trainings++
		case modelMetadataProps:
			metadata.Set(d.pair(f))
			d.check(d.budget.CountValues(1))
		}
	}
	if !hasGraph {
		d.damaged("the file has no graph: it is cut short, or not an ONNX model")
	}
	if d.err != nil {
		return nil, d.err
	}
	root, extras := d.tree()
	codec.SetMetadata(root, c.Name(), metadata) // which gives root an Origin of its own
	if extras.Len() > 0 {
		root.Origin.Extras = extras
	}
	return root, nil
}

func (d *decoder) add(l leaf) {
	d.leaves = append(d.leaves, l)
	d.check(cmp.Or(d.budget.CheckMembers(int64(len(d.leaves))), d.budget.CountValues(1)))
}

// made returns t, and keeps the error of making it.
func (d *decoder) made(t *tensor.Tensor, err error) *tensor.Tensor {
	d.check(err)
	return t
}

// prefix puts a name before the keys of the leaves from an index on. An empty key becomes the name.
func (d *decoder) prefix(from int, name string) {
	for i := from; i < len(d.leaves); i++ {
		l := &d.leaves[i]
		if !d.countText(int64(len(name) + len(l.key))) {
			return
		}
		if l.key != "" {
			l.key = "." + l.key
		}
		l.key = name + l.key
	}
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
func (d *decoder) training(message field, index int) {
	names := map[protowire.Number]string{trainingInitialization: "initialization", trainingAlgorithm: "algorithm"}
	for f := range d.fields(message) {
		if names[f.number] == "" {
			continue
		}
		first := len(d.leaves)
		d.graph(f)
		for i := first; i < len(d.leaves); i++ {
			d.leaves[i].extra = true
		}
		d.prefix(first, fmt.Sprintf("training_info.%d.%s", index, names[f.number]))
	}
}

// function reads a FunctionProto. Its values get its name as a prefix, since it has its own namespace.
func (d *decoder) function(message field) {
	first := len(d.leaves)
	var name string
	for f := range d.fields(message) {
		switch f.number {
		case functionName:
			name = d.text(f)
		case functionNode:
			d.node(f)
		case functionAttributeProto:
			d.attribute(f)
		}
	}
	d.prefix(first, name)
}
