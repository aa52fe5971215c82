package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tensorio/tensorio/cmd/tensorio/internal/display"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// layerGroups groups the entries that differ only in the numbers in their paths.
type layerGroups struct {
	groups []*group
	byKey  map[groupKey]*group
}

// groupKey is a path with its numbers zeroed, and a description of the value.
type groupKey struct{ pattern, content string }

type group struct {
	first   entry
	indexes [][]int64 // for each member, the numbers in its path
}

func (f *layerGroups) add(e entry) {
	segments := strings.Split(e.path, ".")
	var indexes []int64
	for i, segment := range segments {
		if n, ok := asIndex(segment); ok {
			indexes = append(indexes, n)
			segments[i] = "0"
		}
	}
	k := groupKey{strings.Join(segments, "."), e.content()}
	g := f.byKey[k]
	if g == nil {
		g = &group{first: e}
		if f.byKey == nil {
			f.byKey = map[groupKey]*group{}
		}
		f.byKey[k] = g
		f.groups = append(f.groups, g)
	}
	g.indexes = append(g.indexes, indexes)
}

func asIndex(segment string) (int64, bool) {
	n, err := strconv.ParseInt(segment, 10, 64)
	return n, err == nil && n >= 0 && strconv.FormatInt(n, 10) == segment
}

func (e entry) content() string {
	if _, ok := e.leaf.(*tensor.Tensor); ok {
		e.path = ""
		var line strings.Builder
		_ = e.object().Print(&line) // a Builder never fails
		return line.String()
	}
	return display.Type(e.leaf) + nested.Repr(e.leaf)
}

// lines yields an entry for each group, with a path such as "layers.{0..31}.weight".
func (f *layerGroups) lines(yield func(entry) bool) {
	for _, g := range f.groups {
		e := g.first
		segments := strings.Split(e.path, ".")
		place := 0
		for i, segment := range segments {
			if _, ok := asIndex(segment); ok {
				segments[i] = g.numbersAt(place)
				place++
			}
		}
		e.path = strings.Join(segments, ".")
		e.count = int64(len(g.indexes))
		if !yield(e) {
			return
		}
	}
}

// numbersAt formats the numbers at one position in the members' paths.
func (g *group) numbersAt(place int) string {
	numbers := make([]int64, len(g.indexes))
	for i, indexes := range g.indexes {
		numbers[i] = indexes[place]
	}
	slices.Sort(numbers)
	numbers = slices.Compact(numbers)
	if len(numbers) == 1 {
		return fmt.Sprint(numbers[0])
	}
	var runs []string
	for len(numbers) > 0 {
		n := 1
		for n < len(numbers) && numbers[n] == numbers[n-1]+1 {
			n++
		}
		run := fmt.Sprint(numbers[0])
		if n > 1 {
			run += fmt.Sprint("..", numbers[n-1])
		}
		runs = append(runs, run)
		numbers = numbers[n:]
	}
	const maxRuns = 8
	if len(runs) > maxRuns {
		runs = slices.Replace(runs, maxRuns/2, len(runs)-1, "...")
	}
	return "{" + strings.Join(runs, ",") + "}"
}
