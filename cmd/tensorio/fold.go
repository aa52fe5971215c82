package main

import (
	"fmt"
	"maps"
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
	pattern string
	first   entry
	indexes [][]int64 // for each member, the numbers in its path
}

// add returns about how many bytes it keeps.
func (f *layerGroups) add(e entry) (kept int64) {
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
		kept = keptBytes(e.path + k.content)
		g = &group{pattern: k.pattern, first: e}
		f.byKey[k] = g
		f.groups = append(f.groups, g)
	}
	g.indexes = append(g.indexes, indexes)
	const indexBytes = 64 // covers the copies that blocksOf makes
	return kept + indexBytes*int64(1+len(indexes))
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

// lines yields entries with paths such as "layers.{0..31}.weight", each of which stands for every path that its braces expand to.
func (f *layerGroups) lines(yield func(entry) bool) {
	contents := map[string]int{}
	for k := range f.byKey {
		contents[k.pattern]++
	}
	for _, g := range f.groups {
		for _, b := range blocksOf(g.indexes) {
			e := g.first
			segments := strings.Split(e.path, ".")
			place := 0
			for i, segment := range segments {
				if _, ok := asIndex(segment); ok {
					segments[i] = formatNumbers(b.numbers[place], contents[g.pattern] == 1)
					place++
				}
			}
			e.path = strings.Join(segments, ".")
			e.count = b.count
			if !yield(e) {
				return
			}
		}
	}
}

// block is a set of paths: every combination of the numbers listed for each numbered segment.
type block struct {
	numbers [][]int64
	count   int64
}

// blocksOf divides lists of numbers, all of one length, into blocks.
func blocksOf(indexes [][]int64) (blocks []block) {
	if len(indexes[0]) == 0 {
		return []block{{count: int64(len(indexes))}}
	}
	rests := map[int64][][]int64{}
	for _, index := range indexes {
		rests[index[0]] = append(rests[index[0]], index[1:])
	}
	byRest := map[string]int{}
	for _, n := range slices.Sorted(maps.Keys(rests)) {
		for _, rest := range blocksOf(rests[n]) {
			key := fmt.Sprint(rest.numbers)
			at, known := byRest[key]
			if !known {
				at = len(blocks)
				byRest[key] = at
				blocks = append(blocks, block{numbers: append([][]int64{nil}, rest.numbers...)})
			}
			blocks[at].numbers[0] = append(blocks[at].numbers[0], n)
			blocks[at].count += rest.count
		}
	}
	return blocks
}

// formatNumbers formats ascending numbers as runs. It abridges a long list only if mayAbridge says that no other line shares the pattern.
func formatNumbers(numbers []int64, mayAbridge bool) string {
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
	if mayAbridge && len(runs) > maxRuns {
		runs = slices.Replace(runs, maxRuns/2, len(runs)-1, "...")
	}
	return "{" + strings.Join(runs, ",") + "}"
}
