package main

import (
	"fmt"
	"math"
	"strings"

	"github.com/tensorio/tensorio/cmd/tensorio/internal/display"
	"github.com/tensorio/tensorio/tensor"
	"github.com/tensorio/tensorio/tensortest"
)

// status is the outcome for one path.
type status string

const (
	statusEqual     status = "equal"
	statusClose     status = "close"
	statusDifferent status = "different"
	statusOnlyA     status = "only_a"
	statusOnlyB     status = "only_b"
	statusError     status = "error"
)

// finding is the result of comparing a pair.
type finding struct {
	pair
	status     status
	comparison *tensortest.Comparison // of numbers
	err        error
}

// place says where the pair is.
func (p pair) place() string {
	if p.section == "" {
		return display.Path(p.path)
	}
	return "(" + p.section + ") " + display.Path(p.path)
}

func (s status) text(a, b string) string {
	switch s {
	case statusOnlyA:
		return "only in " + display.Escape(a)
	case statusOnlyB:
		return "only in " + display.Escape(b)
	case statusError:
		return "unreadable"
	}
	return string(s)
}

// absolute returns the largest absolute error between two tensors, or 0 if there is none or it is NaN.
func (f finding) absolute() float64 {
	if c := f.comparison; c != nil && c.Worst != nil && !math.IsNaN(c.Worst.Absolute) && f.hasTensor() {
		return c.Worst.Absolute
	}
	return 0
}

func (f finding) text(a, b string) string {
	path := f.place()
	switch {
	case f.status == statusOnlyA:
		return fmt.Sprintf("%s: %s: %s", path, f.status.text(a, b), describe(f.a))
	case f.status == statusOnlyB:
		return fmt.Sprintf("%s: %s: %s", path, f.status.text(a, b), describe(f.b))
	case f.status == statusEqual:
		return path + ": equal"
	case f.comparison == nil || !f.hasTensor():
		return fmt.Sprintf("%s: %s: got %s, want %s", path, f.status, describe(f.a), describe(f.b))
	}
	lines := strings.Split(f.comparison.String(), "\n")
	for i, line := range lines {
		lines[i] = display.Escape(line)
	}
	return path + ": " + strings.Join(lines, "\n    ")
}

func describe(value any) string {
	if f, ok := value.(form); ok {
		return display.Clip(display.Escape(f.text), 120)
	}
	if list, ok := value.(numberList); ok {
		return "list " + display.Shape(list.Shape())
	}
	t, ok := value.(*tensor.Tensor)
	if !ok {
		return display.Brief(value)
	}
	return strings.Join(entry{leaf: t}.cells()[1:3], " ")
}

func (f finding) object() display.Object {
	o := display.Object{}.With("path", f.path).With("status", string(f.status))
	if f.section != "" {
		o = o.With("in", f.section)
	}
	side := func(name string, value any) {
		if t, ok := value.(*tensor.Tensor); ok {
			o = o.With(name, withTensor(nil, t))
		} else if list, ok := value.(numberList); ok {
			o = o.With(name, display.Object{}.With("type", "list").With("shape", list.Shape()))
		} else if held, ok := value.(form); ok {
			o = o.With(name, display.Object{}.With("form", held.text))
		} else if value != (absent{}) {
			o = o.With(name, display.Object{}.WithLeaf(value))
		}
	}
	side("a", f.a)
	side("b", f.b)
	c := f.comparison
	if c == nil || c.ShapeDiffers {
		return o
	}
	o = o.With("mismatched", c.Mismatched).With("rtol", c.RTol).With("atol", c.ATol)
	at := func(e *tensortest.Difference, size float64) display.Object {
		return display.Object{}.With("error", size).With("index", e.Index).With("a", e.Got).With("b", e.Want)
	}
	if c.Worst != nil {
		o = o.With("absolute", at(c.Worst, c.Worst.Absolute)).With("relative", at(c.WorstRelative, c.WorstRelative.Relative))
	}
	return o
}
