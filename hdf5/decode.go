package hdf5

import (
	"errors"
	"slices"
	"strings"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/hdf5file"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// decoder turns the objects of one file into two trees: of values, and of attributes.
type decoder struct {
	src   *codec.Source
	file  *hdf5file.File
	nodes map[*hdf5file.Object]*node
	keras bool // the file is a legacy Keras model
}

// node is the value and the metadata of one object. Every link to the object shares it.
type node struct {
	parent   *node  // the first group that led to it, or nil for the root
	name     string // in parent
	path     string // for errors, and cut if it is very long
	fullPath string // made only if a reference needs it
	value    any
	metadata *nested.Dict // its attributes, and the metadata of its children
	open     bool         // its links are being followed
}

// plain decodes one HDF5 file, and does not look for a .keras archive or a list of shards.
type plain struct{ Codec }

func (plain) Decode(src *codec.Source) (any, error) {
	f, err := hdf5file.Open(src)
	if err != nil {
		return nil, err
	}
	defer f.Release()
	if f.HasUserBlock() {
		src.PassOver("its user block, such as the header of a MAT-file")
	}
	root, err := f.Root()
	if err != nil {
		return nil, err
	}
	d := decoder{src: src, file: f, nodes: map[*hdf5file.Object]*node{}}
	n, err := d.object(root, new(node), 1)
	if err != nil {
		return nil, err
	}
	if err := f.NameReferences(d.pathOf); err != nil {
		return nil, err
	}
	tree := n.value.(*nested.Dict)
	if n.metadata.Len() > 0 {
		codec.SetMetadata(tree, Codec{}.Name(), n.metadata)
	}
	return tree, nil
}

// pathOf returns the first path that led to o, if any did.
func (d *decoder) pathOf(o *hdf5file.Object) (path string, ok bool, err error) {
	n := d.nodes[o]
	if n == nil {
		return "", false, nil
	}
	if n.fullPath == "" {
		var names []string
		for at := n; at.parent != nil; at = at.parent {
			names = append(names, at.name)
		}
		slices.Reverse(names)
		n.fullPath, err = d.file.JoinPath(names...)
	}
	return n.fullPath, true, err
}

// object returns o's node. If o has none yet, it reads o into n.
func (d *decoder) object(o *hdf5file.Object, n *node, depth int) (*node, error) {
	if known := d.nodes[o]; known != nil {
		if identity(known.value) == nil {
			d.passOver("a hard link to a string or a null dataset")
		}
		return known, nil
	}
	n.metadata = new(nested.Dict)
	d.nodes[o] = n
	if err := d.file.Reserve(int64(len(n.path))); err != nil {
		return nil, err
	}
	attributes, err := o.Attributes()
	if err != nil {
		return n, err
	}
	for _, a := range attributes {
		n.metadata.Set(a.Name, a.Value)
		d.keras = d.keras || a.Name == "keras_version"
	}
	if err := d.noteAttributes(n.metadata, attributes); err != nil {
		return n, err
	}
	switch {
	case o.IsGroup():
		err = d.group(o, n, depth)
	case o.IsDatatype():
		d.passOver("its named datatypes")
		n.value, err = o.NamedDatatype()
	default:
		n.value, err = d.dataset(o, n)
	}
	return n, err
}

func (d *decoder) group(o *hdf5file.Object, n *node, depth int) error {
	if err := d.src.Budget().CheckDepth(depth); err != nil {
		return err
	}
	links, err := o.Links()
	if err != nil {
		return err
	}
	children := new(nested.Dict)
	children.Grow(len(links))
	n.value = children // before the links are followed, since one may lead back here
	n.open = true
	defer func() { n.open = false }()
	for _, link := range links {
		path := n.path
		if depth > 1 {
			path = hdf5file.ErrorPath(path, ".")
		}
		path = hdf5file.ErrorPath(path, link.Name)
		child, err := d.link(o, link, &node{parent: n, name: link.Name, path: path}, depth+1)
		if e, ok := errors.AsType[*codec.Error](err); ok && strings.HasPrefix(e.Key, path) {
			return err // it has the path already
		}
		if err != nil {
			return codec.AtKey(err, path)
		}
		children.Set(link.Name, child.value)
		if child.open { // a link to an enclosing group, whose attributes are listed already
			continue
		}
		if err := d.addMetadata(n.metadata, link.Name, child.metadata); err != nil {
			return err
		}
	}
	return nil
}

// link returns what a link leads to. An unsupported object becomes an unreadable tensor.
func (d *decoder) link(group *hdf5file.Object, link hdf5file.Link, n *node, depth int) (*node, error) {
	if link.Target != "" {
		d.passOver("its soft or external links")
	}
	o, err := group.Follow(link)
	switch {
	case err == nil && o == nil:
		n.value = hdf5file.Inert("SoftLink", link.Target)
	case err == nil:
		n, err = d.object(o, n, depth)
	}
	if errors.Is(err, errors.ErrUnsupported) {
		d.passOver("what is not supported")
		n.value = d.src.Track(d.file.Unreadable(n.path, err))
		return n, nil
	}
	return n, err
}

func (d *decoder) addMetadata(parent *nested.Dict, name string, child *nested.Dict) error {
	if child.Len() == 0 {
		return nil
	}
	if _, taken := parent.Get(name); !taken {
		parent.Set(name, child)
		return nil
	}
	// An attribute has the child's name. Dotted keys keep the paths of the child's attributes.
	for key, v := range child.All() {
		dotted, err := d.file.JoinPath(name, key.(string))
		if err != nil {
			return err
		}
		parent.Set(dotted, v)
	}
	return nil
}

func (d *decoder) dataset(o *hdf5file.Object, n *node) (any, error) {
	dataset, err := o.Dataset(n.path)
	if err != nil {
		return nil, err
	}
	d.passOver(dataset.Loss())
	if !dataset.IsTensor() {
		return dataset.Entry()
	}
	// Keras stores bfloat16 as opaque bytes, and its legacy format does not say so.
	if stated, _ := n.metadata.Get("dtype"); dataset.Type.IsOpaque(2) && (stated == "bfloat16" || stated == nil && d.keras) {
		dataset.Type.DType = tensor.BF16
	}
	t, err := dataset.Tensor()
	if err != nil {
		return nil, err
	}
	return d.src.Track(t), nil
}
