package scope

import "sync"

// Meter reports one operation's progress. A nil Meter does nothing.
type Meter struct {
	mu          sync.Mutex
	report      func(done, total int64)
	done, total int64
}

// NewMeter starts an operation of total bytes. Zero means that the total is unknown.
func (sc *Scope) NewMeter(total int64) *Meter {
	if sc.Progress == nil {
		return nil
	}
	return &Meter{report: sc.Progress, total: total}
}

// Add reports that n more bytes are done.
func (m *Meter) Add(n int) {
	if m == nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.done += int64(n)
	if m.total > 0 {
		m.done = min(m.done, m.total)
	}
	m.report(m.done, m.total)
}

// Finish reports the rest as done, for work that had less to do than was counted.
func (m *Meter) Finish() {
	if m != nil && m.done < m.total {
		m.report(m.total, m.total)
	}
}

// Resize changes a known total by n bytes.
func (m *Meter) Resize(n int64) {
	if m == nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.total > 0 {
		m.total += n
	}
}
