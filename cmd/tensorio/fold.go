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

// folder joins the entries that differ only in the numbers in their paths.
type folder struct {
	groups []*group
	byKind map[kind]*group
}

// kind is a path with its numbers blanked, and what else must agree.
type kind struct{ pattern, content string }

type group struct {
	first   entry
	indexes [][]int64 // for each member, the numbers in its path
}

func (f *folder) add(e entry) {
	segments := strings.Split(e.path, ".")
	var indexes []int64
	for i, segment := range segments {
		if n, ok := asIndex(segment); ok {
			indexes, segments[i] = append(indexes, n), "0"
		}
	}
	k := kind{strings.Join(segments, "."), e.content()}
	g := f.byKind[k]
	if g == nil {
		if g = (&group{first: e}); f.byKind == nil {
			f.byKind = map[kind]*group{}
		}
		f.byKind[k], f.groups = g, append(f.groups, g)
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
		_ = e.object().Print(&line) // a Builder takes everything
		return line.String()
	}
	return display.Type(e.leaf) + nested.Repr(e.leaf)
}

// lines yields an entry for each group, with a path such as "layers.{0..31}.weight".
func (f *folder) lines(yield func(entry) bool) {
	for _, g := range f.groups {
		e := g.first
		segments, place := strings.Split(e.path, "."), 0
		for i, segment := range segments {
			if _, ok := asIndex(segment); ok {
				segments[i], place = g.numbersAt(place), place+1
			}
		}
		if e.path, e.count = strings.Join(segments, "."), int64(len(g.indexes)); !yield(e) {
			return
		}
	}
}

// numbersAt spells the numbers that stand at one place of the members' paths.
func (g *group) numbersAt(place int) string {
	numbers := make([]int64, len(g.indexes))
	for i, indexes := range g.indexes {
		numbers[i] = indexes[place]
	}
	slices.Sort(numbers)
	if numbers = slices.Compact(numbers); len(numbers) == 1 {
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
		runs, numbers = append(runs, run), numbers[n:]
	}
	const most = 8
	if len(runs) > most {
		runs = slices.Replace(runs, most/2, len(runs)-1, "...")
	}
	return "{" + strings.Join(runs, ",") + "}"
}
