package distcp

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/pickle"
	"github.com/tensorio/tensorio/tensor"
)

// checkpoint is a folder being read.
type checkpoint struct {
	dir    *codec.Source
	items  []*item
	byName map[string]*item
	files  map[filePlace]*nested.Dict // the safetensors files that have been opened
}

func newCheckpoint(dir *codec.Source) *checkpoint {
	return &checkpoint{dir: dir, byName: map[string]*item{}, files: map[filePlace]*nested.Dict{}}
}

// item is one value of the saved state.
type item struct {
	name   string
	path   []any
	dtype  tensor.DType // empty if it is no tensor
	shape  []int
	chunks []codec.Embedded
	starts map[string]bool // of the chunks, which ranks may repeat
}

// bytesOf returns the size of the elements of a chunk. A vast shape overflows, and then fits no chunk.
func (it *item) bytesOf(shape []int) int64 {
	size := int64(it.dtype.Size())
	for _, n := range shape {
		size *= int64(n)
	}
	return size
}

// attributes returns the state of a dataclass, or nil.
func attributes(v any) *nested.Dict {
	o, _ := v.(*nested.Object)
	if o == nil {
		return nil
	}
	state, _ := o.State.(*nested.Dict)
	return state
}

// get returns the zero value unless d has a T at key.
func get[T any](d *nested.Dict, key any) T {
	v, _ := d.Get(key)
	typed, _ := v.(T)
	return typed
}

var errMalformed = codec.Errorf(codec.ErrDamaged, "this is not the metadata of a distributed checkpoint")

// location is how the metadata names a chunk.
type location struct{ name, start string }

func (c *checkpoint) readMetadata(name string) error {
	in, err := c.dir.Sibling(name)
	if err != nil {
		return err
	}
	_, err = in.Untracked().DecodeWith(metadataDecoder{c: c})
	return err
}

// metadataDecoder adds the items of one file to a checkpoint.
type metadataDecoder struct {
	Codec
	c *checkpoint
}

func (d metadataDecoder) Decode(src *codec.Source) (any, error) {
	tree, err := pickle.Codec{}.Decode(src)
	if err != nil {
		return nil, err
	}
	return nil, d.c.addItems(attributes(tree))
}

func (c *checkpoint) addItems(metadata *nested.Dict) error {
	described := get[*nested.Dict](metadata, "state_dict_metadata")
	if described == nil {
		return errMalformed
	}
	stored := map[location]*nested.Dict{}
	for index, where := range get[*nested.Dict](metadata, "storage_data").All() {
		start, err := c.dims(attributes(index), "offset")
		if err != nil {
			return err
		}
		stored[location{get[string](attributes(index), "fqn"), fmt.Sprint(start)}] = attributes(where)
	}
	for key, description := range described.All() {
		name, ok := key.(string)
		if !ok {
			return errMalformed
		}
		it, err := c.item(name, attributes(description), get[nested.Tuple](get[*nested.Dict](metadata, "planner_data"), name))
		if err == nil {
			err = c.addChunks(it, attributes(description), stored)
		}
		if err != nil {
			return codec.AtKey(err, name)
		}
	}
	return nil
}

// item returns the item of that name, which an earlier rank may have described.
func (c *checkpoint) item(name string, description *nested.Dict, path nested.Tuple) (*item, error) {
	if it := c.byName[name]; it != nil {
		return it, nil
	}
	budget := c.dir.Budget()
	it := &item{name: name, path: path, starts: map[string]bool{}}
	if len(path) == 0 {
		it.path = []any{name}
	}
	if err := cmp.Or(budget.CheckDepth(len(path)), budget.CountValues(2*int64(len(it.path)))); err != nil {
		return nil, err
	}
	c.byName[name] = it
	c.items = append(c.items, it)
	properties := get[*nested.Object](description, "properties")
	if properties == nil {
		return it, nil
	}
	named := get[*nested.Object](attributes(properties), "dtype") // as old releases have it
	if state, ok := properties.State.(nested.Tuple); ok && len(state) > 0 {
		named, _ = state[0].(*nested.Object)
	}
	if named == nil {
		return nil, errMalformed
	}
	var err error
	it.dtype, err = tensor.ParseDType(named.Class.Name)
	if err != nil {
		return nil, codec.Errorf(errors.ErrUnsupported, "the dtype %.200q is not known", named.Class.String())
	}
	it.shape, err = c.dims(description, "size")
	return it, err
}

func (c *checkpoint) addChunks(it *item, description *nested.Dict, stored map[location]*nested.Dict) error {
	boxes, _ := nested.Items(get[any](description, "chunks"))
	if it.dtype == "" {
		boxes = []any{nil}
	}
	for _, box := range boxes {
		start, err := c.dims(attributes(box), "offsets")
		if err != nil {
			return err
		}
		shape, err := c.dims(attributes(box), "sizes")
		if err != nil {
			return err
		}
		at := location{it.name, fmt.Sprint(start)}
		// A rank has an empty chunk when there are more ranks than rows.
		if stored[at] != nil && !it.starts[at.start] && !slices.Contains(shape, 0) {
			it.starts[at.start] = true
			chunk, err := c.chunk(it, stored[at], start, shape)
			if err != nil {
				return err
			}
			it.chunks = append(it.chunks, chunk)
		}
	}
	return nil
}

// dims returns the torch.Size at key, which is empty if there is none.
func (c *checkpoint) dims(d *nested.Dict, key string) ([]int, error) {
	budget := c.dir.Budget()
	items, _ := nested.Items(get[any](d, key))
	if err := cmp.Or(budget.CheckRank(len(items)), budget.CountValues(1+int64(len(items))), c.dir.Context().Err()); err != nil {
		return nil, err
	}
	dims := make([]int, len(items))
	for i, item := range items {
		n, ok := item.(int64)
		if !ok || n < 0 {
			return nil, errMalformed
		}
		if n > math.MaxInt {
			return nil, codec.Errorf(codec.ErrLimit, "the dimension %d is too large for this machine's int", n)
		}
		dims[i] = int(n)
	}
	return dims, nil
}
