package main

import (
	"fmt"
	"math"
	"strings"

	"github.com/tensorio/tensorio/cmd/tensorio/internal/display"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
	"github.com/tensorio/tensorio/tensortest"
)

// finding is one line of diff's report.
type finding tensortest.Finding

// statusNames are the statuses in JSON.
var statusNames = map[tensortest.Status]string{
	tensortest.Equal:      "equal",
	tensortest.Close:      "close",
	tensortest.Different:  "different",
	tensortest.OnlyGot:    "only_a",
	tensortest.OnlyWant:   "only_b",
	tensortest.Unreadable: "error",
}

func (f finding) place() string {
	if f.Section == "" {
		return display.Path(f.Path)
	}
	return "(" + f.Section + ") " + display.Path(f.Path)
}

func (f finding) comparesTensors() bool {
	return f.Comparison != nil && (isTensor(f.Got) || isTensor(f.Want))
}

// absolute returns the largest absolute error between two tensors, or 0 if there is none or it is NaN.
func (f finding) absolute() float64 {
	if c := f.Comparison; f.comparesTensors() && c.Worst != nil && !math.IsNaN(c.Worst.Absolute) {
		return c.Worst.Absolute
	}
	return 0
}

func (f finding) text(status string) string {
	path := f.place()
	switch {
	case f.Status == tensortest.OnlyGot:
		return fmt.Sprintf("%s: %s: %s", path, status, describe(f.Got))
	case f.Status == tensortest.OnlyWant:
		return fmt.Sprintf("%s: %s: %s", path, status, describe(f.Want))
	case f.Status == tensortest.Equal:
		return path + ": equal"
	case !f.comparesTensors():
		return fmt.Sprintf("%s: %s: got %s, want %s", path, status, describe(f.Got), describe(f.Want))
	}
	lines := strings.Split(f.Comparison.String(), "\n")
	for i, line := range lines {
		lines[i] = display.Escape(line)
	}
	return path + ": " + strings.Join(lines, "\n    ")
}

func describe(value any) string {
	switch v := value.(type) {
	case tensortest.Form:
		return display.Clip(display.Escape(string(v)), 120)
	case *tensor.Tensor:
		return strings.Join(entry{leaf: v}.cells()[1:3], " ")
	}
	return display.Brief(value)
}

func (f finding) object() display.Object {
	o := display.Object{}.With("path", f.Path).With("status", statusNames[f.Status])
	if f.Section != "" {
		o = o.With("in", f.Section)
	}
	if f.Status != tensortest.OnlyWant {
		o = o.With("a", f.side(f.Got, f.Want))
	}
	if f.Status != tensortest.OnlyGot {
		o = o.With("b", f.side(f.Want, f.Got))
	}
	c := f.Comparison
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

// side describes one of f's values.
func (f finding) side(value, other any) (o display.Object) {
	switch v := value.(type) {
	case tensortest.Form:
		return o.With("form", string(v))
	case *tensor.Tensor:
		return withTensor(o, v)
	}
	_, isList := nested.Items(value)
	if t, ok := other.(*tensor.Tensor); ok && isList && f.Comparison != nil && !f.Comparison.ShapeDiffers {
		return o.With("type", "list").With("shape", t.Shape())
	}
	return o.WithLeaf(value)
}
