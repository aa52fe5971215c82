package record

import (
	"cmp"
	"errors"
	"reflect"
	"slices"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/saturate"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/engine/mem"
	"github.com/tensorio/tensorio/internal/engine/storage"
	"github.com/tensorio/tensorio/internal/file/source"
	"github.com/tensorio/tensorio/tensor"
)

// committer is the third part of a load. It reads all that a plan asks for in
// one batch, and then sets the fields. It knows nothing of keys or tags.
type committer struct {
	plan
	scope      *scope.Scope
	file       *source.File // set if it will be closed, so that the caller's tensors must be in memory
	castFloats dtype.Type
}

// commit returns a failure for each value that does not fit its field, and an error for anything else.
func (c *committer) commit() (failures []failure, err error) {
	if err := c.read(); err != nil {
		return c.blameField(err)
	}
	for _, call := range c.calls {
		if err := c.scope.Canceled(); err != nil {
			return nil, err
		}
		if err := call.run(); err != nil {
			failures = append(failures, failure{call.site, err})
		}
	}
	if len(failures) > 0 {
		return failures, nil
	}
	for _, to := range c.assignments {
		v := reflect.ValueOf((*tensor.Tensor)(to.array))
		if to.dst.Kind() == reflect.Struct {
			v = v.Elem()
		}
		to.dst.Set(v)
	}
	for _, set := range c.sets {
		set()
	}
	return nil, nil
}

// blameField attributes a read's error to its field if an element was out of range. It returns other errors as they are.
func (c *committer) blameField(err error) ([]failure, error) {
	if located, ok := errors.AsType[*fault.Error](err); ok && errors.Is(err, fault.ErrType) {
		for _, f := range c.fills {
			if f.node.FileKey() == located.Key {
				return []failure{{f.site, located.Err}}, nil
			}
		}
	}
	return nil, err
}

func (c *committer) read() error {
	if err := cmp.Or(c.scope.Canceled(), c.makeViews()); err != nil {
		return err
	}
	if c.file != nil {
		return c.readAndOwn()
	}
	// The fields and the tree will hold the same tensors. A later load into those fields must not overwrite the tree.
	for _, to := range c.assignments {
		if s := to.array.Storage(); s != nil && to.node.Tensors > 0 {
			s.Share()
		}
	}
	reads, err := c.batch()
	if err != nil {
		return err
	}
	return array.ReadAll(reads, dtype.Native)
}

// batch allocates the fills' memory, and returns their reads. A fill of several
// rows is streamed at once instead, which takes no buffer of the tensor's size.
func (c *committer) batch() ([]array.Read, error) {
	reserved, err := c.checkAlloc()
	if err == nil {
		err = c.bufferRecords(reserved)
	}
	if err == nil && c.file == nil {
		err = c.isolateSources()
	}
	if err != nil {
		return nil, err
	}
	var streamed []*array.Array
	for _, f := range c.fills {
		if len(f.rows) > 1 {
			streamed = append(streamed, f.array)
		}
	}
	var queue array.Queue
	queue.Expect(streamed, dtype.Native)
	defer queue.Close()
	reads := make([]array.Read, 0, len(c.fills))
	for i, f := range c.fills {
		if err := c.scope.Poll(int64(i)); err != nil {
			return nil, err
		}
		if len(f.rows) <= 1 {
			reads = append(reads, array.Read{Array: f.array, Dst: f.destination(), Key: f.node.FileKey()})
		} else if err := queue.Stream(f.array, dtype.Native, scatter(f.rows)); err != nil {
			return nil, fault.AtKey(err, f.node.FileKey())
		}
	}
	return reads, nil
}

// checkAlloc checks all the new memory at once, the headers of rows included, and returns its size.
func (c *committer) checkAlloc() (int64, error) {
	arrays, headers := make([]*array.Array, 0, len(c.fills)), int64(0)
	for _, f := range c.fills {
		if f.rows == nil {
			arrays = append(arrays, f.array)
		}
		headers = saturate.Add(headers, f.headerBytes())
	}
	if err := array.CheckAlloc(headers, arrays...); err != nil {
		return 0, err
	}
	// That checked the file's limits. The call may have stricter ones.
	size, err := array.CheckTotal(&c.scope.Limits, headers, arrays)
	return size, cmp.Or(err, c.scope.CheckAlloc(size))
}

// makeViews carries out the fills that are views, and removes them from the plan.
func (c *committer) makeViews() error {
	var views []*fill
	var arrays []*array.Array
	headers := int64(0)
	for _, f := range c.fills {
		if f.view != nil {
			views = append(views, f)
			arrays = append(arrays, f.array)
			headers = saturate.Add(headers, f.headerBytes())
		}
	}
	if views == nil {
		return nil
	}
	if err := cmp.Or(c.scope.Limits.CheckExpansion(headers, array.Stored(arrays...)), c.scope.CheckAlloc(headers)); err != nil {
		return err
	}
	for _, f := range views {
		f.array.Storage().Share()
		mem.MarkView(f.array.Storage().Memory()) // a mapping is marked when it is made
		allocateOver(f.made, f.shape, f.view)
	}
	c.fills = slices.DeleteFunc(c.fills, func(f *fill) bool { return f.view != nil })
	return nil
}

// bufferRecords reads into memory the structured arrays of which many columns are wanted,
// since each column takes a pass over all the records. Reserved is the memory that the fills need.
func (c *committer) bufferRecords(reserved int64) error {
	const maxPasses = 32
	columns := map[*storage.Storage][]*fill{}
	for _, f := range c.fills {
		if s := f.array.Storage(); s != nil && c.records[s] && !s.IsMemory() {
			columns[s] = append(columns[s], f)
		}
	}
	for s, fills := range columns {
		spanned := int64(0)
		for _, f := range fills {
			from, to := f.array.Span()
			spanned = saturate.Add(spanned, to-from)
		}
		whole, err := array.BytesOf(s)
		if err != nil || spanned/maxPasses <= s.Size() || cmp.Or(array.CheckAlloc(reserved, whole), c.scope.CheckAlloc(reserved+s.Size())) != nil {
			continue // the passes are few, or the limits leave no room for a copy
		}
		data, err := whole.Under(c.scope).Bytes(dtype.Native)
		if err != nil {
			return err
		}
		reserved += s.Size()
		buffer := storage.InMemory(data, s.Scope())
		for _, f := range fills {
			f.array = f.array.Over(buffer)
		}
	}
	return nil
}

// isolateSources prepares to read from a caller's tree. Each read takes this call's context,
// and a tensor is copied first if it lies in memory that a fill will overwrite.
func (c *committer) isolateSources() error {
	spans := c.spans()
	for _, f := range c.fills {
		f.array = f.array.Under(c.scope)
		if len(spans) == 0 || !slices.ContainsFunc(array.Sources(f.array), func(s *storage.Storage) bool { return mayOverlap(s, spans) }) {
			continue
		}
		data, err := f.array.Bytes(dtype.Native)
		if err == nil {
			f.array, err = array.Wrap(data, f.array.DType(), dtype.Native, f.array.Shape())
		}
		if err != nil {
			return fault.AtKey(err, f.node.FileKey())
		}
	}
	return nil
}

func mayOverlap(s *storage.Storage, spans []span) bool {
	if !s.IsMemory() {
		return s.IsComputed()
	}
	from := mem.Address(s.Memory())
	i, _ := slices.BinarySearchFunc(spans, from+1, func(s span, at uintptr) int { return cmp.Compare(s.to, at) })
	return i < len(spans) && spans[i].from < from+uintptr(s.Size())
}

// scatter returns a function that copies a stream of bytes into the rows.
func scatter(rows [][]byte) func([]byte) error {
	var row []byte
	return func(piece []byte) error {
		for len(piece) > 0 {
			if len(row) == 0 {
				row, rows = rows[0], rows[1:]
			}
			n := copy(row, piece)
			row, piece = row[n:], piece[n:]
		}
		return nil
	}
}
