package descr

import (
	"slices"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/saturate"
)

// Record builds a record whose fields follow each other. The zero value has none.
type Record struct {
	fields []dtype.Field
	orders []dtype.Order
	size   int
}

// maxFields stops a huge record early: its dtype name could not hold this many fields anyway.
const maxFields = 1 << 19

// Add appends a field, whose offset it sets.
func (r *Record) Add(f dtype.Field, order dtype.Order) error {
	if len(r.fields) == maxFields {
		return fault.Unsupported("a record has more than %d fields", maxFields)
	}
	f.Offset = r.size
	r.fields = append(r.fields, f)
	r.orders = append(r.orders, order)
	return r.Skip(f)
}

// Skip appends padding of the size of f.
func (r *Record) Skip(f dtype.Field) error {
	size := int64(f.Type.Size())
	for _, dim := range f.Shape {
		size = saturate.Mul(size, int64(dim))
	}
	if size > int64(dtype.MaxSize-r.size) {
		return fault.Damaged("a record has more than %d bytes", dtype.MaxSize)
	}
	r.size += int(size)
	return nil
}

// Type returns the finished record.
func (r *Record) Type() (dtype.Type, dtype.Order, error) {
	t, err := dtype.RecordOf(r.size, r.fields)
	return t, RecordOrder(r.orders), fault.AsDamaged(err)
}

// RecordOrder returns the order of a record whose fields have the given ones.
func RecordOrder(fields []dtype.Order) dtype.Order {
	if slices.ContainsFunc(fields, func(o dtype.Order) bool { return o.Big || o.Fields != nil }) {
		return dtype.Order{Fields: fields}
	}
	return dtype.LittleEndian
}
