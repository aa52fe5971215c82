package hdf5

import (
	"cmp"
	"errors"
	"iter"
	"path/filepath"
	"strings"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/compress"
	"github.com/tensorio/tensorio/internal/hdf5file"
	"github.com/tensorio/tensorio/internal/hdf5write"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// Encode implements [codec.Encoder].
func (Codec) Encode(dst *codec.Sink, tree any) error {
	if err := checkFileName(dst.Name()); err != nil {
		return err
	}
	if _, container := childrenOf(tree); !container {
		return codec.Errorf(codec.ErrType, "HDF5 needs a name for each value, but got %s; put it in a map or a %w", nested.Describe(tree), codec.Cure("nested.Dict"))
	}
	metadata, err := dst.Metadata(tree, Codec{}.Name())
	if err != nil {
		return err
	}
	root, e := new(hdf5write.Object), newEncoder(dst)
	tree, metadata = codec.NodeForSave(tree, metadata)
	if err := e.fill(root, tree, metadata, 1); err != nil {
		return err
	}
	return hdf5write.Write(dst, root, dst.Options().Compress || e.needsChunks)
}

// lookalikes has the extensions of the formats that are built on HDF5, whose readers need more than a plain file has.
var lookalikes = map[string]string{".keras": "a Keras archive", ".nc": "NetCDF", ".nc4": "NetCDF", ".mat": "a MAT-file"}

func checkFileName(name string) error {
	name, _ = compress.CutExtension(name)
	if format := lookalikes[strings.ToLower(filepath.Ext(name))]; format != "" {
		return codec.Errorf(errors.ErrUnsupported, "the name says %s, which a plain HDF5 file is not; end it in .h5", format)
	}
	return nil
}

// encoder turns a tree and its metadata into the objects of a file.
type encoder struct {
	dst     *codec.Sink
	objects map[objectKey]*hdf5write.Object // nil while an object is being filled

	needsChunks bool // PyTables opens its tables only if they are chunked

	seen           map[any]bool
	made, unshared int64 // bytes, with and without the copies of shared values
}

// objectKey is what several paths must share to become hard links to one object.
type objectKey struct {
	value    any
	metadata *nested.Dict
}

func newEncoder(dst *codec.Sink) *encoder {
	return &encoder{dst: dst, objects: map[objectKey]*hdf5write.Object{}, seen: map[any]bool{}}
}

// The memory of an object or an attribute, and that of an item in a list.
const (
	objectCost = 768
	itemCost   = 16
)

func (e *encoder) object(path string, v any, metadata *nested.Dict, depth int) (*hdf5write.Object, error) {
	key := objectKey{identity(v), metadata}
	if known, ok := e.objects[key]; known != nil {
		return known, nil
	} else if ok {
		return nil, codec.AtKey(codec.Errorf(codec.ErrType, "the tree contains itself, which cannot be saved as HDF5; "+
			"save it as a pickle, or use %w", codec.Cure("codec.TensorsOnly")), path)
	}
	if key.value != nil {
		e.objects[key] = nil
	}
	o := &hdf5write.Object{Path: path}
	v, metadata = codec.NodeForSave(v, metadata)
	data, err := e.dataset(v, metadata)
	if err != nil {
		return nil, codec.AtKey(err, path)
	}
	if o.Data = data; data != nil {
		v = nil // its items are not links
	}
	err = e.fill(o, v, metadata, depth)
	if key.value != nil {
		e.objects[key] = o
	}
	return o, err
}

// dataset returns nil for a value that is a group.
func (e *encoder) dataset(v any, metadata *nested.Dict) (*hdf5write.Data, error) {
	data, err := e.data(v)
	class, _ := metadata.Get("CLASS")
	e.needsChunks = e.needsChunks || class == "TABLE" || class == "CARRAY" || class == "EARRAY"
	stated, _ := metadata.Get("dtype")
	switch t, ok := v.(*tensor.Tensor); {
	case !ok || err != nil:
	case t.DType() == tensor.BF16 && stated == "bfloat16":
		data.Type, err = hdf5write.TypeOf("V2") // as Keras stores it
	case t.DType().Kind() == tensor.KindUint && codec.FormatMetadata(metadata, bitFieldNote) != nil:
		data.Type = hdf5write.BitField(t.DType().Size())
	}
	return data, err
}

// fill gives o its attributes, and a link to each child of v.
func (e *encoder) fill(o *hdf5write.Object, v any, metadata *nested.Dict, depth int) error {
	children, _ := childrenOf(v)
	sorter := attributeSorter{encoder: e, children: map[string]*childMetadata{}}
	for name := range children {
		err := cmp.Or(checkName(name), e.dst.Budget().CheckDepth(depth), e.reserve(name), e.count(name))
		if err == nil && sorter.children[name] != nil {
			err = codec.Errorf(codec.ErrAmbiguous, "two keys are both saved under this name; rename one")
		}
		if err != nil {
			return codec.AtKey(err, pathBelow(o, name))
		}
		sorter.children[name] = new(childMetadata)
	}
	if err := sorter.sort(metadata); err != nil {
		return codec.AtKey(err, o.Path)
	}
	o.Attributes = sorter.own
	for name, value := range children {
		child, err := e.object(pathBelow(o, name), value, sorter.children[name].entries, depth+1)
		if err != nil {
			return err
		}
		o.Links = append(o.Links, hdf5write.Link{Name: name, Object: child})
	}
	return nil
}

// childrenOf is nested.Children for the containers that HDF5 has. For any other value it yields nothing.
func childrenOf(v any) (children iter.Seq2[string, any], ok bool) {
	switch v.(type) {
	case *nested.Dict, *nested.List, nested.Tuple:
		return nested.Children(v)
	}
	return func(func(string, any) bool) {}, false
}

func pathBelow(o *hdf5write.Object, name string) string {
	if o.Path == "" {
		return hdf5file.ErrorPath("", name)
	}
	return hdf5file.ErrorPath(hdf5file.ErrorPath(o.Path, "."), name)
}

func checkName(name string) error {
	switch {
	case strings.Contains(name, "/"):
		return codec.Errorf(codec.ErrType, "a name in HDF5 cannot have a slash; rename it, or put the value in a dict to make a group")
	case name == "" || name == "." || strings.Contains(name, "\x00"):
		return codec.Errorf(codec.ErrType, "HDF5 cannot hold the name %.200q; rename it", name)
	}
	return nil
}

// identity returns what is equal for all the uses of one container or tensor, and nil for other values.
func identity(v any) any {
	type tuple struct {
		first  *any
		length int
	}
	switch v := v.(type) {
	case *nested.Dict, *nested.List:
		return v
	case *tensor.Tensor:
		return v.Identity()
	case nested.Tuple:
		if len(v) > 0 {
			return tuple{&v[0], len(v)}
		}
	}
	return nil
}

// reserve counts the memory of an object or an attribute.
func (e *encoder) reserve(name string) error {
	return e.dst.Budget().Reserve(objectCost + 3*int64(len(name)))
}

// count adds v, without its children, to the size of the file. HDF5 shares only whole
// objects, so a small tree could otherwise ask for a vast file by repeating other values.
func (e *encoder) count(v any) error {
	const longText = 256
	id, bytes := identity(v), int64(itemCost)
	switch v := v.(type) {
	case string:
		if len(v) > longText {
			id, bytes = v, int64(len(v))
		}
	case []byte:
		if len(v) > longText {
			id, bytes = &v[0], int64(len(v))
		}
	case *tensor.Tensor:
		bytes += v.Len() * int64(v.DType().Size())
	case *nested.Dict:
		bytes += objectCost * int64(v.Len())
	default:
		items, _ := nested.Items(v)
		bytes += itemCost * int64(len(items))
	}
	if id == nil { // its container has counted it
		return nil
	}
	e.made += bytes
	if !e.seen[id] {
		e.seen[id] = true
		e.unshared += bytes
	}
	return cmp.Or(e.dst.Budget().CheckCopies(e.made, e.unshared), e.dst.Context().Err())
}
