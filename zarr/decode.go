package zarr

import (
	"cmp"
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// Decode returns the dict of the root group, or the root array.
func (Codec) Decode(src *codec.Source) (any, error) {
	if !src.IsFolder() {
		return nil, codec.Errorf(codec.ErrUnknownFormat, "a Zarr store is a folder, or a zip of one, but this is another file")
	}
	s, err := openStore(src)
	if err != nil {
		return nil, err
	}
	d := decoder{store: s, shards: newShardCache(src)}
	tree, metadata, err := d.value(".", s.root, 1)
	if err == nil && metadata.Len() > 0 {
		src.SetMetadata(Codec{}.Name(), metadata)
		if s.root.isArray { // only a dict takes its metadata along into a save
			src.PassOver("the array's attributes")
		}
	}
	return tree, err
}

// decoder turns the nodes of a store into two trees: of values, and of attributes.
type decoder struct {
	*store
	shards *shardCache
	nodes  int64
}

// keyOf returns a node's path in the tree.
func keyOf(at string) string {
	if at == "." {
		return ""
	}
	return strings.ReplaceAll(at, "/", ".")
}

func (d *decoder) value(at string, n *node, depth int) (value any, metadata *nested.Dict, err error) {
	metadata = cmp.Or(n.attributes, new(nested.Dict))
	if !n.isArray {
		value, err = d.group(at, n, metadata, depth)
		return value, metadata, err
	}
	if names, ok := get(n.document, "dimension_names").(*nested.List); ok && get(metadata, dimensionsKey) == nil {
		metadata.Set(dimensionsKey, names)
	}
	if d.version == 2 && get(metadata, dimensionsKey) != nil && get(n.document, "fill_value") != nil {
		d.src.PassOver("the fill values that xarray takes for missing")
	}
	value, err = d.array(at, n.document, depth)
	return value, metadata, codec.AtKey(err, keyOf(at))
}

func (d *decoder) group(at string, n *node, metadata *nested.Dict, depth int) (*nested.Dict, error) {
	budget := d.src.Budget()
	if err := budget.CheckDepth(depth); err != nil {
		return nil, err
	}
	if d.version == 3 {
		if err := checkFields(n.document, "consolidated_metadata"); err != nil {
			return nil, codec.AtKey(err, keyOf(at))
		}
	}
	names, err := d.list(at)
	if err != nil {
		return nil, err
	}
	children := new(nested.Dict)
	for _, name := range names {
		name, isFolder := strings.CutSuffix(name, "/") // a link to a folder has no slash
		childAt := path.Join(at, name)
		child, err := d.node(childAt)
		if err != nil {
			return nil, codec.AtKey(err, keyOf(childAt))
		}
		if child == nil {
			if isFolder {
				d.src.PassOver("the folders that are neither groups nor arrays")
			}
			continue
		}
		d.nodes++
		if err := cmp.Or(budget.CheckMembers(d.nodes), budget.CountValues(1), budget.Reserve(2*int64(len(childAt)))); err != nil {
			return nil, err
		}
		value, attributes, err := d.value(childAt, child, depth+1)
		if err == nil {
			err = d.addMetadata(metadata, name, attributes)
		}
		if err != nil {
			return nil, err
		}
		children.Set(name, value)
	}
	return children, nil
}

func (d *decoder) addMetadata(parent *nested.Dict, name string, child *nested.Dict) error {
	if _, taken := parent.Get(name); !taken && child.Len() > 0 {
		parent.Set(name, child)
		return nil
	}
	// An attribute has the child's name. Dotted keys keep the paths of the child's attributes.
	for key, v := range child.All() {
		dotted := name + "." + key.(string)
		if err := d.src.Budget().Reserve(int64(len(dotted))); err != nil {
			return err
		}
		parent.Set(dotted, v)
	}
	return nil
}

// checkFields refuses a field of version 3 that is not known, unless it says that it may be ignored.
func checkFields(document *nested.Dict, known ...string) error {
	known = append(known, "zarr_format", "node_type", "attributes")
	for key, v := range document.All() {
		object, _ := v.(*nested.Dict)
		if !slices.Contains(known, key.(string)) && get(object, "must_understand") != false {
			return unsupported("%s has the field %.100q, which is not known", nodeFile, key)
		}
	}
	return nil
}

// array returns a tensor, or strings.
func (d *decoder) array(at string, document *nested.Dict, depth int) (any, error) {
	shape, err := lengths(document, "shape", 0)
	if err == nil {
		err = d.src.Budget().CheckRank(len(shape))
	}
	if err != nil {
		return nil, err
	}
	a := &array{src: d.src, at: at, shape: shape, cache: d.shards}
	if d.version == 2 {
		err = a.parseV2(document)
	} else {
		err = a.parseV3(document)
	}
	switch {
	case errors.Is(err, errors.ErrUnsupported):
		return d.src.Unreadable(cmp.Or(a.dtype, tensor.Unknown), shape, codec.AtKey(err, keyOf(at)))
	case err != nil:
		return nil, err
	case a.isText:
		return a.strings(depth)
	}
	return a.tensor()
}
