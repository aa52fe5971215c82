package array

import (
	"slices"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/engine/kernel"
)

// pipeline swaps stored elements, and applies an array's steps to them. It runs on
// tiles that fit the processor's cache.
type pipeline struct {
	stages      []stage
	lastConvert int // index of the last stage that cannot work in place, or -1
	in, out     int // element sizes
	widest      int // the largest element size of any stage
}

type stage struct {
	run      kernel.Convert
	from, to dtype.Type
}

func (a *Array) pipeline(out dtype.Order) pipeline {
	p := pipeline{lastConvert: -1, in: a.stored.Size(), out: a.dtype.Size()}
	p.widest = max(p.in, 1)
	if a.AsStored() {
		p.swap(a.stored, a.order, out)
		return p
	}
	p.swap(a.stored, a.order, dtype.Native)
	for _, s := range a.steps {
		switch s.op {
		case convert:
			p.lastConvert = len(p.stages)
			p.widest = max(p.widest, s.to.Size())
			p.stages = append(p.stages, stage{kernel.Converter(s.from, s.to), s.from, s.to})
		case negate:
			p.inPlace(s.to, func(b []byte) { kernel.Negate(b, s.to) })
		case conjugate:
			p.inPlace(s.to, func(b []byte) { kernel.Conjugate(b, s.to) })
		case unpack:
			p.inPlace(s.to, func(b []byte) { s.packing.Unpack(b, s.to) })
		}
	}
	p.swap(a.dtype, dtype.Native, out)
	return p
}

func (p *pipeline) swap(t dtype.Type, from, to dtype.Order) {
	switch swaps := t.Swaps(from, to); {
	case swaps == nil:
	case swaps[0].Inner == nil:
		p.stages = append(p.stages, stage{func(dst, src []byte) int {
			kernel.Swap(dst, src, swaps[0].Unit)
			return -1
		}, t, t})
	default:
		size := t.Size()
		p.inPlace(t, func(b []byte) { swapItems(b, size, swaps) })
	}
}

// swapItems applies swaps to each item of the given size in b.
func swapItems(b []byte, size int, swaps []dtype.Swap) {
	if swaps[0].Inner == nil {
		kernel.Swap(b, b, swaps[0].Unit)
		return
	}
	for ; len(b) > 0; b = b[size:] {
		for _, s := range swaps {
			swapItems(b[s.Offset:][:s.Count*s.Size], s.Size, s.Inner)
		}
	}
}

func (p *pipeline) inPlace(t dtype.Type, change func([]byte)) {
	p.stages = append(p.stages, stage{func(dst, src []byte) int {
		move(dst, src)
		change(dst)
		return -1
	}, t, t})
}

func move(dst, src []byte) {
	if len(dst) > 0 && &dst[0] != &src[0] {
		copy(dst, src)
	}
}

// misfit is an element whose value the target type cannot hold.
type misfit struct {
	index int // in the piece
	value string
	to    dtype.Type
}

// misfitAt returns the error for bad, whose row-major index is flat.
func misfitAt(shape []int, flat int64, bad *misfit) error {
	index := make([]int64, len(shape))
	for i, dim := range slices.Backward(shape) {
		index[i] = flat % int64(dim)
		flat /= int64(dim)
	}
	return fault.Type("element %v is %s, which %s cannot hold", index, bad.value, bad.to)
}

// run converts src into dst. They may be the same slice if no stage changes the type; otherwise src is not changed.
func (p *pipeline) run(dst, src []byte, w *worker) *misfit {
	if len(p.stages) == 0 {
		move(dst, src)
		return nil
	}
	count := len(dst) / p.out
	for i, s := range p.stages {
		next := dst
		if i < p.lastConvert {
			next = w.stages[i%2].take(count * s.to.Size())
		}
		if bad := s.run(next, src); bad >= 0 {
			size := s.from.Size()
			return &misfit{bad, kernel.Format(src[bad*size:][:size], s.from), s.to}
		}
		src = next
	}
	return nil
}
