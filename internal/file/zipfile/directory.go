package zipfile

import (
	"cmp"
	"math"
	"slices"

	"github.com/tensorio/tensorio/internal/core/budget"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/engine/mem"
	"github.com/tensorio/tensorio/internal/engine/storage"
)

// readDirectory returns every entry, with its place in the file checked.
func readDirectory(f *storage.File) ([]Entry, error) {
	t, d, err := readEnd(f)
	if err != nil {
		return nil, err
	}
	sc := f.Scope()
	err = cmp.Or(sc.Limits.CheckHeader(int64(d.size)), sc.Limits.CheckMembers(int64(d.count)), sc.Reserve(int64(d.count)*budget.ArchiveMember))
	if err != nil {
		return nil, err
	}
	b, err := t.read(int64(d.offset), int64(d.size))
	if err != nil {
		return nil, err
	}
	entries := mem.Prefaulted[Entry](int(d.count))[:0]
	text := mem.Text(b) // one allocation for all the names
	for at := 0; at < len(b); {
		entries = append(entries, Entry{})
		n, err := entries[len(entries)-1].parse(b[at:], text[at:])
		if err == nil {
			err = sc.Limits.CheckMembers(int64(len(entries)))
		}
		if err != nil {
			return nil, fault.AtOffset(err, int64(d.offset)+int64(at))
		}
		at += n
	}
	// Writers that know no zip64 let the count wrap around.
	if n := uint64(len(entries)); n != d.count && (d.zip64 || uint16(n) != uint16(d.count)) {
		return nil, fault.Damaged("the zip directory has %d entries, but %d are declared", n, d.count)
	}
	return entries, place(entries, int64(d.offset))
}

// parse reads the entry at the start of b, which is also text, and returns its length.
func (e *Entry) parse(b []byte, text string) (int, error) {
	if len(b) < centralSize || !hasPrefix(b, centralSignature) {
		return 0, fault.Damaged("expected an entry of the zip directory")
	}
	nameEnd := centralSize + int(le.Uint16(b[28:]))
	extraEnd := nameEnd + int(le.Uint16(b[30:]))
	end := extraEnd + int(le.Uint16(b[32:]))
	if end > len(b) {
		return 0, fault.Damaged("an entry runs past the end of the zip directory")
	}
	*e = Entry{
		system: b[5], flags: le.Uint16(b[8:]), method: le.Uint16(b[10:]), CRC: le.Uint32(b[16:]),
		stored: int64(le.Uint32(b[20:])), Size: int64(le.Uint32(b[24:])), offset: int64(le.Uint32(b[42:])),
		raw: text[centralSize:nameEnd],
	}
	e.Name, e.unicode = slashed(e.raw), string(findExtra(b[nameEnd:extraEnd], extraUnicode))
	wide := findExtra(b[nameEnd:extraEnd], extraZip64)
	for _, field := range [...]*int64{&e.Size, &e.stored, &e.offset} {
		if *field == max32 && len(wide) >= 8 {
			// The bound keeps sums from overflowing, and is still past any file's end.
			*field, wide = int64(min(le.Uint64(wide), math.MaxInt64/4)), wide[8:]
		}
	}
	return end, nil
}

// place gives each entry its end, and checks that no two share bytes, as they do in a zip bomb.
func place(entries []Entry, end int64) error {
	inFile := make([]*Entry, len(entries))
	for i := range entries {
		inFile[i] = &entries[i]
	}
	slices.SortFunc(inFile, func(a, b *Entry) int { return cmp.Compare(a.offset, b.offset) })
	for _, e := range slices.Backward(inFile) {
		if e.offset+localSize+int64(len(e.raw))+e.stored > end {
			return fault.AtKey(fault.Damaged("the member's %d bytes at byte %d overlap what follows them in the archive", e.stored, e.offset), e.Name)
		}
		e.end, end = end, e.offset
	}
	return nil
}
