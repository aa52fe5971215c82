// Package progress draws a progress bar on a terminal.
package progress

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/tensorio/tensorio/cmd/tensorio/internal/display"
)

const (
	delay  = 300 * time.Millisecond // short work shows nothing
	period = 100 * time.Millisecond
)

// Bar shows one job at a time. It is safe for concurrent use.
type Bar struct {
	out     io.Writer // nil if there is no terminal
	columns func() int
	now     func() time.Time

	mu          sync.Mutex
	label       string // empty between jobs
	base, total int64
	start, next time.Time
	drawn       int
}

// New returns a bar that draws on f if that is a terminal, and otherwise does nothing.
func New(f *os.File) *Bar {
	b := &Bar{now: time.Now}
	if fd := int(f.Fd()); term.IsTerminal(fd) {
		b.out = f
		b.columns = func() int {
			if columns, _, err := term.GetSize(fd); err == nil && columns > 0 {
				return columns
			}
			return 80
		}
	}
	return b
}

// Begin starts a job that is a series of reads, of total bytes together. A
// total of 0 means that the job is one operation, which reports its own.
func (b *Bar) Begin(label string, total int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.label = label
	b.base = 0
	b.total = total
	b.start = b.now()
	b.next = b.start.Add(delay)
}

// Advance records that one of the job's reads has ended.
func (b *Bar) Advance(bytes int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.base += bytes
}

// Report is the function for codec.Progress.
func (b *Bar) Report(done, total int64) {
	if b.out == nil {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	now := b.now()
	if b.label == "" || now.Before(b.next) {
		return
	}
	if b.total > 0 {
		done = b.base + done
		total = b.total
	}
	b.next = now.Add(period)
	text := line(b.label, done, total, now.Sub(b.start), b.columns()-1)
	fmt.Fprintf(b.out, "\r%-*s", b.drawn, text)
	b.drawn = len(text)
}

// End ends the job and erases the bar.
func (b *Bar) End() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.label = ""
	b.erase()
}

// erase uses spaces, which work where escape sequences do not. It also covers an echoed "^C".
func (b *Bar) erase() {
	if b.drawn > 0 {
		fmt.Fprintf(b.out, "\r%*s\r", min(b.drawn+2, b.columns()-1), "")
		b.drawn = 0
	}
}

// Beside returns a writer to w that erases the bar before each write.
func (b *Bar) Beside(w io.Writer) io.Writer { return erasingWriter{b, w} }

type erasingWriter struct {
	bar *Bar
	w   io.Writer
}

func (b erasingWriter) Write(p []byte) (int, error) {
	b.bar.mu.Lock()
	defer b.bar.mu.Unlock()
	b.bar.erase()
	return b.w.Write(p)
}

func line(label string, done, total int64, elapsed time.Duration, columns int) string {
	rate := display.Bytes(int64(float64(done)/elapsed.Seconds())) + "/s"
	text := fmt.Sprintf("%s %s  %s", label, display.Bytes(done), rate)
	if total > 0 {
		part := min(max(float64(done)/float64(total), 0), 1)
		length := min(max(columns-len(label)-52, 5), 40)
		bar := strings.Repeat("=", int(part*float64(length)))
		text = fmt.Sprintf("%s [%-*s] %3d%%  %s of %s  %s",
			label, length, bar, int(100*part), display.Bytes(min(done, total)), display.Bytes(total), rate)
	}
	return text[:min(len(text), columns)]
}
