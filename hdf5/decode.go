package hdf5

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/hdf5file"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// decoder turns the objects of one file into nodes.
type decoder struct {
	src   *codec.Source
	file  *hdf5file.File
	nodes map[*hdf5file.Object]*node
	keras bool // the file is a legacy Keras model
}

// node is one object. Every link to the object shares it. Its Path is cut if it is very long.
type node struct {
	codec.Node
	parent   *node  // the first group that led to it, or nil for the root
	name     string // in parent
	only     string // the path below it that is wanted; empty for all
	fullPath string // made only if a reference needs it
}

// plain decodes one HDF5 file, and does not look for a .keras archive or a list of shards.
type plain struct{ Codec }

func (plain) Decode(src *codec.Source) (any, error) {
	if only := src.Options().Only; only != "" && !src.IsLocal() {
		if root, err := readNodes(src, only); err == nil && root.StandsAlone() { // or else the whole file says more
			src.PassOver("what is not under " + strconv.Quote(only))
			return src.TreeOf(Codec{}.Name(), root)
		}
	}
	root, err := readNodes(src, "")
	if err != nil {
		return nil, err
	}
	return src.TreeOf(Codec{}.Name(), root)
}

var errNeedsAll = errors.New("the rest of the file is needed")

// readNodes returns the root. If only is not empty, it leaves out what is not on or below that path.
func readNodes(src *codec.Source, only string) (*codec.Node, error) {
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
	n, err := d.object(root, &node{only: only}, 1)
	switch {
	case err != nil:
		return nil, err
	case only != "" && f.HasReferences():
		return nil, errNeedsAll
	}
	return &n.Node, f.NameReferences(d.pathOf)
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
		if known.Partial {
			return nil, errNeedsAll
		}
		if known.Children == nil && identity(known.Value) == nil {
			d.passOver("a hard link to a string or a null dataset")
		}
		return known, nil
	}
	n.Attributes = new(nested.Dict)
	d.nodes[o] = n
	if err := d.file.Reserve(int64(len(n.Path))); err != nil {
		return nil, err
	}
	attributes, err := o.Attributes()
	if err != nil {
		return n, err
	}
	for _, a := range attributes {
		n.Attributes.Set(a.Name, a.Value)
		if a.Exact != nil && n.Exact == nil {
			n.Exact = map[string]any{}
		}
		if a.Exact != nil {
			n.Exact[a.Name] = a.Exact
		}
		d.keras = d.keras || a.Name == "keras_version"
	}
	if err := d.noteAttributes(n.Attributes, attributes); err != nil {
		return n, err
	}
	switch {
	case o.IsGroup():
		err = d.group(o, n, depth)
	case o.IsDatatype():
		d.passOver("its named datatypes")
		n.Value, err = o.NamedDatatype()
	default:
		n.Value, err = d.dataset(o, n)
	}
	return n, err
}

func (d *decoder) group(o *hdf5file.Object, n *node, depth int) error {
	if err := d.src.Budget().CheckDepth(depth); err != nil {
		return err
	}
	links, err := linksOf(o, n.only)
	if err != nil {
		return err
	}
	n.Children, n.Partial = new(nested.Dict), n.only != ""
	n.Children.Grow(len(links))
	for _, link := range links {
		path := n.Path
		if depth > 1 {
			path = hdf5file.ErrorPath(path, ".")
		}
		path = hdf5file.ErrorPath(path, link.Name)
		next := &node{Node: codec.Node{Path: path}, parent: n, name: link.Name}
		if rest, leadsOn := strings.CutPrefix(n.only, link.Name+"."); leadsOn {
			next.only = rest
		}
		child, err := d.link(o, link, next, depth+1)
		if e, ok := errors.AsType[*codec.Error](err); ok && strings.HasPrefix(e.Key, path) {
			return err // it has the path already
		}
		if err != nil {
			return codec.AtKey(err, path)
		}
		n.Children.Set(link.Name, &child.Node)
	}
	return nil
}

// linksOf returns the links that lead to a dotted path or lie below it, or all for an empty one.
func linksOf(group *hdf5file.Object, only string) ([]hdf5file.Link, error) {
	if only == "" {
		return group.Links()
	}
	stem, _, _ := strings.Cut(only, ".")
	links, err := group.LinksNear(stem)
	links = slices.DeleteFunc(links, func(link hdf5file.Link) bool {
		return !strings.HasPrefix(only+".", link.Name+".") && !strings.HasPrefix(link.Name, only+".")
	})
	if err == nil && len(links) == 0 {
		err = errNeedsAll // for an error that lists the keys
	}
	return links, err
}

// link returns what a link leads to. An unsupported object becomes an unreadable tensor.
func (d *decoder) link(group *hdf5file.Object, link hdf5file.Link, n *node, depth int) (*node, error) {
	if link.Target != "" {
		d.passOver("its soft or external links")
	}
	o, err := group.Follow(link)
	switch {
	case err == nil && o == nil:
		n.Value = hdf5file.Inert("SoftLink", link.Target)
	case err == nil:
		n, err = d.object(o, n, depth)
	}
	if errors.Is(err, errors.ErrUnsupported) {
		d.passOver("what is not supported")
		n.Children, n.Value = nil, d.src.Track(d.file.Unreadable(n.Path, err))
		return n, nil
	}
	return n, err
}

func (d *decoder) dataset(o *hdf5file.Object, n *node) (any, error) {
	dataset, err := o.Dataset(n.Path)
	if err != nil {
		return nil, err
	}
	d.passOver(dataset.Loss())
	n.Shape, n.BitFields = dataset.Shape, dataset.Type.IsBitField()
	if n.BitFields && n.Attributes.Len() > 0 {
		codec.SetMetadata(n.Attributes, bitFieldNote, new(nested.Dict))
	} else if n.BitFields {
		d.passOver("its bit fields")
	}
	if !dataset.IsTensor() {
		return dataset.Entry()
	}
	// Keras stores bfloat16 as opaque bytes, and its legacy format does not say so.
	if stated, _ := n.Attributes.Get("dtype"); dataset.Type.IsOpaque(2) && (stated == "bfloat16" || stated == nil && d.keras) {
		dataset.Type.DType = tensor.BF16
	}
	t, err := dataset.Tensor()
	if err != nil {
		return nil, err
	}
	return d.src.Track(t), nil
}
