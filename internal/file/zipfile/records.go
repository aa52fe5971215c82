package zipfile

import (
	"math"
	"strings"
)

const (
	versionPlain, versionZip64 = 20, 45
	firstDate                  = 1<<5 | 1 // 1980-01-01
	fileMode                   = 0o100600
)

var padding = strings.Repeat("Z", Alignment)

// appendShared appends the fields that local and central headers start with.
// PyTorch leaves the version and the date zero.
func (w *Writer) appendShared(b []byte, e *Entry, zip64 bool) []byte {
	version, date := uint16(versionPlain), uint16(firstDate)
	if w.style == Torch {
		version, date = 0, 0
	} else if zip64 {
		version = versionZip64
	}
	return append16(b, version, e.flags, e.method, 0, date)
}

// appendLocal appends e's local header, and reports whether it has a zip64 field.
func (w *Writer) appendLocal(b []byte, e *Entry) ([]byte, bool) {
	var wide []int64
	var sizes uint32 // are in the descriptor
	switch mostStored := e.Size + e.Size>>8; {
	case w.style == Torch:
		wide = e.wideFields(make([]int64, 0, 3))
	case e.Size == UnknownSize || mostStored >= max32:
		wide, sizes = []int64{0, 0}, max32
	}
	b = w.appendShared(append(b, localSignature...), e, len(wide) > 0)
	b = append16(append32(b, 0, sizes, sizes), uint16(len(e.Name)), 0)
	b = appendZip64(append(b, e.Name...), wide)
	if e.method == methodStore {
		n := -(e.offset + int64(len(b)) + 4) & (Alignment - 1)
		b = append(append16(b, extraPadding, uint16(n)), padding[:n]...)
	}
	le.PutUint16(b[28:], uint16(len(b)-localSize-len(e.Name)))
	return b, len(wide) > 0
}

func appendDescriptor(b []byte, e *Entry, zip64 bool) []byte {
	if e.flags&flagDescriptor == 0 {
		return b
	}
	b = append32(append(b, descriptorSignature...), e.CRC)
	if zip64 {
		return append64(b, e.stored, e.Size)
	}
	return append32(b, uint32(e.stored), uint32(e.Size))
}

func (w *Writer) appendCentral(b []byte, e *Entry) []byte {
	madeBy, attributes := uint16(systemUnix<<8|versionZip64), uint32(fileMode<<16)
	if w.style == Torch {
		madeBy, attributes = 0, 0
	}
	wide := e.wideFields(make([]int64, 0, 3))
	b = w.appendShared(append16(append(b, centralSignature...), madeBy), e, len(wide) > 0)
	b = append32(b, e.CRC, narrow(e.stored), narrow(e.Size))
	b = append16(b, uint16(len(e.Name)), 0, 0, 0, 0) // then the lengths of the extra and the comment, the disk, and text flags
	b = append32(b, attributes, narrow(e.offset))
	b = appendZip64(append(b, e.Name...), wide)
	le.PutUint16(b[30:], uint16(len(b)-centralSize-len(e.Name)))
	return b
}

func (w *Writer) appendEnd(b []byte, offset, size int64) []byte {
	count := int64(len(w.entries))
	if w.style == Torch || count >= math.MaxUint16 || offset >= max32 || size >= max32 {
		const madeBy, counted = systemUnix<<8 | 30, end64Size - 12
		b = append16(append64(append(b, end64Signature...), counted), madeBy, versionZip64)
		b = append64(append32(b, 0, 0), count, count, size, offset)
		b = append32(append64(append32(append(b, locatorSignature...), 0), offset+size), 1)
	}
	short := uint16(min(count, math.MaxUint16))
	b = append16(append(b, endSignature...), 0, 0, short, short)
	return append16(append32(b, narrow(size), narrow(offset)), 0)
}

// wideFields appends the values that need a zip64 field, in that field's order.
func (e *Entry) wideFields(wide []int64) []int64 {
	for _, n := range [...]int64{e.Size, e.stored, e.offset} {
		if n >= max32 {
			wide = append(wide, n)
		}
	}
	return wide
}

func appendZip64(b []byte, wide []int64) []byte {
	if len(wide) == 0 {
		return b
	}
	return append64(append16(b, extraZip64, uint16(8*len(wide))), wide...)
}

func narrow(n int64) uint32 { return uint32(min(n, max32)) }

func append16(b []byte, values ...uint16) []byte {
	for _, v := range values {
		b = le.AppendUint16(b, v)
	}
	return b
}

func append32(b []byte, values ...uint32) []byte {
	for _, v := range values {
		b = le.AppendUint32(b, v)
	}
	return b
}

func append64(b []byte, values ...int64) []byte {
	for _, v := range values {
		b = le.AppendUint64(b, uint64(v))
	}
	return b
}
