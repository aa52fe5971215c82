package hdf5

import (
	"cmp"
	"fmt"
	"math/cmplx"
	"slices"
	"strings"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/hdf5file"
	"github.com/tensorio/tensorio/internal/hdf5write"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// attributeSorter divides the metadata of one object between its own attributes and its children.
type attributeSorter struct {
	*encoder
	children map[string]*childMetadata
	own      []hdf5write.Attribute
	places   map[string]int // in own
}

// childMetadata is the metadata of a child. It stays the given dict for as long as it can, since hard links share that.
type childMetadata struct {
	entries *nested.Dict
	copied  bool
}

func (c *childMetadata) set(name string, v any) {
	if !c.copied {
		given := c.entries
		c.entries, c.copied = new(nested.Dict), true
		for key, value := range given.All() {
			c.entries.Set(key, value)
		}
		if given != nil {
			c.entries.Origin = given.Origin
		}
	}
	c.entries.Set(name, v)
}

func (s *attributeSorter) sort(metadata *nested.Dict) error {
	if metadata.Len() == 0 {
		return nil
	}
	if err := s.count(metadata); err != nil {
		return err
	}
	s.places = map[string]int{}
	notes := codec.FormatMetadata(metadata, typeNotes)
	entries, _ := nested.Children(metadata)
	for name, v := range entries {
		note, _ := notes.Get(name)
		if err := cmp.Or(s.count(name), s.add(name, v, note, 1)); err != nil {
			return err
		}
	}
	return nil
}

// add keeps the path of v: what belongs to no child, and is no array, becomes attributes with dotted names.
func (s *attributeSorter) add(name string, v, note any, depth int) error {
	if err := cmp.Or(s.dst.Budget().CheckDepth(depth), s.reserve(name)); err != nil {
		return inAttribute(err, name)
	}
	if note == nil && s.giveToChild(name, v) {
		return nil
	}
	data, err := s.attribute(v, note)
	if err := cmp.Or(hdf5write.CheckAttributeName(name), err); err != nil {
		return inAttribute(err, name)
	}
	if data == nil {
		children, _ := childrenOf(v)
		for key, child := range children {
			s.made += int64(len(name) + len(key))
			if err := s.add(name+"."+key, child, nil, depth+1); err != nil {
				return err
			}
		}
		return nil
	}
	if _, known := s.places[name]; !known {
		s.places[name] = len(s.own)
		s.own = append(s.own, hdf5write.Attribute{Name: name})
	}
	s.own[s.places[name]].Data = data // the later wins, as that of codec.WithMetadata is
	return nil
}

func inAttribute(err error, name string) error {
	return fmt.Errorf("the attribute %.200q: %w", name, err)
}

// giveToChild reports whether v is the metadata of a child, or has a name such as child.units.
func (s *attributeSorter) giveToChild(name string, v any) bool {
	if entries, isDict := v.(*nested.Dict); isDict && s.children[name] != nil {
		child := s.children[name]
		if child.entries == nil {
			child.entries = entries
			return true
		}
		all, _ := nested.Children(entries)
		for key, value := range all {
			child.set(key, value)
		}
		return true
	}
	child, attribute, found := codec.CutChild(name, s.children)
	if found {
		child.set(attribute, v)
	}
	return found
}

// attribute is data for an attribute, which gets back the type of its note if that still holds it.
func (e *encoder) attribute(v, note any) (*hdf5write.Data, error) {
	switch v := v.(type) {
	case *nested.Object, *nested.Set:
		return nil, codec.Errorf(codec.ErrType, "%s cannot be saved as HDF5; delete it from the metadata, or replace it with %w", nested.Describe(v), codec.Cure("codec.WithMetadata"))
	case *nested.Dict:
		if v.Len() == 0 {
			return e.data(nil)
		}
	}
	data, err := e.data(v)
	fields, _ := note.(nested.Tuple)
	if _, typed := v.(*tensor.Tensor); typed || data == nil || err != nil || len(fields) != 3 {
		return data, err
	}
	name, _ := fields[0].(string)
	stored := tensor.DType(name)
	switch {
	case stored.Kind() == tensor.KindBytes && v == nil: // PyTables' empty string
		data.Type = hdf5write.FixedString(stored.Size(), fields[1] == true, fields[2] == true)
	case stored.Kind() == tensor.KindBytes && data.Items != nil:
		return e.fixedStrings(data, stored.Size(), fields[1] == true, fields[2] == true)
	case data.Tensor != nil && len(data.Shape) == 0 && holds(stored, data.Tensor):
		narrow, _ := data.Tensor.Convert(stored)
		return tensorData(narrow)
	}
	return data, nil
}

// holds reports whether d is the same kind of number as t, and has t's value.
func holds(d tensor.DType, t *tensor.Tensor) bool {
	kind := t.DType().Kind()
	if kind != d.Kind() && (kind != tensor.KindInt || d.Kind() != tensor.KindUint) {
		return false
	}
	if _, err := hdf5write.TypeOf(d); err != nil {
		return false
	}
	narrow, err := t.Convert(d)
	if err != nil {
		return false
	}
	want, _ := tensor.Values[complex128](t)
	got, err := tensor.Values[complex128](narrow)
	return err == nil && (got[0] == want[0] || cmplx.IsNaN(want[0]))
}

// fixedStrings returns data with a fixed length of at least size bytes, if its items are strings.
func (e *encoder) fixedStrings(data *hdf5write.Data, size int, terminated, unicode bool) (*hdf5write.Data, error) {
	var texts []string
	for item := range data.Items {
		text, ok := item.(string)
		if !ok || strings.HasSuffix(text, "\x00") {
			return data, nil
		}
		if len(text) > size {
			size = len(text) + 1
		}
		terminated = terminated && !strings.Contains(text, "\x00")
		texts = append(texts, text)
	}
	if err := e.dst.Budget().Reserve(int64(size) * int64(len(texts))); err != nil {
		return nil, err
	}
	elements := make([]byte, size*len(texts))
	for i, text := range texts {
		copy(elements[i*size:], text)
	}
	t, err := tensor.FromBytes(tensor.DType(fmt.Sprint("S", size)), elements, data.Shape...)
	return &hdf5write.Data{Type: hdf5write.FixedString(size, terminated, unicode), Shape: data.Shape, Tensor: t}, err
}

// typeNotes names the note on an object's metadata that has the types of its attributes, where their
// values do not show them. Each is a dtype and, for a string, whether a zero ends it and whether it is UTF-8.
// A name with a dot always has a note, which tells it from the attribute of a child.
const typeNotes = "hdf5 types"

// bitFieldNote names the note on the metadata of a dataset of bit fields, as PyTables stores bools.
const bitFieldNote = "hdf5 bit fields"

// noteAttributes records what a save needs to write attributes as they were, and what it cannot.
func (d *decoder) noteAttributes(metadata *nested.Dict, attributes []hdf5file.Attribute) error {
	notes := new(nested.Dict)
	for _, a := range attributes {
		if a.Type == nil {
			continue
		}
		d.passOver(a.Type.Loss())
		terminated, unicode, fixed := a.Type.FixedString()
		narrowed := false
		switch a.Value.(type) {
		case int64, float64, complex128:
			narrowed = !slices.Contains([]tensor.DType{tensor.Int64, tensor.Float64, tensor.Complex128}, a.Type.DType)
		}
		if fixed || narrowed || strings.Contains(a.Name, ".") {
			notes.Set(a.Name, nested.Tuple{string(a.Type.DType), terminated, unicode})
		}
	}
	if notes.Len() == 0 {
		return nil
	}
	codec.SetMetadata(metadata, typeNotes, notes)
	return d.file.Reserve(objectCost + 8*itemCost*int64(notes.Len()))
}

// passOver has a save over the file refused, unless loss is empty.
func (d *decoder) passOver(loss string) {
	if loss != "" {
		d.src.PassOver(loss)
	}
}
