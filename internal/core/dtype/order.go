package dtype

import "golang.org/x/sys/cpu"

// Order is the byte order of stored elements. The zero value is little-endian.
type Order struct {
	Big    bool
	Fields []Order // for a record whose fields differ: one each, in place of Big
}

// The orders that apply to a whole element.
var (
	LittleEndian = Order{}
	BigEndian    = Order{Big: true}
	Native       = Order{Big: cpu.IsBigEndian}
)

// Field returns the order of a record's field number i.
func (o Order) Field(i int) Order {
	if o.Fields == nil {
		return o
	}
	return o.Fields[i]
}

// Swap is a run of Count items of Size bytes at Offset in an element. In each
// item, either every Unit bytes are reversed or, for records, Inner applies.
type Swap struct {
	Offset, Count, Size int
	Unit                int
	Inner               []Swap
}

// Swaps lists the byte swaps that convert an element of type t between two orders.
func (t Type) Swaps(from, to Order) []Swap {
	if from.Fields == nil && to.Fields == nil && from.Big == to.Big {
		return nil
	}
	kind, size, unit := t.traits()
	if kind != Record {
		if unit == 1 || size == 0 {
			return nil
		}
		return []Swap{{Count: 1, Size: size, Unit: unit}}
	}
	var swaps []Swap
	for i, f := range t.Fields() {
		if inner := f.Type.Swaps(from.Field(i), to.Field(i)); inner != nil {
			swaps = append(swaps, Swap{Offset: f.Offset, Count: f.Count(), Size: f.Type.Size(), Inner: inner})
		}
	}
	return swaps
}
