package unpickle

import (
	"sync"

	"github.com/tensorio/tensorio/internal/core/fault"
)

// slot is a value, and how deep its containers nest as far as we have seen.
type slot struct {
	value any
	depth int
}

// countEvery is the number of values between checks of the limits and the context.
const countEvery = 1024

func (m *machine) push(v any, depth int) {
	m.stack = append(m.stack, slot{v, depth})
	m.uncounted++
}

// account counts the new values and their memory against the limits, and checks the context.
func (m *machine) account() {
	sc := m.loader.scope
	m.in.fail(sc.CountValues(int64(m.uncounted)))
	m.in.fail(sc.Reserve(m.heapBytes))
	m.in.fail(sc.Canceled())
	m.counted += int64(m.uncounted)
	m.uncounted = 0
	m.heapBytes = 0
}

// last removes the top n values, which the next push overwrites.
func (m *machine) last(n int) []slot {
	from := len(m.stack) - n
	if from < m.floor {
		return m.underflow()[:n]
	}
	values := m.stack[from:]
	m.stack = m.stack[:from]
	return values
}

// underflow fails, and returns as many empty slots as any instruction needs.
//
//go:noinline
func (m *machine) underflow() *[3]slot {
	m.in.fail(fault.Damaged("an instruction finds too few values on the stack"))
	return new([3]slot)
}

func (m *machine) pop() slot { return m.last(1)[0] }

func (m *machine) top() *slot {
	if len(m.stack) == m.floor {
		return &m.underflow()[0]
	}
	return &m.stack[len(m.stack)-1]
}

func (m *machine) mark() {
	m.marks = append(m.marks, m.floor)
	m.floor = len(m.stack)
	m.uncounted++
}

// marked removes the last mark and the values above it, which the next push overwrites.
func (m *machine) marked() []slot {
	if len(m.marks) == 0 {
		m.in.fail(fault.Damaged("an instruction finds no mark on the stack"))
		return nil
	}
	values := m.last(len(m.stack) - m.floor)
	m.floor = m.marks[len(m.marks)-1]
	m.marks = m.marks[:len(m.marks)-1]
	return values
}

// scratch is the stack and the memo of a small pickle, which the next one can use again.
type scratch struct {
	stack [256]slot
	pages [16][pageSize]slot
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

func (m *machine) acquireScratch() {
	m.scratch = scratches.Get().(*scratch)
	m.stack = m.scratch.stack[:0]
	m.memo.spare = m.scratch.pages[:]
}

func (m *machine) releaseScratch() {
	clear(m.scratch.stack[:])
	clear(m.scratch.pages[:len(m.scratch.pages)-len(m.memo.spare)])
	scratches.Put(m.scratch)
}
