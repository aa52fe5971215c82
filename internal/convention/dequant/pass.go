package dequant

import (
	"cmp"
	"math"
	"slices"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/engine/mem"
	"github.com/tensorio/tensorio/internal/engine/simd"
)

// pass is one read of a weight. It turns panels into floats.
type pass struct {
	*decoder
	panels *panels
	unpack func(dst []float32, w *window, row int)

	groups     []int32 // of each column; nil if they are in order, and bands are not used
	bandGroups simd.Indexes

	// For each group of a row, the zero and the bias that change no value, not even -0.
	noZeros, noBiases []float32
}

var minusZero = float32(math.Copysign(0, -1))

func start(d *decoder, read *array.Pass) (fill func(dst []byte, first int64) error, err error) {
	// The groups of the columns, and a unit's floats if the scheduler wants a part of one.
	if err := read.CheckAlloc(int64(d.columns) * floatSize * int64(1+d.unitRows())); err != nil {
		return nil, err
	}
	p := &pass{decoder: d, noZeros: make([]float32, d.across), noBiases: slices.Repeat([]float32{minusZero}, d.across)}
	table, divisor := new([256]float32), []float32{1}
	for i := range table {
		table[i] = float32(i + d.Codes.Offset)
	}
	if d.index != nil {
		p.groups = make([]int32, d.columns)
	}
	err = cmp.Or(readAll(read, d.table, table[:]), readAll(read, d.divisor, divisor), readAll(read, d.index, p.groups))
	if err == nil {
		err = p.checkGroups()
	}
	p.unpack = d.codes.unpacker(table)
	p.panels = newPanels(d, read, divisor[0])
	return p.fill, err
}

const floatSize = 4

// readAll reads a into the start of dst, unless a is nil.
func readAll[T float32 | int32](read *array.Pass, a *array.Array, dst []T) error {
	if a == nil {
		return nil
	}
	return read.OpenRuns(a, dtype.Native)(mem.Bytes(dst), array.Runs{Count: 1, Length: int(a.Count())})
}

// checkGroups checks the group index, and keeps the columns' groups if decoding needs them.
func (p *pass) checkGroups() error {
	if p.MayBeUnindexed && slices.Contains(p.groups, -1) {
		p.groups = nil
	}
	inOrder := true
	for column, group := range p.groups {
		if group < 0 || int(group) >= p.across {
			return p.index.Storage().WrapErr(fault.Damaged("%s puts column %d in group %d, but there are %d groups", p.GroupIndex.Name, column, group, p.across))
		}
		inOrder = inOrder && int(group) == column/p.GroupColumns
	}
	switch {
	case p.bands && p.groups == nil:
		p.groups = make([]int32, p.columns)
		for column := range p.groups {
			p.groups[column] = int32(column / p.GroupColumns)
		}
	case !p.bands && inOrder:
		p.groups = nil
	}
	p.bandGroups = simd.NewIndexes(p.groups)
	return nil
}

func (p *pass) fill(dst []byte, first int64) error {
	if !mem.Aligned[float32](dst) {
		aligned := mem.Alloc(len(dst))
		defer copy(dst, aligned)
		dst = aligned
	}
	values := mem.As[float32](dst)
	if len(values) == 0 {
		return nil
	}
	from := int(first / int64(p.columns))
	return p.panels.each(from, from+len(values)/p.columns, func(panel *panel, row, end int) {
		rows := values[(row-from)*p.columns : (end-from)*p.columns]
		if p.bands {
			p.decodeBands(rows, panel, row)
		} else {
			p.decodeRows(rows, panel, row)
		}
		if p.Factor != nil || p.Addend != nil {
			factor, addend := *cmp.Or(p.Factor, new(float32(1))), *cmp.Or(p.Addend, &minusZero)
			simd.ScaleGroups(rows, []float32{factor}, []float32{0}, []float32{addend}, len(rows))
		}
	})
}

// groupsOf returns the part of a panel's scales, zeros or biases that is for a row, or absent if there are none.
func (p *pass) groupsOf(panel *panel, numbers []float32, row int, absent []float32) []float32 {
	if numbers == nil {
		return absent
	}
	return numbers[(p.groupRow(row)-panel.groupRow)*p.across:][:p.across]
}

func (p *pass) decodeRows(dst []float32, panel *panel, row int) {
	for ; len(dst) > 0; dst, row = dst[p.columns:], row+1 {
		values := dst[:p.columns]
		p.unpack(values, &panel.codes, row)
		if panel.scales == nil {
			continue
		}
		scales := p.groupsOf(panel, panel.scales, row, nil)
		zeros := p.groupsOf(panel, panel.zeros, row, p.noZeros)
		biases := p.groupsOf(panel, panel.biases, row, p.noBiases)
		if p.groups == nil {
			simd.ScaleGroups(values, scales, zeros, biases, p.GroupColumns)
		}
		for i, g := range p.groups {
			values[i] = float32((values[i]-zeros[g])*scales[g]) + biases[g] // the conversion forbids a fused multiply-add
		}
	}
}

func (p *pass) decodeBands(dst []float32, panel *panel, row int) {
	const height = simd.BandRows
	room := mem.TakeBuffer(p.across * 2 * height * floatSize)
	defer room.Release()
	w := &panel.codes
	band := simd.Band{Packing: p.packing, Stride: w.across, Groups: p.bandGroups, Factors: mem.As[[2 * height]float32](room.Bytes)}
	for ; len(dst) > 0; dst, row = dst[height*p.columns:], row+height {
		for i := range height {
			scales := p.groupsOf(panel, panel.scales, row+i, nil)
			for g, zero := range p.groupsOf(panel, panel.zeros, row+i, nil) {
				band.Factors[g][i], band.Factors[g][height+i] = zero, scales[g]
			}
		}
		word := row
		if p.codes.crossesRows {
			word /= height
		}
		band.Codes = w.bytes[(word-w.first)*w.down:]
		band.Decode(dst)
	}
}
