package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// pair is what two files have at one path.
type pair struct {
	path     string
	a, b     any
	section  string // empty for a file's first value
	likeness likeness
	unlisted bool // ls does not list it, so it is reported only if it is not equal
}

const metadataSection = "metadata"

// absent stands for the value of a file that lacks the path.
type absent struct{}

func (p pair) hasTensor() bool { return isTensor(p.a) || isTensor(p.b) }

// holdsOnlyTensors reports whether a format has no key for an empty container.
func holdsOnlyTensors(format string) bool { return format == "safetensors" || format == "gguf" }

// isLoneEmptyContainer reports whether one file has an empty dict or list here, and the other nothing.
func (p pair) isLoneEmptyContainer() bool {
	isEmpty := func(leaf any) bool {
		_, isObject := leaf.(*nested.Object)
		return isContainer(leaf) && !isObject
	}
	return p.a == absent{} && isEmpty(p.b) || p.b == absent{} && isEmpty(p.a)
}

// size returns the bytes that the progress bar counts.
func (p pair) size() int64 {
	if t, ok := p.a.(*tensor.Tensor); ok && p.b != (absent{}) {
		return sizeOf(t)
	}
	return 0
}

// pairs matches all that the two files hold, in the order of the first.
func (d *differ) pairs() ([]pair, error) {
	pairs, err := d.valuePairs()
	if err != nil {
		return nil, err
	}
	if likenessOf(d.a, d.b) == sameFormat && !d.ignoreMetadata && d.topLevelKey == "" {
		if err := cmp.Or(d.checkMetadata(d.a), d.checkMetadata(d.b)); err != nil {
			return nil, err
		}
		a, b := d.a.fileMetadata(), d.b.fileMetadata()
		if d.a.config() != nil && d.b.config() != nil {
			a = d.a.config()
			b = d.b.config()
		}
		metadata, err := d.pairTrees(metadataSection, orAbsent(a), orAbsent(b))
		if err != nil {
			return nil, err
		}
		pairs = append(pairs, metadata...)
	}
	keeps := d.newKeepCheck()
	for _, p := range pairs {
		keeps.see(p.path)
	}
	all := len(pairs)
	pairs = slices.DeleteFunc(pairs, func(p pair) bool { return !d.takes(p.path) })
	if len(pairs) == 0 && all > 0 { // a mistyped pattern must not look like equal files
		return nil, errors.New("the filters leave nothing to compare")
	}
	return pairs, keeps.err()
}

func orAbsent(metadata *nested.Dict) any {
	if metadata.Len() > 0 {
		return metadata
	}
	return absent{}
}

// valuePairs matches the first values of the files, then the second, and so on.
func (d *differ) valuePairs() (pairs []pair, err error) {
	as, err := (&selection{topLevelKey: d.topLevelKey, remaps: d.remaps}).applyToAll(d.a)
	if err != nil {
		return nil, err
	}
	bs, err := d.b.values()
	if err != nil {
		return nil, err
	}
	at := func(values []any, i int) any {
		if i < len(values) {
			return values[i]
		}
		return absent{}
	}
	for i := range max(len(as), len(bs)) {
		section := ""
		if i > 0 {
			section = fmt.Sprint("value ", i)
		}
		found, err := d.pairTrees(section, at(as, i), at(bs, i))
		if err != nil {
			return nil, err
		}
		pairs = append(pairs, found...)
	}
	return pairs, nil
}

// pairTrees matches the listed leaves of two trees, and then the rest. Either tree may be absent.
func (d *differ) pairTrees(section string, a, b any) ([]pair, error) {
	as, err := listedLeaves(d.a, a)
	if err != nil {
		return nil, err
	}
	bs, err := listedLeaves(d.b, b)
	if err != nil {
		return nil, err
	}
	alike := likenessOf(d.a, d.b)
	remapped := d.remaps != nil && section != metadataSection
	pairs := pairLeaves(gatherLists(as, a, bs), gatherLists(bs, b, as), alike)
	if holdsOnlyTensors(d.a.Format()) || holdsOnlyTensors(d.b.Format()) {
		pairs = slices.DeleteFunc(pairs, pair.isLoneEmptyContainer)
	}
	if a != (absent{}) && b != (absent{}) {
		unlisted, err := unlistedPairs(d.a, "", a, b, alike, indexPairs(pairs, remapped))
		if err != nil {
			return nil, err
		}
		pairs = append(pairs, unlisted...)
	} else if len(pairs) == 0 && (a != absent{} || b != absent{}) {
		pairs = []pair{{a: a, b: b}} // a module without weights
	}
	for i := range pairs {
		pairs[i].section = section
	}
	return pairs, nil
}

func pairLeaves(as, bs []leaf, alike likeness) (pairs []pair) {
	if len(as) == 1 && len(bs) == 1 && (as[0].path == "" || bs[0].path == "") && as[0].isTensor() && bs[0].isTensor() {
		as[0].path += bs[0].path // an .npy has no name for its array
		bs[0].path = as[0].path
	}
	matches, unmatched := match(as, bs, func(l leaf) string { return l.path })
	for i, a := range as {
		p := pair{path: a.path, a: a.value, b: absent{}, likeness: alike}
		if matches[i] >= 0 {
			p.b = bs[matches[i]].value
		}
		pairs = append(pairs, p)
	}
	for _, i := range unmatched {
		pairs = append(pairs, pair{path: bs[i].path, a: absent{}, b: bs[i].value})
	}
	return pairs
}
