package main

import (
	"fmt"
	"strings"

	"github.com/tensorio/tensorio/cmd/tensorio/internal/arrayprint"
	"github.com/tensorio/tensorio/cmd/tensorio/internal/display"
	"github.com/tensorio/tensorio/cmd/tensorio/internal/stats"
	"github.com/tensorio/tensorio/tensor"
)

// view is what show found out about a tensor.
type view struct {
	path    string
	tensor  *tensor.Tensor // as the file has it, but sliced
	numbers *tensor.Tensor // the elements that summary describes
	values  string
	notes   []string
	summary *stats.Summary
}

// minForHistogram is the fewest elements that get a histogram.
const minForHistogram = 20

func (v *view) text() string {
	var b strings.Builder
	heading := entry{path: v.path, leaf: v.tensor}.cells()
	fmt.Fprintln(&b, strings.TrimSpace(strings.Join(heading, "  ")))
	if v.values != "" {
		fmt.Fprintln(&b, v.values)
	}
	if s := v.summary; s != nil && len(v.tensor.Shape()) > 0 {
		fmt.Fprintln(&b)
		if v.numbers.DType().Kind() == tensor.KindComplex {
			b.WriteString("magnitudes: ")
		}
		if s.Finite > 0 {
			fmt.Fprintf(&b, "min %s  max %s  mean %.6g  std %.6g  ", v.formatNumber(s.Least), v.formatNumber(s.Greatest), s.Mean, s.Std)
		}
		fmt.Fprintf(&b, "nan %s  inf %s  zero %s\n", display.Number(s.NaN), display.Number(s.Inf), display.Number(s.Zeros))
		if s.Finite >= minForHistogram {
			b.WriteString(s.Histogram.String())
		}
	}
	for _, note := range v.notes {
		fmt.Fprintf(&b, "(%s)\n", note)
	}
	return b.String()
}

func (v *view) formatNumber(number any) string {
	if f, ok := number.(float64); ok {
		return arrayprint.Float(f, v.numbers.DType())
	}
	return fmt.Sprint(number)
}

func (v *view) object() display.Object {
	o := withTensor(display.Object{}.With("path", v.path), v.tensor)
	if v.values != "" {
		o = o.With("text", v.values)
	}
	if s := v.summary; s != nil {
		if s.Finite > 0 {
			o = o.With("min", s.Least).With("max", s.Greatest).With("mean", s.Mean).With("std", s.Std)
		}
		o = o.With("nan", s.NaN).With("inf", s.Inf).With("zero", s.Zeros)
		if h := s.Histogram; h.Counts != nil {
			o = o.With("histogram", display.Object{}.With("edges", h.Edges).With("counts", h.Counts))
		}
	}
	if v.notes != nil {
		o = o.With("notes", v.notes)
	}
	return o
}
