package matfile

import (
	"bytes"
	"errors"
	"slices"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/scope"
)

var errInseparable = fault.Type("the file's subsystem data has a layout that cannot be taken apart, so it would keep the contents " +
	"of objects that were changed or left out; keep all of MATLAB's objects as they are, or none")

// The positions of a matrix's parts.
const (
	flagsPart = 0
	dimsPart  = 1
	dataPart  = 3 // the numbers, or the first cell
)

// prune returns the subsystem data with only the objects that the roots lead to. It renumbers those, in place in
// block and, unless it fails, in roots. All else stays as MATLAB wrote it, and in the same order.
func prune(block []byte, roots []raw, sc *scope.Scope) ([]byte, error) {
	_, order := versionIn(block)
	if order == nil || len(block) < tagSize {
		return nil, errInseparable
	}
	systems, rest, ok := cutRaw(order, block[tagSize:])
	if !ok || bytes.Contains(rest, []byte(wrapperClass)) {
		return nil, errInseparable
	}
	// A struct with more parts has the fields of other systems, such as Java's.
	const structParts, wrapperParts = 6, 5
	systems, err := editLastPart(systems, structParts, func(wrapper raw) (raw, error) {
		return editLastPart(wrapper, wrapperParts, func(cells raw) (raw, error) { return pruneCells(cells, roots, sc) })
	})
	if errors.Is(err, errAllKept) {
		return block, nil
	}
	return slices.Concat(block[:tagSize], systems.bytes, rest), err
}

var errAllKept = errors.New("there is nothing to prune")

func isColumn(matrix []raw, rows int) bool {
	return slices.Equal(matrix[dimsPart].words(), []uint32{uint32(rows), 1})
}

// editLastPart replaces the last part of a matrix, which must have n.
func editLastPart(matrix raw, n int, edit func(raw) (raw, error)) (_ raw, err error) {
	parts, _ := matrix.parts()
	if len(parts) != n {
		return raw{}, errInseparable
	}
	if parts[n-1], err = edit(parts[n-1]); err != nil {
		return raw{}, err
	}
	return matrix.withParts(parts), nil
}

// pruneCells prunes the column of cells that parseSubsystem describes.
func pruneCells(column raw, roots []raw, sc *scope.Scope) (raw, error) {
	const firstValue = dataPart + 2
	parts, _ := column.parts()
	if len(parts) <= firstValue {
		return raw{}, errInseparable
	}
	matrix, _ := parts[dataPart].parts()
	if len(matrix) != dataPart+1 || !isColumn(matrix, len(matrix[dataPart].data())) || !isColumn(parts, len(parts)-dataPart) {
		return raw{}, errInseparable
	}
	tables, s := matrix[dataPart], new(subsystem)
	if err := s.parseTables(tables.data(), tables.order, sc); err != nil {
		return raw{}, errInseparable
	}
	endOfValues := max(firstValue, len(parts)-int(tables.word(0)-1)) // each version added a cell about the classes
	k := newKept(s, parts[firstValue:endOfValues], sc)
	k.keepAll(slices.Concat(roots, parts[endOfValues:]))
	if k.Failed() {
		return raw{}, k.Err()
	}
	if len(k.objects) == len(s.objects)/objectWords {
		return raw{}, errAllKept
	}
	const copies = 4 // each level of the data is joined anew
	if err := sc.Reserve(copies * int64(len(column.bytes))); err != nil {
		return raw{}, err
	}
	regions, values := k.renumberTables()
	words, ok := withRegions(tables.words(), regions)
	if !ok {
		return raw{}, errInseparable
	}
	k.renumberReferences()
	matrix[dataPart] = tables.withWords(words)
	matrix[dimsPart].setWord(0, uint32(4*len(words)))
	parts[dataPart] = parts[dataPart].withParts(matrix)
	parts = slices.Replace(parts, firstValue, endOfValues, values...)
	parts[dimsPart].setWord(0, uint32(len(parts)-dataPart))
	return column.withParts(parts), nil
}

// withRegions replaces, in the tables, the four regions that follow the classes. It reports false if a later one is in use.
func withRegions(old []uint32, regions [4][]uint32) ([]uint32, bool) {
	const firstOffset, lastOffset = 3, 9 // among the words: where the first of those starts, and where all end
	if slices.ContainsFunc(old[firstOffset:lastOffset], func(offset uint32) bool { return offset%4 != 0 }) {
		return nil, false
	}
	tail := old[old[firstOffset+len(regions)]/4:]
	words := slices.Clone(old[:old[firstOffset]/4])
	for i, region := range regions {
		words = append(words, region...)
		words[firstOffset+i+1] = uint32(4 * len(words))
	}
	words = append(words, tail...)
	shift := uint32(4 * (len(words) - len(old)))
	for i := firstOffset + len(regions) + 1; i <= lastOffset && old[i] != 0; i++ {
		words[i] += shift
	}
	// Newer files end with the count and the offset of one more region, and then that.
	if n := len(tail) - 4; n >= 0 && slices.Equal(tail[n:], []uint32{1, old[lastOffset] + 8, 0, 0}) {
		words[len(words)-3] += shift
		tail = tail[:n]
	}
	return words, !slices.ContainsFunc(tail, func(word uint32) bool { return word != 0 })
}
