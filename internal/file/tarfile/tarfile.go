// Package tarfile lists the members of a tar archive, with where their bytes lie.
// It stands in for archive/tar, which links os/user, and with that cgo.
package tarfile

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"strconv"
	"strings"

	"github.com/tensorio/tensorio/internal/core/budget"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/engine/storage"
	"github.com/tensorio/tensorio/internal/file/source"
)

// Entry is a file or a link in an archive.
type Entry struct {
	Name         string
	Kind         Kind
	Offset, Size int64  // of a file's bytes
	Link         string // what a link leads to
}

// Kind is a header's type flag.
type Kind byte

// The kinds of entry. Folders and devices are left out.
const (
	File         Kind = '0'
	HardLink     Kind = '1' // whose Link is a member's name
	SymbolicLink Kind = '2' // whose Link is relative to its own folder
	Sparse       Kind = 'S' // a file whose holes are left out of its bytes
)

const (
	oldFile        Kind = 0
	contiguousFile Kind = '7'
	paxHeader      Kind = 'x'
	longName       Kind = 'L'
	longLink       Kind = 'K'
)

const (
	blockSize    = 512
	maxExtension = 1 << 20
)

// header is one block.
type header []byte

func (h header) text(from, to int) string {
	text, _, _ := bytes.Cut(h[from:to], []byte{0})
	return string(text)
}

// number reads octal digits, or binary after a marker. It returns -1 for nonsense.
func (h header) number(from, to int) int64 {
	if h[from] == 0x80 {
		return max(int64(binary.BigEndian.Uint64(h[to-8:])), -1)
	}
	n, err := strconv.ParseUint(strings.Trim(string(h[from:to]), " \x00"), 8, 62)
	if err != nil {
		return -1
	}
	return int64(n)
}

func (h header) entry() Entry {
	e := Entry{Name: h.text(0, 100), Size: h.number(124, 136), Kind: Kind(h[156]), Link: h.text(157, 257)}
	if prefix := h.text(345, 500); prefix != "" && h.text(257, 263) == "ustar" { // GNU's format has no prefix
		e.Name = prefix + "/" + e.Name
	}
	if e.Kind == oldFile || e.Kind == contiguousFile {
		e.Kind = File
	}
	return e
}

// HasSignature reports whether head starts with a valid header.
func HasSignature(head []byte) bool {
	const sumAt, sumEnd, magicAt = 148, 156, 257
	if len(head) < blockSize || !bytes.HasPrefix(head[magicAt:], []byte("ustar")) {
		return false
	}
	sum := int64(' ') * (sumEnd - sumAt)
	for i, c := range head[:blockSize] {
		if i < sumAt || i >= sumEnd {
			sum += int64(c)
		}
	}
	return header(head).number(sumAt, sumEnd) == sum
}

// Listing is the entries of an archive, as far as it could be read.
type Listing struct {
	Entries []Entry
	Err     error // why there are no more, unless the archive ended properly
}

// Read returns the listing of in, which it makes only once.
func Read(in *source.Source) (*Listing, error) {
	return source.Memo(in, func(in *source.Source) (*Listing, error) {
		f, err := in.File()
		if err != nil {
			return nil, err
		}
		l := new(Listing)
		l.Err = l.read(f)
		return l, nil
	})
}

func (l *Listing) read(f *storage.File) error {
	sc := f.Scope()
	block := make(header, blockSize)
	next := Entry{Size: -1} // what extension headers say of the entry after them
	extended := false       // the last header was one of those
	for at, headers := int64(0), int64(1); ; headers++ {
		if at == f.Size() && !extended { // some writers leave out the end blocks, and tar accepts that
			return nil
		}
		if err := cmp.Or(sc.Limits.CheckMembers(headers), f.Fill(block, at)); err != nil {
			return err
		}
		if len(bytes.TrimLeft(block, "\x00")) == 0 {
			return nil
		}
		e := block.entry()
		extended = e.Kind == paxHeader || e.Kind == longName || e.Kind == longLink
		if !extended {
			e = Entry{Name: cmp.Or(next.Name, e.Name), Link: cmp.Or(next.Link, e.Link), Kind: cmp.Or(next.Kind, e.Kind), Size: max(next.Size, e.Size)}
			next = Entry{Size: -1}
		}
		if !HasSignature(block) || e.Size < 0 || extended && e.Size > maxExtension {
			return fault.AtOffset(fault.Damaged("expected the header of a tar member"), at)
		}
		e.Offset = at + blockSize
		if err := f.Check(e.Offset, e.Size); err != nil {
			return fault.AtKey(err, e.Name)
		}
		at = e.Offset + (e.Size+blockSize-1)/blockSize*blockSize
		switch e.Kind {
		case paxHeader, longName, longLink:
			text := make(header, e.Size)
			if err := f.Fill(text, e.Offset); err != nil {
				return err
			}
			next.extend(e.Kind, text)
		case File, HardLink, SymbolicLink, Sparse:
			if err := sc.Reserve(budget.ArchiveMember + int64(len(e.Name)+len(e.Link))); err != nil {
				return err
			}
			l.Entries = append(l.Entries, e)
		}
	}
}

// extend takes what an extension header says.
func (e *Entry) extend(kind Kind, text header) {
	switch kind {
	case longName:
		e.Name = text.text(0, len(text))
	case longLink:
		e.Link = text.text(0, len(text))
	default:
		for line := range strings.Lines(string(text)) {
			_, record, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
			e.setPAX(record)
		}
	}
}

func (e *Entry) setPAX(record string) {
	key, value, _ := strings.Cut(record, "=")
	switch key {
	case "path", "GNU.sparse.name":
		e.Name = value
	case "linkpath":
		e.Link = value
	case "size":
		if n, err := strconv.ParseUint(value, 10, 62); err == nil {
			e.Size = int64(n)
		}
	}
	if strings.HasPrefix(key, "GNU.sparse.") {
		e.Kind = Sparse
	}
}
