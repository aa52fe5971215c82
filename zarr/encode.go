package zarr

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"path"
	"strings"
	"unicode/utf8"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
	"github.com/tensorio/tensorio/textfile"
)

// Encode implements [codec.Encoder]; see [Save].
func (Codec) Encode(dst *codec.Sink, tree any) error {
	const usualChunk = 1 << 20
	options := dst.Options()
	e := encoder{dst: dst, chunkBytes: cmp.Or(int64(codec.OptionValue[chunkBytes](options)), usualChunk), compress: options.Compress}
	metadata, err := dst.Metadata(tree, Codec{}.Name())
	if err != nil {
		return err
	}
	if _, err := dst.Flatten(tree); err != nil { // which refuses cycles, and too much sharing
		return err
	}
	if err := e.plan(".", tree, metadata); err != nil {
		return err
	}
	e.consolidate()
	return e.write()
}

// encoder plans all the nodes of a store, so that a value that cannot be saved is found before any is written.
type encoder struct {
	dst        *codec.Sink
	chunkBytes int64
	compress   bool
	nodes      []plannedNode // the root first
}

type plannedNode struct {
	at       string
	document *nested.Dict
	layout   layout
	tensor   *tensor.Tensor // or else strings, or neither for a group
	strings  []string
}

// object makes a JSON object of keys and values that alternate.
func object(pairs ...any) *nested.Dict {
	d := new(nested.Dict)
	for i := 0; i < len(pairs); i += 2 {
		d.Set(pairs[i], pairs[i+1])
	}
	return d
}

func named(name string, config ...any) *nested.Dict {
	return object("name", name, "configuration", object(config...))
}

func cannotSave(format string, args ...any) error {
	return codec.Errorf(codec.ErrType, format, args...)
}

func (e *encoder) plan(at string, v any, metadata *nested.Dict) error {
	const nodeCost = 4 << 10
	if err := e.dst.Budget().Reserve(nodeCost + 2*int64(len(at))); err != nil {
		return err
	}
	v, metadata = codec.NodeForSave(v, metadata)
	n := plannedNode{at: at, document: object("zarr_format", 3, "node_type", "group")}
	switch isArray, err := e.planArray(&n, v, metadata); {
	case err != nil:
		return codec.AtKey(err, keyOf(at))
	case isArray:
		e.nodes = append(e.nodes, n)
		return nil
	}
	children, isContainer := nested.Children(v)
	childMetadata := map[string]*nested.Dict{}
	if isContainer {
		for name := range children {
			if err := checkName(name, childMetadata); err != nil {
				return codec.AtKey(err, strings.TrimPrefix(keyOf(at)+"."+name, "."))
			}
			childMetadata[name] = new(nested.Dict)
		}
	}
	if _, isObject := v.(*nested.Object); !isContainer || isObject && len(childMetadata) == 0 {
		return codec.AtKey(cannotSave("Zarr cannot hold %s; make it an attribute with %w, or drop it with %w",
			nested.Describe(v), codec.Cure("codec.WithMetadata"), codec.Cure("codec.TensorsOnly")), keyOf(at))
	}
	n.document.Set("attributes", splitMetadata(metadata, childMetadata))
	e.nodes = append(e.nodes, n)
	for name, child := range children {
		if err := e.plan(path.Join(at, name), child, childMetadata[name]); err != nil {
			return err
		}
	}
	return nil
}

func checkName(name string, taken map[string]*nested.Dict) error {
	switch {
	case strings.ContainsAny(name, `/\`):
		return cannotSave("a name in Zarr cannot have a slash; rename it, or put the value in a dict to make a group")
	case strings.Trim(name, ".") == "" || strings.Contains(name, "\x00") || !utf8.ValidString(name) || documentName().MatchString(strings.ToLower(name)):
		return cannotSave("Zarr cannot hold the name %.200q; rename it", name)
	case taken[name] != nil:
		return codec.Errorf(codec.ErrAmbiguous, "two keys are both saved under this name; rename one")
	}
	return nil
}

// splitMetadata returns a group's own attributes, and gives its children theirs. It undoes codec.Source.TreeOf.
func splitMetadata(metadata *nested.Dict, children map[string]*nested.Dict) *nested.Dict {
	own := new(nested.Dict)
	entries, _ := nested.Children(cmp.Or(metadata, own))
	for key, v := range entries {
		if attributes, isDict := v.(*nested.Dict); isDict && attributes.Len() > 0 && children[key] != nil {
			for name, v := range attributes.All() {
				children[key].Set(name, v)
			}
			continue
		}
		if child, attribute, found := codec.CutChild(key, children); found && children[key] == nil {
			child.Set(attribute, v)
		} else {
			own.Set(key, v)
		}
	}
	return own
}

// consolidate copies all other documents into that of a root group.
func (e *encoder) consolidate() {
	root, copies := e.nodes[0].document, new(nested.Dict)
	for _, n := range e.nodes[1:] {
		copies.Set(n.at, n.document)
	}
	if get(root, "node_type") == "group" {
		root.Set("consolidated_metadata", object("kind", "inline", "must_understand", false, "metadata", copies))
	}
}

func (e *encoder) write() (err error) {
	files, err := newFileWriter(e.dst, e.chunkBytes, e.compress)
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(files.wait(), err) }()
	var tensors []*tensor.Tensor
	for i := range e.nodes {
		n := &e.nodes[len(e.nodes)-1-i] // the root is last, so that a bad attribute is reported for its own node
		var text bytes.Buffer
		if err := textfile.Write(&text, n.document, codec.WithLimits(e.dst.Limits()), codec.Context(e.dst.Context())); err != nil {
			return codec.AtKey(cannotSave("its attributes cannot be saved: %w", err), keyOf(n.at))
		}
		if err := files.writeDocument(path.Join(n.at, nodeFile), text.Bytes()); err != nil {
			return err
		}
		if t := e.nodes[i].tensor; t != nil {
			tensors = append(tensors, t)
		}
	}
	e.dst.ReadAhead(tensors, binary.LittleEndian)
	for _, n := range e.nodes {
		if err := e.writeChunks(files, &n); err != nil {
			return codec.AtKey(err, keyOf(n.at))
		}
	}
	return nil
}

func (e *encoder) writeChunks(files *fileWriter, n *plannedNode) error {
	w := chunkWriter{files: files, at: n.at, layout: n.layout}
	defer w.close()
	if n.tensor != nil {
		w.elementSize = int64(n.tensor.DType().Size())
		return e.dst.WriteTensor(&w, n.tensor, binary.LittleEndian)
	}
	return w.writeStrings(n.strings)
}
