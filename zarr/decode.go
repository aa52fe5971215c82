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
	root, err := d.decode(".", s.root, 1)
	if err != nil {
		return nil, err
	}
	return src.TreeOf(Codec{}.Name(), root)
}

// decoder reads the groups and the arrays of a store.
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

func (d *decoder) decode(at string, n *node, depth int) (decoded *codec.Node, err error) {
	decoded = &codec.Node{Path: keyOf(at), Attributes: cmp.Or(n.attributes, new(nested.Dict))}
	if !n.isArray {
		decoded.Children, err = d.group(at, n, depth)
		return decoded, err
	}
	if names, ok := get(n.document, "dimension_names").(*nested.List); ok && get(decoded.Attributes, dimensionsKey) == nil {
		decoded.Attributes.Set(dimensionsKey, names)
	}
	return decoded, codec.AtKey(d.array(at, n.document, decoded, depth), keyOf(at))
}

func (d *decoder) group(at string, n *node, depth int) (*nested.Dict, error) {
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
		decoded, err := d.decode(childAt, child, depth+1)
		if err != nil {
			return nil, err
		}
		children.Set(name, decoded)
	}
	return children, nil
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

// array gives n its value: a tensor, or strings.
func (d *decoder) array(at string, document *nested.Dict, n *codec.Node, depth int) (err error) {
	if n.Shape, err = lengths(document, "shape", 0); err == nil {
		err = d.src.Budget().CheckRank(len(n.Shape))
	}
	if err != nil {
		return err
	}
	a := &array{src: d.src, at: at, shape: n.Shape, cache: d.shards}
	if d.version == 2 {
		err = a.parseV2(document)
	} else {
		err = a.parseV3(document)
	}
	switch {
	case errors.Is(err, errors.ErrUnsupported):
		n.Value, err = d.src.Unreadable(cmp.Or(a.dtype, tensor.Unknown), n.Shape, codec.AtKey(err, keyOf(at)))
		return err
	case err != nil:
		return err
	case a.isText:
		n.Value, err = a.strings(depth)
	default:
		n.Value, err = a.tensor()
	}
	if err == nil && d.version == 2 && a.fill != nil && get(n.Attributes, dimensionsKey) != nil && get(n.Attributes, fillKey) == nil {
		a.noteMissing(n.Attributes)
	}
	return err
}
