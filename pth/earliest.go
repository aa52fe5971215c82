package pth

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/engine/storage"
	"github.com/tensorio/tensorio/internal/file/source"
	"github.com/tensorio/tensorio/internal/file/tarfile"
	"github.com/tensorio/tensorio/internal/python/classes/torch"
	"github.com/tensorio/tensorio/internal/python/pickle/unpickle"
	"github.com/tensorio/tensorio/nested"
)

// tarCheckpoint is the format of PyTorch's first releases: a tar archive with a table
// of storages, a table of tensors, and a pickle that refers to both by key.
type tarCheckpoint struct {
	loader *unpickle.Loader
	file   *storage.File
	in     *unpickle.Input
	byKey  map[int64]any
}

// tarNames are the members of such a checkpoint, in the order in which they are read.
var tarNames = []string{"storages", "tensors", "pickle"}

func isTarCheckpoint(in *source.Source) bool {
	_, err := tarMembers(in)
	return err == nil
}

func tarMembers(in *source.Source) ([]tarfile.Entry, error) {
	listing, err := tarfile.Read(in)
	if err != nil {
		return nil, err
	}
	members := make([]tarfile.Entry, len(tarNames))
	for i, name := range tarNames {
		at := slices.IndexFunc(listing.Entries, func(e tarfile.Entry) bool { return e.Name == name && e.Kind == tarfile.File })
		if at < 0 {
			return nil, cmp.Or(listing.Err, fault.Unsupported("this tar archive lacks the members of a PyTorch checkpoint (%s); "+
				"open it with package registry, or unpack it first", strings.Join(tarNames, ", ")))
		}
		members[i] = listing.Entries[at]
	}
	return members, nil
}

func readTar(l *unpickle.Loader, in *source.Source, f *storage.File) (root any, err error) {
	members, err := tarMembers(in)
	if err != nil {
		return nil, err
	}
	c := &tarCheckpoint{loader: l, file: f, byKey: map[int64]any{}}
	readers := []func() error{
		c.readStorages,
		func() error { return c.readTable(c.addTensor) },
		func() (err error) { root, err = l.Run(c.in, c.persistentLoad); return err },
	}
	for i, read := range readers {
		c.in = l.FromFile(f, members[i].Offset, members[i].Offset+members[i].Size)
		if err := read(); err != nil {
			return nil, fault.AtKey(err, tarNames[i])
		}
	}
	return root, nil
}

// readTable reads a count, and that many entries, each of which starts with a pickled key and two more values.
func (c *tarCheckpoint) readTable(read func(entry nested.Tuple) (any, error)) error {
	v, err := c.loader.Run(c.in, nil)
	count, ok := v.(int64)
	if err == nil && !ok {
		err = fault.Damaged("expected a count, but found %.100s", nested.Repr(v))
	}
	for i := int64(0); i < count && err == nil; i++ {
		v, err = c.loader.Run(c.in, nil)
		if err == nil {
			err = c.add(v, 3, read)
		}
	}
	return err
}

func (c *tarCheckpoint) add(v any, length int, read func(entry nested.Tuple) (any, error)) (err error) {
	if entry, _ := v.(nested.Tuple); len(entry) == length {
		if key, ok := keyOf(entry[0]); ok {
			c.byKey[key], err = read(entry)
			return err
		}
	}
	return fault.Damaged("expected a key and %d values, but found %.100s", length-1, nested.Repr(v))
}

// keyOf accepts an integer, or a string of its digits.
func keyOf(v any) (int64, bool) {
	if digits, ok := v.(string); ok && len(digits) < 20 {
		key, err := strconv.ParseInt(digits, 10, 64)
		return key, err == nil
	}
	key, ok := v.(int64)
	return key, ok
}

func (c *tarCheckpoint) find(v any) any {
	if key, ok := keyOf(v); ok {
		return c.byKey[key]
	}
	return nil
}

func (c *tarCheckpoint) storage(key any) (*torch.Storage, error) {
	s, ok := c.find(key).(*torch.Storage)
	if !ok {
		return nil, fault.Damaged("there is no storage %.100s", nested.Repr(key))
	}
	return s, nil
}

func (c *tarCheckpoint) readStorages() error {
	if err := c.readTable(c.addStorage); err != nil {
		return err
	}
	list, err := c.loader.Run(c.in, nil)
	views, _ := nested.Items(list)
	for i := 0; i < len(views) && err == nil; i++ {
		err = c.add(views[i], 4, func(view nested.Tuple) (any, error) { // key, root, offset, count
			root, err := c.storage(view[1])
			if err != nil {
				return nil, err
			}
			return root.Part(view[2], view[3])
		})
	}
	return err
}

// addStorage takes (key, location, class), and reads a count and the elements.
func (c *tarCheckpoint) addStorage(entry nested.Tuple) (any, error) {
	s, err := torch.NewStorage(c.loader, entry[2], c.in.Int64())
	if err != nil {
		return nil, err
	}
	offset := c.in.Offset()
	c.in.Skip(s.Size())
	if c.in.Err() != nil {
		return nil, c.in.Err()
	}
	s.Bytes, err = c.file.Stretch(offset, s.Size())
	return s, err
}

// addTensor takes (key, storage, class), and reads a rank, sizes, strides and an offset.
func (c *tarCheckpoint) addTensor(entry nested.Tuple) (any, error) {
	rank := int(int32(c.in.Int64())) // the high four bytes are padding
	err := c.loader.Scope().Limits.CheckRank(rank)
	if rank < 0 {
		err = fault.Damaged("a tensor has the negative rank %d", rank)
	}
	var shape []int
	var strides []int64
	for len(shape) < rank && err == nil && c.in.Err() == nil {
		var dim int
		dim, err = array.Dim(c.in.Int64())
		shape = append(shape, dim)
	}
	for range shape {
		strides = append(strides, c.in.Int64())
	}
	offset := c.in.Int64()
	if err == nil {
		err = c.in.Err()
	}
	if err != nil {
		return nil, err
	}
	if rank == 0 { // rank 0 meant empty: PyTorch had no scalars yet
		return torch.EmptyTensor(c.loader, entry[2])
	}
	s, err := c.storage(entry[1])
	if err != nil {
		return nil, err
	}
	return s.Tensor(offset, shape, strides)
}

// persistentLoad resolves a persistent id: a key, or (class, file, source).
func (c *tarCheckpoint) persistentLoad(id any) (any, error) {
	if class, ok := id.(nested.Tuple); ok && len(class) > 0 {
		return class[0], nil
	}
	if v := c.find(id); v != nil {
		return v, nil
	}
	return nil, fault.Damaged("there is no tensor or storage %.100s", nested.Repr(id))
}
