package dequant

import (
	"slices"
	"sync"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/engine/mem"
	"github.com/tensorio/tensorio/internal/engine/parallel"
)

// panel is what is stored for some rows of a weight, in memory.
type panel struct {
	from, to              int // the rows
	codes                 window
	scales, zeros, biases []float32
	groupRow              int // the first row of those three
	buffer                *mem.Buffer

	// For a shared panel:
	loaded         sync.Once
	err            error
	users, decoded int // decoded counts rows
}

// The sizes of panels, in bytes.
const (
	ownPanel    = 128 << 10 // stays in the processor's cache
	localPanels = 12 << 20  // of all cores together
	minPanel    = 1 << 20
	remotePanel = 32 << 20
)

// panels reads the panels of one pass.
//
// A tile's rows are one short run of a row-major local file, so each tile reads its own. In a
// transposed tensor they are thousands of very short runs, and from a server any read is
// a round trip. There, one read takes the rows of many tiles, which share its panel.
type panels struct {
	*decoder
	read    *array.Pass
	inputs  [4]func(dst []byte, runs array.Runs) error // the codes, scales, zeros and biases
	divisor float32
	remote  bool
	length  int // the rows of a panel

	from, to int // the rows that are in shared panels
	mu       sync.Mutex
	shared   []*panel // the oldest first
}

func newPanels(d *decoder, read *array.Pass, divisor float32) *panels {
	p := &panels{decoder: d, read: read, divisor: divisor, remote: d.codes.array.Storage().Traits().Remote}
	p.inputs[0] = read.OpenRuns(d.codes.array, d.codes.order())
	for i, a := range []*array.Array{d.scales, d.zeros, d.biases} {
		if a != nil {
			p.inputs[1+i] = read.OpenRuns(a, dtype.Native)
		}
	}
	if d.rows > 0 && d.columns > 0 {
		p.plan()
	}
	read.OnRelease = func() { p.drop(func(*panel) bool { return true }) }
	return p
}

// plan chooses the length of the panels, and the rows that share them.
func (p *panels) plan() {
	unit := int64(p.unitRows())
	first, end := p.read.Span()
	size := unit * int64(p.columns)
	p.from, p.to = int(first/size*unit), int(ceilDiv(end, size)*unit)
	if p.codes.Transposed && first == end {
		p.from, p.to = 0, p.rows
	}
	goroutines := int64(p.read.Scope().Parallelism())
	switch {
	case p.remote && p.from < p.to:
		goroutines += int64(p.read.Scope().InFlight())
		size = remotePanel
		if p.codes.Transposed { // a second panel would make a request for each run
			size = p.sizeOf(p.from, p.to)
		}
	case p.remote:
		size = remotePanel
	case p.codes.Transposed:
		size = max(localPanels/goroutines, minPanel)
	default:
		size = ownPanel
		p.from, p.to = 0, 0
	}
	size = max(1, min(size, p.read.Room()/(2*goroutines)))
	from, to := p.from, p.to
	if from == to {
		from, to = 0, p.rows
	}
	count := ceilDiv(p.sizeOf(from, to), size)
	p.length = int(ceilDiv(int64(to-from), count*unit) * unit)
}

// sizeOf returns the bytes of a panel of the rows [from, to).
func (p *panels) sizeOf(from, to int) int64 {
	size := ceilDiv(p.codes.locate(from, to).size, floatSize) * floatSize
	for _, input := range p.inputs[1:] {
		if input != nil {
			size += p.groupsIn(from, to) * floatSize
		}
	}
	return size
}

func (p *panels) groupsIn(from, to int) int64 {
	return int64(p.groupRow(to-1)+1-p.groupRow(from)) * int64(p.across)
}

// each calls decode for the parts of the rows [from, to) that lie in one panel.
func (p *panels) each(from, to int, decode func(panel *panel, from, to int)) error {
	for from < to {
		n := p.acquire(from, to)
		end := min(to, n.to)
		n.loaded.Do(func() { n.err = p.load(n) })
		if n.err == nil {
			decode(n, from, end)
		}
		p.release(n, end-from)
		if n.err != nil {
			return n.err
		}
		from = end
	}
	return nil
}

// acquire returns a panel that has the row from. If it is not shared, it has no rows from to on.
func (p *panels) acquire(from, to int) *panel {
	if from < p.from || from >= p.to {
		return &panel{from: from, to: from + min(to-from, p.length)}
	}
	from -= (from - p.from) % p.length
	p.mu.Lock()
	defer p.mu.Unlock()
	i := slices.IndexFunc(p.shared, func(n *panel) bool { return n.from == from })
	if i < 0 {
		// A read that skips rows never finishes its panels, so their number has a bound too.
		tooMany := len(p.shared) > p.read.Scope().Parallelism()
		p.drop(func(n *panel) bool { return n.users == 0 && (tooMany || n.decoded >= n.to-n.from) })
		i = len(p.shared)
		p.shared = append(p.shared, &panel{from: from, to: from + min(p.to-from, p.length)})
	}
	p.shared[i].users++
	return p.shared[i]
}

func (p *panels) release(n *panel, rows int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if n.users == 0 { // it is not shared
		n.free()
		return
	}
	n.users--
	n.decoded += rows
}

// drop frees the shared panels for which unwanted is true.
func (p *panels) drop(unwanted func(*panel) bool) {
	for _, n := range p.shared {
		if unwanted(n) {
			n.free()
		}
	}
	p.shared = slices.DeleteFunc(p.shared, unwanted)
}

func (n *panel) free() {
	if n.buffer != nil {
		n.buffer.Release()
	}
}

func (p *panels) load(n *panel) error {
	size := p.sizeOf(n.from, n.to)
	if err := p.read.CheckAlloc(size); err != nil {
		return err
	}
	n.buffer = mem.TakeBuffer(int(size))
	n.codes = p.codes.locate(n.from, n.to)
	n.codes.bytes = n.buffer.Bytes[:n.codes.size]
	n.groupRow = p.groupRow(n.from)
	groups := array.Runs{First: int64(n.groupRow) * int64(p.across), Count: 1, Length: int(p.groupsIn(n.from, n.to))}
	room := mem.As[float32](n.buffer.Bytes[ceilDiv(n.codes.size, floatSize)*floatSize:])
	reads := []func() error{func() error { return p.inputs[0](n.codes.bytes, n.codes.runs) }}
	for i, numbers := range []*[]float32{&n.scales, &n.zeros, &n.biases} {
		if input := p.inputs[1+i]; input != nil {
			*numbers, room = room[:groups.Length], room[groups.Length:]
			reads = append(reads, func() error { return input(mem.Bytes(*numbers), groups) })
		}
	}
	workers := 1
	if p.remote {
		workers = p.read.Scope().InFlight()
	}
	err := parallel.Do(workers, len(reads), func(i int) error { return reads[i]() })
	if p.Divisor.Tensor != nil {
		for i := range n.scales {
			n.scales[i] /= p.divisor
		}
	}
	return err
}
