package main

import (
	"slices"
	"strings"

	"github.com/tensorio/tensorio/nested"
)

// listedPairs is an index of the pairs of listed leaves, so that no difference is reported twice. A nil one has none.
type listedPairs struct {
	byPath   map[string][]pair
	tensors  map[[2]any]bool
	below    map[string]bool // the paths with a leaf at or below them; true if only one file has that leaf
	remapped bool
}

func indexPairs(pairs []pair, remapped bool) *listedPairs {
	l := &listedPairs{map[string][]pair{}, map[[2]any]bool{}, map[string]bool{}, remapped}
	for _, p := range pairs {
		l.byPath[p.path] = append(l.byPath[p.path], p)
		if isTensor(p.a) && isTensor(p.b) {
			l.tensors[[2]any{p.a, p.b}] = true
		}
		unmatched := p.a == absent{} || p.b == absent{}
		for path := p.path; ; path = path[:max(strings.LastIndexByte(path, '.'), 0)] {
			was, known := l.below[path]
			if known && (was || !unmatched) {
				break
			}
			l.below[path] = unmatched
		}
	}
	return l
}

// covers reports whether comparing the listed pairs compares all of a and b.
func (l *listedPairs) covers(path []byte, a, b any) bool {
	if l == nil {
		return false
	}
	if isTensor(a) && isTensor(b) {
		return l.tensors[[2]any{a, b}]
	}
	return slices.ContainsFunc(l.byPath[string(path)], func(p pair) bool {
		return identity(p.a) == identity(a) && identity(p.b) == identity(b)
	})
}

// explains reports whether a leaf is listed at or below path.
func (l *listedPairs) explains(path []byte) bool {
	if l == nil {
		return false
	}
	_, ok := l.below[string(path)]
	return ok
}

// isUnmatched reports whether only one file lists a leaf at or below path.
func (l *listedPairs) isUnmatched(path []byte) bool { return l != nil && l.below[string(path)] }

func (l *listedPairs) isRemapped() bool { return l != nil && l.remapped }

// mayBeRebuilt reports whether a remap may have made v, which then has lost its kind.
func (l *listedPairs) mayBeRebuilt(path []byte, v any) bool {
	switch v.(type) {
	case *nested.Dict, *nested.List:
		return l.isRemapped() && l.explains(path)
	}
	return false
}
