package matfile

import (
	"maps"
	"slices"

	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/tree/walk"
)

// kept finds the entries of a subsystem's tables that some references lead to.
type kept struct {
	walk.Failure
	from  *subsystem
	cells []raw
	scope *scope.Scope

	objects, saved, plain, dynamic, values numbering

	queue      []uint32 // objects whose properties are yet to be looked at
	references []raw
}

// numbering maps the old ids of the entries that a table keeps to their new ones.
type numbering map[uint32]uint32

// add reports whether id is new.
func (n numbering) add(id uint32) bool {
	_, known := n[id]
	n[id] = 0
	return !known
}

// assign numbers the entries in their old order, and returns their old ids.
func (n numbering) assign() []uint32 {
	ids := slices.Sorted(maps.Keys(n))
	for i, id := range ids {
		n[id] = uint32(i)
	}
	return ids
}

func newKept(from *subsystem, cells []raw, sc *scope.Scope) *kept {
	return &kept{
		from: from, cells: cells, scope: sc,
		objects: numbering{0: 0}, saved: numbering{0: 0}, plain: numbering{0: 0}, dynamic: numbering{0: 0}, values: numbering{},
	}
}

// keepAll keeps the objects that the elements refer to, and all that those need.
func (k *kept) keepAll(elements []raw) {
	for _, e := range elements {
		k.keepReferences(e, 1)
	}
	for i := 0; i < len(k.queue) && !k.Fail(k.scope.Canceled()); i++ {
		entry := k.from.objects[int(k.queue[i])*objectWords:]
		k.keepList(k.saved, k.from.saved, entry[savedWord])
		k.keepList(k.plain, k.from.properties, entry[plainWord])
		if id := entry[dynamicWord]; k.dynamic.add(id) && has(k.from.dynamic, id) {
			k.keepObjects(k.from.dynamic[id])
		}
	}
}

func (k *kept) expect(ok bool) bool {
	if !ok {
		k.Fail(errInseparable)
	}
	return !k.Failed()
}

func (k *kept) keepReferences(e raw, depth int) {
	parts, ok := e.parts()
	if !k.expect(ok) || len(parts) == 0 || k.Fail(k.scope.Limits.CheckDepth(depth)) {
		return
	}
	if ids := k.referredTo(parts); len(ids) > 0 {
		k.references = append(k.references, parts[dataPart])
		k.keepObjects(ids)
	}
	for _, part := range parts {
		k.keepReferences(part, depth+1)
	}
}

// referredTo returns the ids in a matrix, if that is a reference.
func (k *kept) referredTo(matrix []raw) []uint32 {
	if len(matrix) != dataPart+1 || !matrix[dataPart].is(miUint32) {
		return nil
	}
	numbers := matrix[dataPart]
	if len(numbers.data()) < 4 || numbers.word(0) != referenceMark {
		return nil
	}
	flags, words := matrix[flagsPart].words(), numbers.words()
	if !isColumn(matrix, len(words)) || len(flags) == 0 || class(flags[0]) != mxUint32 {
		return nil
	}
	if _, ids, ok := k.from.parseReference(words); ok {
		return ids
	}
	return nil
}

func (k *kept) keepObjects(ids []uint32) {
	for _, id := range ids {
		if k.expect(k.from.hasObject(id)) && k.objects.add(id) {
			k.queue = append(k.queue, id)
		}
	}
}

// keepList keeps a list of properties, and their values.
func (k *kept) keepList(n numbering, lists [][]uint32, id uint32) {
	if !n.add(id) || !k.expect(has(lists, id)) {
		return
	}
	for property := range slices.Chunk(lists[id], propertyWords) {
		if kind, value := property[1], property[2]; kind == cellProperty && k.values.add(value) && k.expect(has(k.cells, value)) {
			k.keepReferences(k.cells[value], 1)
		}
	}
}

// renumberTables returns the regions that follow the classes, and the cells of the values.
func (k *kept) renumberTables() (regions [4][]uint32, cells []raw) {
	for _, id := range k.values.assign() {
		cells = append(cells, k.cells[id])
	}
	objects := k.objects.assign()
	saved := joinLists(k.from.saved, k.saved.assign(), propertyWords, k.renumberValue)
	if len(k.saved) == 1 { // MATLAB then leaves out even the entry for 0
		saved = nil
	}
	plain := joinLists(k.from.properties, k.plain.assign(), propertyWords, k.renumberValue)
	dynamic := joinLists(k.from.dynamic, k.dynamic.assign(), 1, func(id []uint32) { id[0] = k.objects[id[0]] })
	entries := make([]uint32, objectWords)
	for _, id := range objects[1:] {
		entry := k.from.objects[int(id)*objectWords:][:objectWords]
		entry[savedWord] = k.saved[entry[savedWord]]
		entry[plainWord] = k.plain[entry[plainWord]]
		entry[dynamicWord] = k.dynamic[entry[dynamicWord]]
		entries = append(entries, entry...)
	}
	return [4][]uint32{saved, entries, plain, dynamic}, cells
}

func (k *kept) renumberReferences() {
	for _, reference := range k.references {
		words := reference.words()
		for i := 2 + int(words[1]); i < len(words)-1; i++ {
			reference.setWord(i, k.objects[words[i]])
		}
	}
}

func (k *kept) renumberValue(property []uint32) {
	if property[1] == cellProperty {
		property[2] = k.values[property[2]]
	}
}

// joinLists undoes countedLists for the lists with the given ids, after it has changed each of their entries.
func joinLists(lists [][]uint32, ids []uint32, entryWords int, change func(entry []uint32)) (words []uint32) {
	for _, id := range ids {
		if !has(lists, id) {
			break
		}
		for entry := range slices.Chunk(lists[id], entryWords) {
			change(entry)
		}
		words = append(words, uint32(len(lists[id])/entryWords))
		words = append(words, lists[id]...)
		words = append(words, make([]uint32, len(words)%2)...)
	}
	return words
}
