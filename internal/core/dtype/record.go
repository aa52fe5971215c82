package dtype

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/tensorio/tensorio/internal/core/fault"
)

// A record's name lists its size, then each field's name, title, type, shape
// and offset:
//
//	record16{"id":int32@0,"xyz"/"Position":float32*3@4}
const recordPrefix = "record"

// Bounds that keep the work on a record's name small. Field types can be
// shared in a pickle, so that a short file could expand to a huge name.
const (
	maxRecordName  = 4 << 20
	maxRecordDepth = 32
)

// Field is one field of a record.
type Field struct {
	Name, Title string
	Type        Type
	Shape       []int // of a subarray; nil for one element
	Offset      int   // in bytes
}

// Count returns the number of elements in the field.
func (f Field) Count() int {
	n := 1
	for _, dim := range f.Shape {
		n *= dim
	}
	return n
}

func (f Field) check(recordSize int) error {
	size := int64(max(f.Type.Size(), 1))
	for _, dim := range f.Shape {
		if dim < 0 || dim > MaxSize || size*int64(dim) > MaxSize {
			return fault.Shape("field %s has the impossible shape %v", fault.Quote(f.Name), f.Shape)
		}
		size *= int64(max(dim, 1))
	}
	if f.Type.Kind() == Invalid || f.Type.IsBlock() || f.Offset < 0 || f.Offset > recordSize-f.Count()*f.Type.Size() {
		return fault.Type("field %s does not fit a record of %d bytes", fault.Quote(f.Name), recordSize)
	}
	if f.Type.Kind() == Record && f.Type.depth() >= maxRecordDepth {
		return fault.Unsupported("records are nested more than %d deep", maxRecordDepth)
	}
	return nil
}

// RecordOf returns the record type of size bytes with the given fields.
func RecordOf(size int, fields []Field) (Type, error) {
	if size < 0 || size > MaxSize {
		return "", fault.Type("a record cannot have %d bytes", size)
	}
	name := fmt.Appendf(nil, "%s%d{", recordPrefix, size)
	seen := make(map[string]bool, len(fields))
	for i, f := range fields {
		if err := f.check(size); err != nil {
			return "", err
		}
		if seen[f.Name] {
			return "", fault.Type("a record has two fields named %s", fault.Quote(f.Name))
		}
		seen[f.Name] = true
		if i > 0 {
			name = append(name, ',')
		}
		name = strconv.AppendQuote(name, f.Name)
		if f.Title != "" {
			name = strconv.AppendQuote(append(name, '/'), f.Title)
		}
		name = append(append(name, ':'), f.Type...)
		for _, dim := range f.Shape {
			name = fmt.Appendf(name, "*%d", dim)
		}
		name = fmt.Appendf(name, "@%d", f.Offset)
		if len(name) > maxRecordName {
			return "", fault.Unsupported("a record's list of fields takes more than %d bytes", maxRecordName)
		}
	}
	return Type(append(name, '}')), nil
}

// Fields returns a record's fields, and nil for any other type.
func (t Type) Fields() []Field {
	if t.Kind() != Record {
		return nil
	}
	var fields []Field
	_, rest, _ := strings.Cut(string(t), "{")
	for strings.HasPrefix(rest, `"`) {
		var f Field
		f.Name, rest = cutQuoted(rest)
		if strings.HasPrefix(rest, "/") {
			f.Title, rest = cutQuoted(rest[1:])
		}
		rest = strings.TrimPrefix(rest, ":")
		end, _ := scanType(rest)
		f.Type, rest = Type(rest[:end]), rest[end:]
		for strings.HasPrefix(rest, "*") {
			var dim int
			dim, rest = cutNumber(rest[1:])
			f.Shape = append(f.Shape, dim)
		}
		f.Offset, rest = cutNumber(strings.TrimPrefix(rest, "@"))
		rest = strings.TrimPrefix(rest, ",")
		fields = append(fields, f)
	}
	return fields
}

// validRecord reports whether RecordOf gives exactly t for its fields.
func (t Type) validRecord() bool {
	fields := t.Fields()
	if rebuilt, err := RecordOf(t.Size(), fields); err != nil || rebuilt != t {
		return false
	}
	for _, f := range fields {
		if f.Type.Kind() == Record && !f.Type.validRecord() {
			return false
		}
	}
	return true
}

func (t Type) depth() int {
	_, depth := scanType(string(t))
	return depth
}

// scanType returns where the type that starts s ends, and how deep its records nest.
func scanType(s string) (end, deepest int) {
	for depth := 0; end < len(s); end++ {
		switch s[end] {
		case '"':
			_, rest := cutQuoted(s[end:])
			end = len(s) - len(rest) - 1
		case '{':
			depth++
			deepest = max(deepest, depth)
		case '}':
			depth--
		case '*', '@':
			if depth == 0 {
				return end, deepest
			}
		}
	}
	return end, deepest
}

// cutQuoted consumes all of s if it is malformed, which ends every loop over it.
func cutQuoted(s string) (text, rest string) {
	quoted, err := strconv.QuotedPrefix(s)
	if err != nil {
		return "", ""
	}
	text, _ = strconv.Unquote(quoted) // QuotedPrefix has checked it
	return text, s[len(quoted):]
}

func cutNumber(s string) (n int, rest string) {
	rest = strings.TrimLeft(s, "0123456789")
	n, _ = parseSize(s[:len(s)-len(rest)])
	return n, rest
}
