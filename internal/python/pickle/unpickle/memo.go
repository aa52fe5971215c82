package unpickle

import (
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/engine/mem"
)

// memo numbers values for later reference. It is kept in pages, since most
// pickles number every string and container in order, and there can be millions.
type memo struct {
	pages  []*[pageSize]slot
	spare  [][pageSize]slot
	slab   mem.Slab[[pageSize]slot]
	dense  uint64         // the slots in use in pages
	sparse map[int64]slot // every entry from the first out-of-order index on
	count  int64
}

const (
	pageSize = 64
	unset    = -1 // as a depth
)

func (m *memo) extend(s slot) {
	if m.dense%pageSize == 0 {
		if len(m.spare) == 0 {
			m.spare = m.slab.Take(1)
		}
		m.pages = append(m.pages, &m.spare[0])
		m.spare = m.spare[1:]
	}
	m.pages[len(m.pages)-1][m.dense%pageSize] = s
	m.dense++
}

func (m *memo) putAnywhere(i int64, s slot) {
	if m.dense == 0 && i == 1 && m.sparse == nil { // Python 2's cPickle counts from 1
		m.extend(slot{depth: unset})
		m.extend(s)
		m.count++
		return
	}
	if m.get(i).depth == unset {
		m.count++
	}
	if m.sparse == nil {
		m.sparse = map[int64]slot{}
	}
	m.sparse[i] = s
}

func (m *memo) get(i int64) slot {
	if m.sparse != nil {
		if s, ok := m.sparse[i]; ok {
			return s
		}
	}
	if uint64(i) >= m.dense {
		return slot{depth: unset}
	}
	return m.pages[uint64(i)/pageSize][uint64(i)%pageSize]
}

func (m *machine) put(i int64) {
	if memo := &m.memo; uint64(i) == memo.dense && memo.sparse == nil {
		memo.extend(*m.top())
		memo.count++
		if memo.count <= m.counted+countEvery {
			return
		}
	} else {
		memo.putAnywhere(i, *m.top())
	}
	m.uncounted++ // entries may outnumber values, so this one is counted too
}

func (m *machine) get(i int64) {
	s := m.memo.get(i)
	if s.depth == unset {
		m.in.fail(missing(i))
	}
	m.push(m.loader.Built(s.value), s.depth)
}

func missing(i int64) error { return fault.Damaged("the memo has no entry %d", i) }
