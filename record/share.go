package record

import (
	"errors"
	"reflect"
	"slices"

	"github.com/tensorio/tensorio/internal/core/saturate"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/engine/mem"
	"github.com/tensorio/tensorio/internal/tree/prepare"
)

// Share has [Decode] make slices views of the tree's memory or mapping, wherever
// the dtype, the order and the alignment allow, and copies elsewhere. The report
// has a note for each, [Viewed] or [Copied]. No slice is filled in place. A later
// load replaces the views, and does not write through them.
//
// A view of a mapped file is read-only and dies with the file, as one from
// tensor.View does, and no checksum is verified. [Load] closes its file, so
// there every slice is a copy.
func Share() Option { return func(s *settings) { s.share = true } }

var (
	errViewed    = errors.New("it shares the tensor's memory")
	errCloses    = errors.New("record.Load closes the file; use registry.Open with codec.Mmap, and record.Decode")
	errUnaligned = errors.New("its elements are not aligned")
	errEmpty     = errors.New("it has no elements")
)

// hasSlice reports whether one of the first levels of t is a slice.
func hasSlice(t reflect.Type, levels int) bool {
	return levels > 0 && (t.Kind() == reflect.Slice || hasSlice(t.Elem(), levels-1))
}

// planView makes f a view if it can be one, and notes which it is.
func (p *planner) planView(f *fill, s slot) {
	element, _ := prepare.Element(s.v.Type())
	var err error
	f.view, err = p.viewOf(f.array, element)
	if p.report == nil {
		return
	}
	note := Problem{Kind: Viewed, FileKey: fileKey(f.node), Key: f.node.Key(), Field: s.at.String(), Err: errViewed}
	if err != nil {
		note.Kind = Copied
		note.Err = err
	}
	p.notes = append(p.notes, problem{Problem: note})
}

// viewOf returns a's elements where they lie, or why a field cannot have them.
func (p *planner) viewOf(a *array.Array, element reflect.Type) ([]byte, error) {
	if p.owned != nil {
		return nil, errCloses
	}
	data, err := a.Direct()
	switch {
	case err != nil:
		return nil, err
	case len(data) == 0:
		return nil, errEmpty
	case mem.Address(data)%uintptr(element.Align()) != 0:
		return nil, errUnaligned
	}
	return data, nil
}

// makeViews carries out the fills that are views, and leaves the others.
func (p *planner) makeViews() error {
	var views []*fill
	var arrays []*array.Array
	headers := int64(0) // of the rows, which are new memory
	for _, f := range p.fills {
		if f.view != nil {
			views = append(views, f)
			arrays = append(arrays, f.array)
			headers = saturate.Add(headers, allocSize(f.made.Type(), f.shape)-f.array.Size())
		}
	}
	if views == nil {
		return nil
	}
	if err := p.scope.Limits.CheckExpansion(headers, array.Stored(arrays...)); err != nil {
		return err
	}
	if err := p.scope.CheckAlloc(headers); err != nil {
		return err
	}
	for _, f := range views {
		f.array.Storage().Share()
		mem.MarkView(f.array.Storage().Memory()) // a mapping is marked when it is made
		carve(f.made, f.shape, f.viewBacking)
	}
	p.fills = slices.DeleteFunc(p.fills, func(f *fill) bool { return f.view != nil })
	return nil
}

// viewBacking returns one level of a view: the elements for the last, and new rows for the others.
func (f *fill) viewBacking(t reflect.Type, count int) reflect.Value {
	if _, rank := prepare.Element(t); hasSlice(t.Elem(), rank-1) {
		return reflect.MakeSlice(t, count, count)
	}
	return reflect.SliceAt(t.Elem(), reflect.ValueOf(f.view).UnsafePointer(), count).Convert(t)
}
