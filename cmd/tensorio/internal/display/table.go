package display

import (
	"fmt"
	"io"
	"strings"
	"unicode"
)

// Table lines up rows of cells. A row's last cell may run over the columns after it.
type Table struct {
	Out   io.Writer
	Right int // the column that is aligned to the right, unless it is 0

	rows   [][]string
	widths []int
	bytes  int // in rows
}

const (
	maxBufferedRows  = 10_000  // bounds the memory of a long listing
	maxBufferedBytes = 4 << 20 // and of one with long paths
	maxCellWidth     = 96      // a longer cell shifts only its own row
)

// Add adds a row.
func (t *Table) Add(cells ...string) error {
	for i, cell := range cells {
		t.bytes += len(cell)
		if i == len(t.widths) {
			t.widths = append(t.widths, 0)
		}
		if w := width(cell); w <= maxCellWidth && (i < len(cells)-1 || i == t.Right) {
			t.widths[i] = max(t.widths[i], w)
		}
	}
	t.rows = append(t.rows, cells)
	if len(t.rows) == maxBufferedRows || t.bytes > maxBufferedBytes {
		return t.Flush()
	}
	return nil
}

// Flush writes the rows that are waiting.
func (t *Table) Flush() error {
	t.bytes = 0
	for _, row := range t.rows {
		for i, cell := range row {
			padding := strings.Repeat(" ", max(0, t.widths[i]-width(cell)))
			if i > 0 && i == t.Right {
				row[i] = padding + cell
			} else {
				row[i] = cell + padding
			}
		}
		if _, err := fmt.Fprintln(t.Out, strings.TrimRight(strings.Join(row, "  "), " ")); err != nil {
			return err
		}
	}
	t.rows = t.rows[:0]
	return nil
}

// width estimates the columns that s takes in a terminal.
func width(s string) (n int) {
	for _, r := range s {
		switch {
		case r < 0x300:
			n++
		case unicode.In(r, unicode.Han, unicode.Hangul, unicode.Hiragana, unicode.Katakana):
			n += 2
		case !unicode.Is(unicode.Mn, r):
			n++
		}
	}
	return n
}
