package pth

import (
	"strconv"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/engine/storage"
	"github.com/tensorio/tensorio/internal/python/classes/torch"
	"github.com/tensorio/tensorio/internal/python/pickle/unpickle"
	"github.com/tensorio/tensorio/nested"
)

// earliest is a checkpoint of the first releases: a tar archive with a table
// of storages, a table of tensors, and a pickle that refers to both by key.
type earliest struct {
	loader *unpickle.Loader
	file   *storage.File
	in     *unpickle.Input
	byKey  map[int64]any
}

func readTar(l *unpickle.Loader, f *storage.File) (root any, err error) {
	names := []string{"storages", "tensors", "pickle"}
	members, err := tarMembers(f, names...)
	if err != nil {
		return nil, err
	}
	e := &earliest{loader: l, file: f, byKey: map[int64]any{}}
	readers := []func() error{
		e.readStorages,
		func() error { return e.table(e.addTensor) },
		func() (err error) { root, err = l.Run(e.in, e.load); return err },
	}
	for i, read := range readers {
		e.in = l.FromFile(f, members[i].from, members[i].to)
		if err := read(); err != nil {
			return nil, fault.AtKey(err, names[i])
		}
	}
	return root, nil
}

// table reads a count, and that many entries, each of which starts with a pickled key and two more values.
func (e *earliest) table(read func(entry nested.Tuple) (any, error)) error {
	v, err := e.loader.Run(e.in, nil)
	count, ok := v.(int64)
	if err == nil && !ok {
		err = fault.Damaged("expected a count, but found %.100s", nested.Repr(v))
	}
	for i := int64(0); i < count && err == nil; i++ {
		if v, err = e.loader.Run(e.in, nil); err == nil {
			err = e.add(v, 3, read)
		}
	}
	return err
}

func (e *earliest) add(v any, length int, read func(entry nested.Tuple) (any, error)) (err error) {
	if entry, _ := v.(nested.Tuple); len(entry) == length {
		if key, ok := keyOf(entry[0]); ok {
			e.byKey[key], err = read(entry)
			return err
		}
	}
	return fault.Damaged("expected a key and %d values, but found %.100s", length-1, nested.Repr(v))
}

// keyOf takes an integer, or its digits.
func keyOf(v any) (int64, bool) {
	if digits, ok := v.(string); ok && len(digits) < 20 {
		key, err := strconv.ParseInt(digits, 10, 64)
		return key, err == nil
	}
	key, ok := v.(int64)
	return key, ok
}

func (e *earliest) find(v any) any {
	if key, ok := keyOf(v); ok {
		return e.byKey[key]
	}
	return nil
}

func (e *earliest) storage(key any) (*torch.Storage, error) {
	s, ok := e.find(key).(*torch.Storage)
	if !ok {
		return nil, fault.Damaged("there is no storage %.100s", nested.Repr(key))
	}
	return s, nil
}

func (e *earliest) readStorages() error {
	if err := e.table(e.addStorage); err != nil {
		return err
	}
	list, err := e.loader.Run(e.in, nil)
	views, _ := nested.Items(list)
	for i := 0; i < len(views) && err == nil; i++ {
		err = e.add(views[i], 4, func(view nested.Tuple) (any, error) { // key, root, offset, count
			root, err := e.storage(view[1])
			if err != nil {
				return nil, err
			}
			return root.Part(view[2], view[3])
		})
	}
	return err
}

// addStorage takes (key, location, class), and reads a count and the elements.
func (e *earliest) addStorage(entry nested.Tuple) (any, error) {
	s, err := torch.NewStorage(e.loader, entry[2], e.in.Int64())
	if err != nil {
		return nil, err
	}
	offset := e.in.Offset()
	if e.in.Skip(s.Size()); e.in.Err() != nil {
		return nil, e.in.Err()
	}
	s.Bytes, err = e.file.Stretch(offset, s.Size())
	return s, err
}

// addTensor takes (key, storage, class), and reads a rank, sizes, strides and an offset.
func (e *earliest) addTensor(entry nested.Tuple) (any, error) {
	rank := int(int32(e.in.Int64())) // the other four bytes mean nothing
	err := e.loader.Scope().Limits.CheckRank(rank)
	if rank < 0 {
		err = fault.Damaged("a tensor has the negative rank %d", rank)
	}
	var shape []int
	var strides []int64
	for len(shape) < rank && err == nil && e.in.Err() == nil {
		var dim int
		dim, err = array.Dim(e.in.Int64())
		shape = append(shape, dim)
	}
	for range shape {
		strides = append(strides, e.in.Int64())
	}
	offset := e.in.Int64()
	if err == nil {
		err = e.in.Err()
	}
	if err != nil {
		return nil, err
	}
	if rank == 0 { // there were no scalars yet
		return torch.EmptyTensor(e.loader, entry[2])
	}
	s, err := e.storage(entry[1])
	if err != nil {
		return nil, err
	}
	return s.Tensor(offset, shape, strides)
}

// load takes a key, or (class, file, source).
func (e *earliest) load(id any) (any, error) {
	if class, ok := id.(nested.Tuple); ok && len(class) > 0 {
		return class[0], nil
	}
	if v := e.find(id); v != nil {
		return v, nil
	}
	return nil, fault.Damaged("there is no tensor or storage %.100s", nested.Repr(id))
}
