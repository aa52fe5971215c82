package unpickle

import (
	"github.com/tensorio/tensorio/internal/fault"
	"github.com/tensorio/tensorio/internal/mem"
	"github.com/tensorio/tensorio/nested"
)

// slot is a value, and how deep its containers nest as far as we have seen.
type slot struct {
	value any
	depth int
}

// countEvery is how many values are made between two looks at the limits and the context.
const countEvery = 1024

func (m *machine) push(v any, depth int) {
	m.stack = append(m.stack, slot{v, depth})
	m.made++
}

// account reports what has been made since the last time.
func (m *machine) account() {
	c := m.loader.config
	m.in.fail(c.CountValues(int64(m.made)))
	m.in.fail(c.Charge(m.textBytes))
	m.in.fail(c.Canceled())
	m.counted, m.made, m.textBytes = m.counted+int64(m.made), 0, 0
}

// last removes the top n values, which the next push overwrites.
func (m *machine) last(n int) []slot {
	from := len(m.stack) - n
	if from < m.floor {
		m.in.fail(fault.Damaged("an instruction finds too few values on the stack"))
		return make([]slot, n)
	}
	values := m.stack[from:]
	m.stack = m.stack[:from]
	return values
}

func (m *machine) pop() slot { return m.last(1)[0] }

func (m *machine) top() *slot {
	if len(m.stack) == m.floor {
		return &m.last(1)[0]
	}
	return &m.stack[len(m.stack)-1]
}

func (m *machine) mark() {
	m.marks, m.floor = append(m.marks, m.floor), len(m.stack)
	m.made++
}

// marked removes the last mark and the values above it, which the next push overwrites.
func (m *machine) marked() []slot {
	if len(m.marks) == 0 {
		m.in.fail(fault.Damaged("an instruction finds no mark on the stack"))
		return nil
	}
	values := m.last(len(m.stack) - m.floor)
	m.marks, m.floor = m.marks[:len(m.marks)-1], m.marks[len(m.marks)-1]
	return values
}

// memo numbers values for later reference. It is kept in pages, since most
// pickles number every string and container in order, and there can be millions.
type memo struct {
	pages  [][]slot
	slab   mem.Slab[slot]
	dense  int64 // the slots in pages
	sparse map[int64]slot
	count  int64
}

const (
	pageSize = 4096
	unset    = -1 // as a depth
)

func (m *memo) extend(s slot) {
	switch {
	case m.dense == 0:
		m.pages = append(m.pages, nil)
	case m.dense%pageSize == 0:
		m.pages = append(m.pages, m.slab.Take(pageSize)[:0])
	}
	page := &m.pages[len(m.pages)-1]
	*page = append(*page, s)
	m.dense++
}

func (m *memo) put(i int64, s slot) {
	if m.dense == 0 && i == 1 { // Python 2 starts there
		m.extend(slot{depth: unset})
	}
	if i == m.dense && m.sparse == nil {
		m.extend(s)
		m.count++
		return
	}
	if _, taken := m.get(i); !taken {
		m.count++
	}
	if m.sparse == nil {
		m.sparse = map[int64]slot{}
	}
	m.sparse[i] = s
}

func (m *memo) get(i int64) (slot, bool) {
	if m.sparse != nil {
		if s, ok := m.sparse[i]; ok {
			return s, true
		}
	}
	if i >= m.dense {
		return slot{}, false
	}
	s := m.pages[uint64(i)/pageSize][uint64(i)%pageSize]
	return s, s.depth != unset
}

func (m *machine) put(i int64) {
	if m.memo.put(i, *m.top()); m.memo.sparse != nil || m.memo.count > m.counted+countEvery {
		m.made++ // no value pays for this entry
	}
}

func (m *machine) get(i int64) {
	s, ok := m.memo.get(i)
	if !ok {
		m.in.fail(fault.Damaged("the memo has no entry %d", i))
	}
	if o, ok := s.value.(*nested.Object); ok && m.loader.replaced != nil {
		if v, ok := m.loader.replaced[o]; ok {
			s.value = v
		}
	}
	m.push(s.value, s.depth)
}
