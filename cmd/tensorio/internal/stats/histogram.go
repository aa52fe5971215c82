package stats

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tensorio/tensorio/cmd/tensorio/internal/display"
)

const bins = 10

// Histogram counts numbers in bins of one width, as numpy.histogram does. A bin
// holds its lower edge, and the last its upper edge too.
type Histogram struct {
	Edges  []float64 // one more than the counts
	Counts []int64

	integerBins bool    // each bin is one integer
	density     float64 // bins for each unit
}

func newHistogram(least, most float64, integers bool) Histogram {
	n := bins
	h := Histogram{integerBins: integers && most-least < 2*bins && max(-least, most) < 1<<52}
	if h.integerBins {
		n = int(most-least) + 1
		most++
	}
	step := (most - least) / float64(n)
	if math.IsInf(step, 0) {
		step = most/bins - least/bins
	}
	h.Counts = make([]int64, n)
	h.density = 1 / step
	for i := range n {
		edge := least + float64(float64(i)*step) // the conversion forbids a fused multiply-add
		if math.IsInf(edge, 0) {
			edge = most - float64(n-i)*step
		}
		h.Edges = append(h.Edges, edge)
	}
	h.Edges = append(h.Edges, most)
	return h
}

// add estimates the bin, and then corrects for rounding by comparing with the edges.
func (h *Histogram) add(v float64) {
	last := len(h.Counts) - 1
	bin := min(max(int((v-h.Edges[0])*h.density), 0), last)
	for bin > 0 && v < h.Edges[bin] {
		bin--
	}
	for bin < last && v >= h.Edges[bin+1] {
		bin++
	}
	h.Counts[bin]++
}

// String draws a line for each bin.
func (h Histogram) String() string {
	if h.Counts == nil {
		return ""
	}
	const longest = 40
	labels := h.labels()
	most := slices.Max(h.Counts)
	width := len(slices.MaxFunc(labels, func(a, b string) int { return len(a) - len(b) }))
	var text strings.Builder
	for i, count := range h.Counts {
		label := fmt.Sprintf("%*s", width, labels[i])
		if !h.integerBins {
			label += fmt.Sprintf(" .. %*s", width, labels[i+1])
		}
		bar := strings.Repeat("█", int(math.Round(longest*float64(count)/float64(most))))
		if bar == "" && count > 0 {
			bar = "▏"
		}
		line := fmt.Sprintf("%s  %*s  %s", label, len(display.Number(most)), display.Number(count), bar)
		text.WriteString(strings.TrimRight(line, " ") + "\n")
	}
	return text.String()
}

// labels formats the edges with just the digits that tell them apart.
func (h Histogram) labels() (labels []string) {
	size := math.Floor(math.Log10(max(-h.Edges[0], h.Edges[len(h.Counts)])))
	step := math.Floor(-math.Log10(h.density))
	verb := byte('f')
	digits := max(1-step, 0)
	if h.integerBins {
		digits = 0
	} else if size < -4 || size > 8 {
		verb = 'e'
		digits = min(size-step+1, 16)
	}
	for _, edge := range h.Edges {
		labels = append(labels, strconv.FormatFloat(edge, verb, int(digits), 64))
	}
	return labels
}
