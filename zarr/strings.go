package zarr

import (
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"io/fs"
	"slices"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/nested"
)

// strings reads all of an array of strings, as lists of lists.
func (a *array) strings(depth int) (any, error) {
	budget, counts := a.src.Budget(), chunkCounts(a.shape, a.chunkShape)
	if err := cmp.Or(budget.CheckDepth(depth+len(a.shape)-1), budget.CheckMembers(product(counts))); err != nil {
		return nil, err
	}
	for k := range a.shape {
		if err := budget.CountValues(product(a.shape[:k+1])); err != nil {
			return nil, err
		}
	}
	// The chunks come first, since only they show whether the shape is more than a claim.
	chunks, stored := map[int64][]any{}, int64(0)
	for number := range product(counts) {
		items, err := a.readStrings(indexOf(number, counts))
		if err != nil {
			return nil, err
		}
		if items != nil {
			chunks[number] = items
			stored += int64(len(items))
		}
	}
	const itemSize = 16
	values := product(slices.DeleteFunc(slices.Clone(a.shape), func(n int) bool { return n == 0 }))
	if err := budget.CheckCopies(itemSize*values, itemSize*stored); err != nil {
		return nil, err
	}
	fill, err := a.fillString()
	if err != nil {
		return nil, err
	}
	strides := a.strides(1)
	var build func(axis int, number, offset int64) any
	build = func(axis int, number, offset int64) any {
		if axis == len(a.shape) {
			if items := chunks[number]; items != nil {
				return items[offset]
			}
			return fill
		}
		items, length := make([]any, a.shape[axis]), a.chunkShape[axis]
		for i := range items {
			items[i] = build(axis+1, number*int64(counts[axis])+int64(i/length), offset+int64(i%length)*strides[axis])
		}
		return nested.NewList(items...)
	}
	return build(0, 0, 0), nil
}

func (a *array) fillString() (any, error) {
	text, ok := a.fill.(string)
	switch {
	case !a.isBinary && !ok && a.fill != nil:
		return nested.Repr(a.fill), nil // as zarr-python reads the 0 that its older releases wrote
	case !a.isBinary:
		return text, nil
	}
	b, err := base64.StdEncoding.DecodeString(text)
	if err != nil {
		return nil, damaged("the fill value %.100q is not base64", text)
	}
	return b, nil
}

// readStrings returns the items of a chunk as they are stored, or nil if it is absent.
func (a *array) readStrings(index []int) ([]any, error) {
	c, err := a.find(a.src.Context(), index)
	if err != nil || c.Absent > 0 {
		return nil, err
	}
	b, err := a.src.ReadChunk(a.src.Context(), c)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	count := product(a.chunkShape)
	if int64(len(b))/4 <= count || int64(binary.LittleEndian.Uint32(b)) != count {
		return nil, damaged("the chunk %v does not have its %d strings", index, count)
	}
	if err := a.src.Budget().Reserve(int64(len(b)) + 32*count); err != nil {
		return nil, err
	}
	items := make([]any, count)
	b = b[4:]
	for i := range items {
		if len(b) < 4 || int64(binary.LittleEndian.Uint32(b)) > int64(len(b)-4) {
			return nil, codec.Errorf(codec.ErrTruncated, "the chunk %v ends in its string %d", index, i)
		}
		end := 4 + int(binary.LittleEndian.Uint32(b))
		if a.isBinary {
			items[i] = slices.Clone(b[4:end])
		} else {
			items[i] = string(b[4:end])
		}
		b = b[end:]
	}
	if len(b) > 0 {
		return nil, damaged("the chunk %v has %d bytes after its strings", index, len(b))
	}
	return items, nil
}
