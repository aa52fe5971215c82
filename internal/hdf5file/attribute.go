package hdf5file

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/tensorio/tensorio/tensor"
)

// Attribute is a small, named value of an object.
type Attribute struct {
	Name  string
	Value any       // a value of the tree; a single number or string is a scalar, not a tensor
	Type  *Datatype // nil if it is not supported
	Exact any       // a float32, or a string that goes on after a NUL, if Value does not show that

	order int64 // of creation, if the object tracks it
}

// Attributes reads o's attributes, ordered as Links are. Call it once.
func (o *Object) Attributes() ([]Attribute, error) {
	var all []Attribute
	named := map[string]bool{}
	err := o.eachAttribute(func(m message) error {
		a, err := o.file.parseAttribute(m)
		switch {
		case err == nil:
		case a.Name == "":
			return err
		case errors.Is(err, errors.ErrUnsupported):
			a.Value = o.file.Unreadable(a.Name, err)
		default:
			return fmt.Errorf("the attribute %.200q: %w", a.Name, err)
		}
		if named[a.Name] { // other readers might take the other one
			return damaged("two attributes are named %.200q", a.Name)
		}
		named[a.Name] = true
		if o.ordered {
			a.order = m.order
		}
		all = append(all, a)
		return nil
	})
	slices.SortFunc(all, func(a, b Attribute) int { return cmp.Or(cmp.Compare(a.order, b.order), cmp.Compare(a.Name, b.Name)) })
	return all, err
}

func (o *Object) eachAttribute(visit func(message) error) error {
	const idSize, orderSize = 8, 2
	for _, m := range o.messages {
		if m.typ == attributeMessage {
			if err := visit(m); err != nil {
				return err
			}
		}
	}
	info := o.open(attributeInfoMessage, "an attribute info message")
	return o.file.walkDense(info, orderSize, attributeNameRecords, func(heap *fractalHeap, record *cursor) (err error) {
		id, flags := record.take(idSize), record.byte()
		m := message{typ: attributeMessage, order: record.uint32()}
		if flags&sharedFlag != 0 {
			m.body, err = o.file.sharedInHeap(attributeMessage, id)
		} else {
			m.body, err = heap.object(id)
		}
		if err != nil {
			return err
		}
		return visit(m)
	})
}

func (f *File) parseAttribute(m message) (a Attribute, err error) {
	const sharedType, sharedSpace = 0x01, 0x02
	c := f.open(m, "an attribute message")
	version, flags := c.byte(), c.byte()
	nameSize, typeSize, spaceSize := c.number(2), c.number(2), c.number(2)
	align := int64(1)
	switch version {
	case 1:
		flags = 0
		align = 8
	case 2:
	case 3:
		c.skip(1) // the character set
	default:
		return a, c.unknownVersion(version)
	}
	a.Name = string(untilNUL(c.take(roundUp(nameSize, align))))
	typ := message{typ: datatypeMessage, shared: flags&sharedType != 0, body: c.take(roundUp(typeSize, align))}
	space := message{typ: dataspaceMessage, shared: flags&sharedSpace != 0, body: c.take(roundUp(spaceSize, align))}
	t, s, err := f.parseTypeAndSpace(typ, space)
	if err == nil {
		a.Type = t
	}
	if err = cmp.Or(c.err, err); err != nil || s.Null {
		return a, err
	}
	data := c.take(t.bytesOf(s.Shape))
	if c.err != nil {
		return a, c.err
	}
	a.Value, err = f.value(t, s.Shape, data, asScalars)
	switch v := a.Value.(type) {
	case float64:
		if t.DType == tensor.Float32 {
			a.Exact = float32(v)
		}
	case string:
		if whole := bytes.TrimRight(data, "\x00"); t.class == stringClass && len(whole) > len(v) {
			a.Exact = string(whole)
		}
	}
	return a, err
}

func (f *File) parseTypeAndSpace(typ, space message) (t *Datatype, s Dataspace, err error) {
	t, err = parseDatatype(f.open(typ, "a datatype"), 0)
	if err == nil {
		s, err = parseDataspace(f.open(space, "a dataspace"))
	}
	return t, s, err
}
