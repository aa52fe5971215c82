package matfile

import (
	"bytes"
	"encoding/binary"
	"fmt"

	"github.com/tensorio/tensorio/internal/core/budget"
	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/saturate"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/engine/storage"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// classdefSystem is the type system of MATLAB's own objects, as against Java's.
const classdefSystem = "MCOS"

// wrapperClass is the class of the opaque value that holds the objects.
const wrapperClass = "FileWrapper__"

// subsystem has the contents of all the classdef objects of a file, whose variables only refer to them.
// MathWorks does not document it. The layout is as the project foreverallama/matio describes it.
type subsystem struct {
	block *tensor.Tensor // the bytes that version 5 stores it in; nil for version 7.3

	// Each of these is indexed by an id, and 0 means none.
	names      []string
	classes    []uint32 // classWords for each class
	objects    []uint32 // objectWords for each object
	saved      [][]uint32
	properties [][]uint32
	dynamic    [][]uint32 // the objects that describe the properties that addprop made
	defaults   []any      // a struct for each class

	cells []any // the values of properties
}

const (
	classWords    = 4 // namespace, name, and two that are unused
	objectWords   = 6 // class, two that are unused, and its lists in saved, properties and dynamic
	propertyWords = 3 // name, kind, value
)

// The positions of an object's lists among its words.
const savedWord, plainWord, dynamicWord = 3, 4, 5

func (s *subsystem) hasObject(id uint32) bool { return int64(id) < int64(len(s.objects)/objectWords) }

func has[T any](table []T, id uint32) bool { return int64(id) < int64(len(table)) }

// subsystemIn reads the block of version 5, which must be in memory. It is a small MAT-file
// of one struct. The result is nil if the block is no such file.
func (d *decoder) subsystemIn(block *tensor.Tensor) (*subsystem, error) {
	b, err := (*array.Array)(block).Direct()
	version, order := versionIn(b)
	if err != nil || version != version5 {
		return nil, nil //nolint:nilerr // it is not a block of bytes
	}
	r := reader{
		decoder:  &decoder{ByteOrder: order, size: d.size, scope: d.scope},
		variable: &variable{compressed: int64(len(b))},
		at:       tagSize,
		end:      int64(len(b)),
		window:   b,
		inflated: storage.InMemory(b, d.scope),
	}
	systems := r.matrix(1)
	r.ClearPath()
	if r.Failed() {
		return nil, r.Err()
	}
	attachSubsystem([]*variable{r.variable}, block)
	s, err := parseSubsystem(field(systems, classdefSystem), order, d.scope)
	if err != nil {
		return nil, err
	}
	s.block = block
	return s, nil
}

// parseSubsystem reads an opaque value that wraps a column of cells: the tables, an empty
// cell, the values, up to two cells that we have no use for, and the defaults.
func parseSubsystem(wrapper any, order binary.ByteOrder, sc *scope.Scope) (*subsystem, error) {
	o, _ := wrapper.(*nested.Object)
	if o == nil || len(o.Args) <= opaqueContents {
		return nil, fault.Damaged("expected the classdef objects, found %s", nested.Describe(wrapper))
	}
	cells, _ := nested.Items(o.Args[opaqueContents])
	if len(cells) < 3 || !isDense(cells[0], dtype.Uint8) {
		return nil, fault.Damaged("it does not start with its tables")
	}
	a := arrayOf(cells[0])
	if err := sc.Reserve(saturate.Mul(a.Count(), budget.Item)); err != nil {
		return nil, err
	}
	tables, err := array.Elements[byte](a, dtype.Uint8)
	if err != nil {
		return nil, err
	}
	s := &subsystem{cells: cells[2 : len(cells)-1]}
	s.defaults, _ = nested.Items(cells[len(cells)-1])
	return s, s.parseTables(tables, order, sc)
}

// parseTables reads a version, the count of names, the offsets of the regions, the names, and the regions.
func (s *subsystem) parseTables(b []byte, order binary.ByteOrder, sc *scope.Scope) error {
	const offsetsAt, namesAt = 8, 40
	if len(b) < namesAt {
		return fault.Damaged("its tables have only %d bytes", len(b))
	}
	if version := order.Uint32(b); version < 2 || version > 4 {
		return fault.Unsupported("its version, %d, is unknown", version)
	}
	var regions [6][]byte
	from := int64(namesAt)
	for i := range regions {
		to := int64(order.Uint32(b[offsetsAt+4*i:]))
		if to < from || to > int64(len(b)) {
			return fault.Damaged("a table runs from byte %d to %d, of %d", from, to, len(b))
		}
		regions[i] = b[from:to]
		from = to
	}
	if err := sc.CountValues(int64(bytes.Count(regions[0], []byte{0}))); err != nil {
		return err
	}
	s.names = []string{""}
	for name := range bytes.SplitSeq(regions[0], []byte{0}) {
		if len(name) > maxNameSize {
			return fault.Damaged("a name has %d bytes; at most %d are possible", len(name), maxNameSize)
		}
		s.names = append(s.names, narrowText(name))
	}
	words := func(region int) []uint32 { return unitsOf(regions[region], 4, order.Uint32) }
	s.classes = words(1)
	s.saved = countedLists(words(2), propertyWords)
	s.objects = words(3)
	s.properties = countedLists(words(4), propertyWords)
	s.dynamic = countedLists(words(5), 1)
	return nil
}

// countedLists splits words into lists, each a count of entries and then those, padded to 8 bytes.
// It stops before a list that is cut short, so a reference to that one fails.
func countedLists(words []uint32, entryWords int64) (lists [][]uint32) {
	for len(words) > 0 {
		end := 1 + int64(words[0])*entryWords
		if end > int64(len(words)) {
			break
		}
		lists = append(lists, words[1:end])
		words = words[min(end+end%2, int64(len(words))):]
	}
	return lists
}

// subsystemErr says where err comes from, and how to read the rest of the file.
func subsystemErr(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("in the subsystem data, which has the contents of MATLAB's objects: %w; to leave those undecoded, use %w", err, fault.Cure("codec.Stored"))
}
