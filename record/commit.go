package record

import (
	"cmp"
	"errors"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/saturate"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/engine/mem"
	"github.com/tensorio/tensorio/internal/engine/storage"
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
	err := p.scope.Canceled()
	if err == nil {
		err = p.read()
	}
	if err != nil {
		return p.rejectMisfit(err)
	}
	for _, late := range p.late {
		if err := p.scope.Canceled(); err != nil {
			return err
		}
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

// rejectMisfit makes a problem of an element that does not fit its field.
func (p *planner) rejectMisfit(err error) error {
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
	if err := p.makeViews(); err != nil {
		return err
	}
	var whole []*array.Array
	var adopt func()
	if p.owned != nil {
		whole, adopt = p.planOwnership()
	} else {
		p.markShared()
	}
	for _, a := range whole {
		if err := a.Broken(); err != nil {
			return err
		}
	}
	reserved, err := p.checkAlloc()
	if err != nil {
		return err
	}
	if err := p.bufferRecords(reserved); err != nil {
		return err
	}
	if p.owned == nil {
		for _, f := range p.fills {
			f.array = f.array.Under(p.scope)
		}
	}
	if err := p.copyOverlapping(); err != nil {
		return err
	}
	reads := make([]array.Read, 0, len(p.fills))
	for i, f := range p.fills {
		if err := p.scope.Poll(int64(i)); err != nil {
			return err
		}
		if len(f.rows) > 1 {
			// Rows that lie anywhere are streamed, which takes no memory of the tensor's size.
			if err := f.array.Stream(dtype.Native, scatter(f.rows)); err != nil {
				return fault.AtKey(err, fileKey(f.node))
			}
			continue
		}
		reads = append(reads, array.Read{Array: f.array, Dst: f.destination(), Key: fileKey(f.node)})
	}
	if p.owned == nil {
		return array.ReadAll(reads, dtype.Native)
	}
	if err := p.owned.Finish(whole, reads...); err != nil {
		return err
	}
	adopt()
	return nil
}

func (f *fill) destination() []byte {
	switch {
	case f.made.IsValid():
		return allocate(f.made, f.shape, true)
	case f.rows == nil:
		f.rows = [][]byte{mem.Unzeroed(int(f.array.Size()))}
	}
	return f.rows[0]
}

// result returns what a fill with no destination has read.
func (f *fill) result(sc *scope.Scope) *array.Array {
	layout := array.Layout{DType: f.array.DType(), Order: dtype.Native, Shape: f.array.Shape()}
	a, _ := array.New(storage.InMemory(f.rows[0], sc.Detached()), layout) // the memory has just its size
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

// checkAlloc checks all the new memory at once, the headers of rows included, and returns its size.
func (p *planner) checkAlloc() (int64, error) {
	arrays, extra := make([]*array.Array, 0, len(p.fills)), int64(0)
	for _, f := range p.fills {
		if f.rows == nil {
			arrays = append(arrays, f.array)
		}
		if f.made.IsValid() {
			extra = saturate.Add(extra, max(0, allocSize(f.made.Type(), f.shape)-f.array.Size()))
		}
	}
	if err := array.CheckAlloc(extra, arrays...); err != nil {
		return 0, err
	}
	// That was under the limits of the file. The call may have others.
	bytes, err := array.CheckTotal(&p.scope.Limits, extra, arrays)
	return bytes, cmp.Or(err, p.scope.CheckAlloc(bytes))
}
