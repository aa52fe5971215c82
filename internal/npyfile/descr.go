package npyfile

import (
	"errors"
	"fmt"
	"strings"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/python/classes/numpy/descr"
	"github.com/tensorio/tensorio/internal/python/pyrepr"
)

// errObjects stops parsing once any part of a type turns out to be Python objects.
var errObjects = errors.New("the type holds objects")

func (h *Header) setType(literal any) error {
	f, order, err := parseType(literal)
	switch {
	case errors.Is(err, errObjects):
		return nil
	case err == nil && len(f.Shape) > 0:
		return fault.Damaged("the header's descr has a shape, which only a record's field may have")
	}
	h.DType = f.Type
	h.Order = order
	return err
}

// parseType reads a dtype string, a list of fields, or a type and a shape.
func parseType(literal any) (dtype.Field, dtype.Order, error) {
	switch v := literal.(type) {
	case string:
		if descr.IsObject(v) {
			return dtype.Field{}, dtype.Order{}, errObjects
		}
		return descr.ParseField(v)
	case list:
		t, order, err := parseRecord(v)
		return dtype.Field{Type: t}, order, err
	case tuple:
		if len(v) == 1 || len(v) == 2 {
			return parseSubarray(v[0], v[1:])
		}
	}
	return dtype.Field{}, dtype.Order{}, fault.Damaged("the header's descr is neither a dtype nor a list of fields")
}

func parseSubarray(element any, dims tuple) (dtype.Field, dtype.Order, error) {
	f, order, err := parseType(element)
	if err != nil || len(dims) == 0 {
		return f, order, err
	}
	if inner, ok := dims[0].(tuple); ok {
		dims = inner
	}
	shape, err := dimensions(dims)
	if len(shape) > 0 {
		f.Shape = append(shape, f.Shape...)
	}
	return f, order, err
}

func parseRecord(fields list) (dtype.Type, dtype.Order, error) {
	var record descr.Record
	for _, field := range fields {
		if err := addField(&record, field); err != nil {
			return "", dtype.Order{}, err
		}
	}
	return record.Type()
}

func addField(record *descr.Record, field any) error {
	parts, _ := field.(tuple)
	if asList, ok := field.(list); ok { // from writers that build the descr from JSON
		parts = tuple(asList)
	}
	if len(parts) != 2 && len(parts) != 3 {
		return fault.Damaged("a field in the header's descr is not a name, a type and perhaps a shape")
	}
	f, order, err := parseSubarray(parts[1], parts[2:])
	if err != nil {
		return err
	}
	name := parts[0]
	if titled, ok := name.(tuple); ok && len(titled) == 2 {
		f.Title, _ = titled[0].(string)
		name = titled[1]
	}
	var isString bool
	f.Name, isString = name.(string)
	switch {
	case !isString:
		return fault.Damaged("a field in the header's descr has a name that is not a string")
	case f.Name == "" && f.Type[0] == 'V':
		return record.Skip(f)
	}
	return record.Add(f, order)
}

// formatType returns the descr of t in little-endian order. An empty type means Python objects.
func formatType(t dtype.Type) (string, error) {
	if t == "" {
		return "'|O'", nil
	}
	if t.Kind() != dtype.Record {
		code, err := descr.Format(t)
		return quote(code), err
	}
	var fields []string
	end := 0
	padTo := func(offset int) {
		if offset > end {
			fields = append(fields, fmt.Sprintf("('', '|V%d')", offset-end))
		}
	}
	for _, f := range t.Fields() {
		if f.Offset < end {
			return "", fault.Type("an .npy cannot hold a record whose field %s overlaps or comes before an earlier one; save the fields separately, or as a pickle",
				fault.Quote(f.Name))
		}
		described, err := formatType(f.Type)
		if err != nil {
			return "", err
		}
		name := quote(f.Name)
		if f.Title != "" {
			name = "(" + quote(f.Title) + ", " + name + ")"
		}
		if len(f.Shape) > 0 {
			described += ", " + formatShape(f.Shape)
		}
		padTo(f.Offset)
		fields = append(fields, "("+name+", "+described+")")
		end = f.Offset + f.Count()*f.Type.Size()
	}
	padTo(t.Size())
	return "[" + strings.Join(fields, ", ") + "]", nil
}

func quote(s string) string { return string(pyrepr.AppendString(nil, s)) }

func formatShape(shape []int) string {
	if len(shape) == 1 {
		return fmt.Sprintf("(%d,)", shape[0])
	}
	return "(" + strings.ReplaceAll(strings.Trim(fmt.Sprint(shape), "[]"), " ", ", ") + ")"
}
