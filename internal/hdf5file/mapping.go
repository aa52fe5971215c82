package hdf5file

import (
	"cmp"
	"strings"

	"github.com/tensorio/tensorio/internal/core/budget"
)

// mapping pairs some elements of a source with some of a virtual dataset, in row-major order.
type mapping struct {
	file, dataset string
	from, to      hyperslab
}

// thisFile is the name by which a mapping refers to its own file.
const thisFile = "."

// readMappings returns the mappings of a virtual dataset that have elements.
func (d *Dataset) readMappings(l dataLayout) ([]mapping, error) {
	f := d.file
	if l.address == undefined {
		return nil, nil
	}
	object, err := f.heapObject(l.address, l.heapIndex)
	if err := cmp.Or(err, f.Reserve(int64(len(object)))); err != nil {
		return nil, err
	}
	c := f.cursor("the list of a virtual dataset's mappings", object).verify()
	version, count := c.byte(), c.length()
	if version > 1 {
		return nil, c.unknownVersion(version)
	}
	if err := cmp.Or(c.err, f.budget.CheckMembers(count)); err != nil {
		return nil, err
	}
	var all, used []mapping
	for range count {
		m := parseNames(c, version, all)
		some, err := m.parseSelections(c, d.Shape)
		if err := cmp.Or(c.err, err, f.Reserve(2*(budget.Entry+budget.HDF5Span*int64(len(m.from)+len(m.to))))); err != nil {
			return nil, err
		}
		all = append(all, m)
		if some {
			used = append(used, m)
		}
	}
	return used, nil
}

// parseNames starts a mapping. From version 1 on, it may take a name from an earlier one.
func parseNames(c *cursor, version int, earlier []mapping) (m mapping) {
	const sharedFile, sharedDataset, sameFile = 0x01, 0x02, 0x04
	var flags int
	if version > 0 {
		flags = c.byte()
	}
	shared := func() mapping {
		if i := c.length(); i < int64(len(earlier)) {
			return earlier[i]
		}
		_ = c.damaged("takes a name from a later mapping")
		return mapping{}
	}
	name := func() string { return strings.ReplaceAll(c.text(1), "%%", "%") }
	switch {
	case flags&sameFile != 0:
		m.file = thisFile
	case flags&sharedFile != 0:
		m.file = shared().file
	default:
		m.file = name()
	}
	if flags&sharedDataset != 0 {
		m.dataset = shared().dataset
	} else {
		m.dataset = name()
	}
	return m
}

// parseSelections reports whether m has any elements in a virtual dataset of the given shape.
func (m *mapping) parseSelections(c *cursor, shape []int) (some bool, err error) {
	from, takes, err := parseSelection(c)
	if err != nil {
		return false, err
	}
	to, gives, err := parseSelection(c)
	if err != nil || !gives {
		return false, err
	}
	to, inside := to.in(shape)
	if !inside {
		return false, c.damaged("has one that is outside the shape %v", shape)
	}
	if !takes {
		return false, c.damaged("has one that selects nothing from its source")
	}
	m.from, m.to = from, to
	return true, nil
}
