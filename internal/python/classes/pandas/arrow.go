package pandas

import (
	"encoding/binary"
	"math"

	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/python/pickle/unpickle"
	"github.com/tensorio/tensorio/nested"
)

// arrow returns the strings of pyarrow's call _restore_array((type, length, nulls, offset, buffers, ...)),
// which is how pandas 3 holds text where pyarrow is installed. For any other column it returns o.
func (r *reader) arrow(o *nested.Object, call any) any {
	parts, _ := onlyArgument(call, "_restore_array").(nested.Tuple)
	if len(parts) < 5 {
		return o
	}
	alias, _ := onlyArgument(parts[0], "type_for_alias").(string)
	width := map[string]int64{"string": 4, "large_string": 8}[alias]
	length, _ := parts[1].(int64)
	offset, _ := parts[3].(int64)
	given, _ := nested.Items(parts[4])
	if width == 0 || len(given) != 3 || length < 0 || offset < 0 {
		return o
	}
	return r.strings(arrowStrings{r.buffer(given[0]), r.buffer(given[1]), string(r.buffer(given[2])), width}, offset, length)
}

// onlyArgument returns the argument of a call of the named function, or nil.
func onlyArgument(call any, name string) any {
	if o, ok := call.(*nested.Object); ok && o.Class.Name == name && len(o.Args) == 1 {
		return o.Args[0]
	}
	return nil
}

func (r *reader) buffer(call any) []byte {
	data := onlyArgument(call, "py_buffer")
	if call == nil || !r.Expect(unpickle.IsBytes(data)) {
		return nil
	}
	s, err := r.Raw(data)
	if !r.Check(err) || !r.Check(r.Scope().Reserve(s.Size())) { // for the copy that is the text
		return nil
	}
	contents, err := array.Contents(s)
	r.Check(err)
	return contents
}

type arrowStrings struct {
	valid   []byte // a bit for each string, or none if all are there
	offsets []byte // into text, and one more than there are strings
	text    string
	width   int64 // of an offset
}

func (s arrowStrings) offset(i int64) uint64 {
	if s.width == 4 {
		return uint64(binary.LittleEndian.Uint32(s.offsets[4*i:]))
	}
	return binary.LittleEndian.Uint64(s.offsets[8*i:])
}

func (r *reader) strings(s arrowStrings, first, length int64) any {
	stored := int64(len(s.offsets)) / s.width
	r.Expect(length == 0 || first < stored && length < stored-first && (len(s.valid) == 0 || first+length <= 8*int64(len(s.valid))))
	if !r.countItems(length) {
		return nil
	}
	items := make([]any, length)
	for i := range items {
		at := first + int64(i)
		switch from, to := s.offset(at), s.offset(at+1); {
		case len(s.valid) > 0 && s.valid[at/8]>>(at%8)&1 == 0:
			items[i] = math.NaN()
		case r.Expect(from <= to && to <= uint64(len(s.text))):
			items[i] = s.text[from:to]
		}
	}
	return r.note(nested.NewList(items...))
}
