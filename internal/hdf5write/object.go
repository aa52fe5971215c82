package hdf5write

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/tensorio/tensorio/tensor"
)

// The types of message.
const (
	dataspaceMessage      = 0x01
	linkInfoMessage       = 0x02
	datatypeMessage       = 0x03
	fillValueMessage      = 0x05
	linkMessage           = 0x06
	dataLayoutMessage     = 0x08
	groupInfoMessage      = 0x0a
	filterPipelineMessage = 0x0b
	attributeMessage      = 0x0c
	attributeInfoMessage  = 0x15
	referenceCountMessage = 0x16
)

// header is the messages of an object header.
type header struct {
	messages []byte
	ordered  bool // it tracks the order in which its attributes were made
}

func (h *header) add(typ byte, body []byte) { h.addInOrder(typ, body, 0) }

func (h *header) addInOrder(typ byte, body []byte, order int) {
	b := append(put(append(h.messages, typ), 2, len(body)), 0)
	if h.ordered {
		b = put(b, 2, order)
	}
	h.messages = append(b, body...)
}

// object writes o's header, after the structures that only it points to.
func (w *writer) object(o *placed) {
	const sizeIn4Bytes, tracksOrder = 0x02, 0x04
	byName := slices.IsSortedFunc(o.Attributes, func(a, b Attribute) int { return cmp.Compare(a.Name, b.Name) })
	h := &header{ordered: !byName && len(o.Attributes) < math.MaxUint16/2} // the count has 16 bits, and h5py may add to it
	if o.Data == nil {
		w.group(h, o.Links)
	} else {
		w.dataset(h, o)
	}
	if len(o.Attributes) > 0 {
		w.attributes(h, o.Attributes)
	}
	if o.links > 1 {
		h.add(referenceCountMessage, put([]byte{0}, 4, o.links))
	}
	b := put([]byte("OHDR\x02"), 1, sizeIn4Bytes|tracksOrder*bit(h.ordered))
	o.address = w.write(sealed(append(put(b, 4, len(h.messages)), h.messages...)))
}

func (w *writer) dataset(h *header, o *placed) {
	const allocatedLate, allocatedByChunk = 0x0a, 0x0b // with no fill value
	h.add(dataspaceMessage, o.Data.dataspace())
	h.add(datatypeMessage, o.Data.Type)
	if o.chunks != nil {
		h.add(fillValueMessage, []byte{3, allocatedByChunk})
		h.add(filterPipelineMessage, o.chunks.pipeline())
		h.add(dataLayoutMessage, o.chunks.layout(w.chunkIndex(o.chunks)))
		return
	}
	if elements := w.items[o.Data]; len(elements) > 0 {
		o.start, o.size = w.write(elements), int64(len(elements))
	}
	h.add(fillValueMessage, []byte{3, allocatedLate})
	h.add(dataLayoutMessage, put([]byte{3, 1}, 8, o.start, o.size))
}

func (d *Data) dataspace() []byte {
	const null = 2
	if d.Tensor == nil && d.Items == nil {
		return []byte{2, 0, 0, null}
	}
	return put(put([]byte{2}, 1, len(d.Shape), 0, bit(len(d.Shape) > 0)), 8, d.Shape...)
}

// group tracks and indexes the order of the links, so that they are listed as they were given.
func (w *writer) group(h *header, links []Link) {
	const trackedAndIndexed, hasOrderAndCharset = 0x03, 0x14
	entries := make([]entry, len(links))
	for i, link := range links {
		lengthCode := 2 * bit(len(link.Name) > math.MaxUint8) // the length has 1 byte or 4
		b := put(put([]byte{1}, 1, hasOrderAndCharset|lengthCode), 8, i)
		b = put(append(b, charset(link.Name)), 1<<lengthCode, len(link.Name))
		entries[i] = entry{link.Name, put(append(b, link.Name...), 8, w.objects[link.Object].address)}
	}
	info := put([]byte{0, trackedAndIndexed}, 8, len(links))
	h.add(groupInfoMessage, []byte{0, 0})
	if !fitHeader(entries) {
		h.add(linkInfoMessage, w.denseLinks(info, entries))
		return
	}
	h.add(linkInfoMessage, put(info, 8, undefined, undefined, undefined))
	for _, e := range entries {
		h.add(linkMessage, e.message)
	}
}

// CheckAttributeName returns an error unless an attribute can have that name.
func CheckAttributeName(name string) error {
	if name == "" || len(name) >= math.MaxUint16 || strings.Contains(name, "\x00") {
		return refuse("the name of an attribute must have 1 to %d bytes, and no NUL; rename it", math.MaxUint16-1)
	}
	return nil
}

func (w *writer) attributes(h *header, attributes []Attribute) {
	entries := make([]entry, len(attributes))
	for i, a := range attributes {
		elements, space := w.elementsOf(a), a.Data.dataspace()
		b := put([]byte{3, 0}, 2, len(a.Name)+1, len(a.Data.Type), len(space))
		entries[i] = entry{a.Name, slices.Concat(b, []byte{charset(a.Name)}, []byte(a.Name+"\x00"), a.Data.Type, space, elements)}
	}
	info := []byte{0, 0}
	if h.ordered {
		info = put([]byte{0, 1}, 2, len(attributes))
	}
	if !fitHeader(entries) {
		h.add(attributeInfoMessage, w.denseAttributes(info, entries))
		return
	}
	h.add(attributeInfoMessage, put(info, 8, undefined, undefined))
	for i, e := range entries {
		h.addInOrder(attributeMessage, e.message, i)
	}
}

// elementsOf reads an attribute also while measuring, so that one that cannot be read fails early.
func (w *writer) elementsOf(a Attribute) []byte {
	t := a.Data.Tensor
	if t == nil {
		return w.items[a.Data]
	}
	if w.reserve(2 * sizeOf(t)); w.err != nil {
		return nil
	}
	elements, err := tensor.Bytes(t)
	if err != nil {
		w.fail(fmt.Errorf("the attribute %.200q: %w", a.Name, err))
	}
	return elements
}
