package record

import (
	"cmp"
	"errors"
	"slices"

	"github.com/tensorio/tensorio/internal/array"
	"github.com/tensorio/tensorio/internal/config"
	"github.com/tensorio/tensorio/internal/dtype"
	"github.com/tensorio/tensorio/internal/fault"
	"github.com/tensorio/tensorio/internal/mem"
	"github.com/tensorio/tensorio/internal/storage"
)

// lateCall is work that needs the tensors, such as a user's converter.
type lateCall struct {
	node *node
	at   *place
	call func() error
}

// commit reads all that the plan asks for in one batch, and then sets the
// fields. A value that does not fit is a problem; any other failure is the error.
func (p *planner) commit() error {
	err := p.config.Canceled()
	if err == nil {
		err = p.read()
	}
	if err != nil {
		return p.blame(err)
	}
	for _, late := range p.late {
		if err := late.call(); err != nil {
			p.reject(late.node, slot{at: late.at}, err)
		}
	}
	if len(p.problems) == 0 {
		for _, set := range p.sets {
			set()
		}
	}
	return nil
}

// blame makes a problem of an element that does not fit its field.
func (p *planner) blame(err error) error {
	located, ok := errors.AsType[*fault.Error](err)
	if !ok || !errors.Is(err, fault.ErrType) {
		return err
	}
	for _, f := range p.fills {
		if fileKey(f.node) == located.Key {
			p.reject(f.node, slot{at: f.at}, located.Err)
			return nil
		}
	}
	return err
}

func (p *planner) read() error {
	var whole []*array.Array
	var adopt func()
	if p.owns {
		whole, adopt = p.planOwnership()
	} else {
		p.lend()
	}
	for _, a := range whole {
		if err := a.Broken(); err != nil {
			return err
		}
	}
	if err := p.afford(); err != nil {
		return err
	}
	if err := p.stage(); err != nil {
		return err
	}
	reads := make([]array.Read, 0, len(p.fills))
	for _, f := range p.fills {
		if len(f.rows) > 1 {
			// Rows that lie anywhere are streamed, which takes no memory of the tensor's size.
			if err := f.array.Stream(dtype.Native, scatter(f.rows)); err != nil {
				return fault.AtKey(err, fileKey(f.node))
			}
			continue
		}
		reads = append(reads, array.Read{Array: f.array, Dst: f.destination(), Key: fileKey(f.node)})
	}
	if err := array.Load(whole, p.config, reads...); err != nil {
		return err
	}
	if adopt != nil {
		adopt()
	}
	return nil
}

func (f *fill) destination() []byte {
	switch {
	case f.made.IsValid():
		return allocate(f.made, f.shape, true)
	case f.rows == nil:
		f.rows = [][]byte{mem.Alloc(int(f.array.Size()))}
	}
	return f.rows[0]
}

// result returns what a fill with no destination has read.
func (f *fill) result(c *config.Config) *array.Array {
	layout := array.Layout{DType: f.array.DType(), Order: dtype.Native, Shape: f.array.Shape()}
	a, _ := array.New(storage.InMemory(f.rows[0], c.Detached()), layout) // the memory has just its size
	a.SetOrigin(f.array.Origin())
	return a
}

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

// afford checks all the new memory at once, the headers of rows included.
func (p *planner) afford() error {
	arrays, extra := make([]*array.Array, 0, len(p.fills)), int64(0)
	for _, f := range p.fills {
		if f.rows == nil {
			arrays = append(arrays, f.array)
		}
		if f.made.IsValid() {
			extra = config.Sum(extra, max(0, footprint(f.made.Type(), f.shape)-f.array.Size()))
		}
	}
	return array.Afford(extra, arrays...)
}

// span is memory of the destination that a fill will overwrite.
type span struct {
	from, to uintptr
	fill     *fill
}

func (p *planner) spans() (spans []span) {
	for _, f := range p.fills {
		for _, row := range f.rows {
			from := mem.Address(row)
			if last := len(spans) - 1; last >= 0 && spans[last].fill == f && spans[last].to == from {
				spans[last].to += uintptr(len(row))
			} else if len(row) > 0 {
				spans = append(spans, span{from, from + uintptr(len(row)), f})
			}
		}
	}
	slices.SortStableFunc(spans, func(a, b span) int { return cmp.Compare(a.from, b.from) })
	return spans
}

// checkOverlaps refuses destinations in which one value would overwrite another.
func (p *planner) checkOverlaps() {
	overlapped := map[*fill]*fill{}
	var furthest span
	for _, s := range p.spans() {
		if s.from < furthest.to {
			overlapped[s.fill] = furthest.fill
		}
		if s.to > furthest.to {
			furthest = s
		}
	}
	for _, f := range p.fills {
		if other, ok := overlapped[f]; ok && other == f {
			p.reject(f.node, slot{at: f.at}, fault.Shape("the field's rows overlap"))
		} else if ok {
			p.reject(f.node, slot{at: f.at}, fault.Shape("the field's memory overlaps that of %v", other.at))
		}
	}
	first := map[any]*place{}
	for _, ptr := range p.pointers {
		if other, ok := first[ptr.to.Interface()]; ok {
			err := fault.Shape("the field overlaps %v, which points to the same %v", other, ptr.to.Type().Elem())
			p.problems = append(p.problems, problem{Problem: Problem{Kind: WrongShape, Field: ptr.at.String(), Err: err}})
		}
		first[ptr.to.Interface()] = ptr.at
	}
}

// stage copies the sources that lie in memory which is about to be overwritten.
func (p *planner) stage() error {
	if p.owns {
		return nil // the file's memory is new
	}
	spans := p.spans()
	for _, f := range p.fills {
		if len(spans) == 0 || !mayOverlap(f.array, spans) {
			continue
		}
		data, err := f.array.Bytes(dtype.Native)
		if err == nil {
			f.array, err = array.Wrap(data, f.array.DType(), dtype.Native, f.array.Shape())
		}
		if err != nil {
			return fault.AtKey(err, fileKey(f.node))
		}
	}
	return nil
}

func mayOverlap(a *array.Array, spans []span) bool {
	s := a.Storage()
	if !s.IsMemory() {
		return s.Computed() != nil
	}
	from := mem.Address(s.Memory())
	i, _ := slices.BinarySearchFunc(spans, from+1, func(s span, at uintptr) int { return cmp.Compare(s.to, at) })
	return i < len(spans) && spans[i].from < from+uintptr(s.Size())
}
