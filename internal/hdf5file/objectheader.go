package hdf5file

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/tensorio/tensorio/internal/core/budget"
)

// Object is a group, a dataset or a named datatype. Each has one *Object.
type Object struct {
	file     *File
	messages []message
	first    [attributeInfoMessage + 1]*message // by type, so that no lookup searches a long header
	ordered  bool                               // its attributes have a creation order

	links  []Link // nil until they are read
	byName map[string]int
}

type messageType int

const (
	dataspaceMessage      messageType = 0x01
	linkInfoMessage       messageType = 0x02
	datatypeMessage       messageType = 0x03
	oldFillValueMessage   messageType = 0x04
	fillValueMessage      messageType = 0x05
	linkMessage           messageType = 0x06
	externalFilesMessage  messageType = 0x07
	dataLayoutMessage     messageType = 0x08
	filterPipelineMessage messageType = 0x0b
	attributeMessage      messageType = 0x0c
	sharedTableMessage    messageType = 0x0f
	continuationMessage   messageType = 0x10
	symbolTableMessage    messageType = 0x11
	attributeInfoMessage  messageType = 0x15
)

type message struct {
	typ    messageType
	shared bool  // the body says where the message is
	order  int64 // of creation
	body   []byte
}

const sharedFlag = 0x02

// Object returns the object whose header is at address.
func (f *File) Object(address int64) (*Object, error) {
	if o := f.objects[address]; o != nil {
		return o, nil
	}
	if err := cmp.Or(f.budget.CheckMembers(int64(len(f.objects))+1), f.budget.Reserve(budget.HDF5Object)); err != nil {
		return nil, err
	}
	o := &Object{file: f}
	if err := o.readHeader(address); err != nil {
		return nil, err
	}
	for i, m := range slices.Backward(o.messages) {
		if int(m.typ) < len(o.first) {
			o.first[m.typ] = &o.messages[i]
		}
	}
	f.objects[address] = o
	return o, nil
}

func (o *Object) readHeader(address int64) error {
	c, version := o.firstBlock(address)
	for next := 0; ; next++ {
		if err := o.readMessages(c, version); err != nil {
			return err
		}
		found := slices.IndexFunc(o.messages[next:], func(m message) bool { return m.typ == continuationMessage })
		if found < 0 {
			return nil
		}
		next += found
		c = o.file.continuation(o.messages[next].body, version)
	}
}

// firstBlock returns the messages that follow the header's prefix.
func (o *Object) firstBlock(address int64) (c *cursor, version int) {
	const oldPrefix, maxPrefix = 16, 34
	const hasOrder, hasThresholds, hasTimes = 0x04, 0x10, 0x20
	c = o.file.peek("an object header", "", address, max(1, min(maxPrefix, o.file.size-address)))
	if bytes.HasPrefix(c.rest, []byte{1}) {
		c.skip(8) // the version, and the counts of messages and of links
		c = c.extend(oldPrefix + c.uint32())
		c.skip(4) // padding
		return c, 1
	}
	c.expect("OHDR\x02")
	flags := c.byte()
	o.ordered = flags&hasOrder != 0
	if flags&hasTimes != 0 {
		c.skip(16)
	}
	if flags&hasThresholds != 0 {
		c.skip(4)
	}
	size := c.number(1 << (flags & 3))
	return c.extend(int64(len(c.all)-len(c.rest)) + size + checksumSize).verify(), 2
}

func (f *File) continuation(body []byte, version int) *cursor {
	const what = "the continuation of an object header"
	c := f.cursor(what, body)
	address, size := c.address(), c.length()
	switch {
	case size < checksumSize:
		return f.failed(damaged("%s is empty", what))
	case version == 1:
		return f.read(what, "", address, size)
	}
	return f.read(what, "OCHK", address, size).verify()
}

func (o *Object) readMessages(c *cursor, version int) error {
	typeSize, extra := 2, 3
	if version == 2 {
		typeSize, extra = 1, 0
	}
	if o.ordered {
		extra = 2
	}
	for len(c.rest) >= typeSize+3+extra { // fewer bytes are a gap
		m := message{typ: messageType(c.number(typeSize))}
		size := c.number(2)
		m.shared = c.byte()&sharedFlag != 0
		m.order = c.number(extra)
		m.body = c.take(size)
		if m.typ != 0 {
			o.messages = append(o.messages, m)
		}
	}
	return c.err
}

// open returns a cursor on the first message of a type, or nil if there is none.
func (o *Object) open(typ messageType, what string) *cursor {
	if o.first[typ] == nil {
		return nil
	}
	return o.file.open(*o.first[typ], what)
}

// require is open for a message that must be there.
func (o *Object) require(typ messageType, what string) *cursor {
	if o.first[typ] == nil {
		return o.file.failed(damaged("an object lacks %s", what))
	}
	return o.open(typ, what)
}

// IsGroup reports whether o has links.
func (o *Object) IsGroup() bool {
	return o.first[symbolTableMessage] != nil || o.first[linkInfoMessage] != nil
}

// IsDatatype reports whether o is a named datatype. Any other object but a group is a dataset.
func (o *Object) IsDatatype() bool {
	return o.first[datatypeMessage] != nil && o.first[dataspaceMessage] == nil && o.first[dataLayoutMessage] == nil
}
