package zipfile

import (
	"errors"
	"hash/crc32"
	"io"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/options"
	"github.com/tensorio/tensorio/internal/engine/storage"
	"github.com/tensorio/tensorio/internal/file/source"
)

// Archive is the directory of an archive. It is safe for concurrent use.
type Archive struct {
	// Entries are in the directory's order, less folders and what macOS adds.
	Entries []Entry
	// Repeats is the error for the first name that two members have, or nil.
	Repeats error

	file  *storage.File
	index map[string]int
}

// Read returns the directory of in, which it parses only once.
func Read(in *source.Source) (*Archive, error) {
	a, err := ReadWithRepeats(in)
	if err == nil && a.Repeats != nil {
		return nil, a.Repeats
	}
	return a, err
}

// ReadWithRepeats is Read, but lets several members have one name. Find gives the last.
func ReadWithRepeats(in *source.Source) (*Archive, error) { return source.Memo(in, parse) }

func parse(in *source.Source) (*Archive, error) {
	f, err := in.File()
	if err != nil {
		return nil, err
	}
	all, err := readDirectory(f)
	if err != nil {
		return nil, explain(in, err)
	}
	a := &Archive{Entries: all[:0], file: f, index: make(map[string]int, len(all))}
	for i := range all {
		if err := a.admit(&all[i]); err != nil {
			return nil, fault.AtKey(err, all[i].Name)
		}
	}
	if onZip := options.Get[options.OnZip](&in.Scope().Options); onZip != nil {
		onZip(in.Name(), io.NewSectionReader(f, 0, f.Size()))
	}
	return a, nil
}

// explain tells a file that is no archive from one that is cut off.
func explain(in *source.Source, err error) error {
	if !errors.Is(err, fault.ErrTruncated) {
		return err
	}
	head, _ := in.Head() // without it there is nothing to add to err
	if start := string(head[:min(len(head), 4)]); !strings.HasPrefix(localSignature, start) && !strings.HasPrefix(endSignature, start) {
		return fault.Damaged("this is not a zip archive: it starts with %s", fault.Quote(string(head[:min(len(head), 8)])))
	}
	return err
}

func (a *Archive) admit(e *Entry) error {
	if e.unicode != "" && !utf8.ValidString(e.raw) {
		if err := a.useUnicodeName(e); err != nil {
			return err
		}
	}
	if litter, err := a.isLitter(e); litter || err != nil {
		return err
	}
	if a.index[e.Name] = len(a.Entries); len(a.index) == len(a.Entries) && a.Repeats == nil {
		a.Repeats = fault.AtKey(fault.Damaged("the archive has two members of this name"), e.Name)
	}
	e.Index = int32(len(a.Entries))
	a.Entries = append(a.Entries, *e)
	return nil
}

// InMacFolder reports whether name is in the folder that macOS adds, which Read leaves out.
func InMacFolder(name string) bool {
	name = slashed(name)
	return strings.HasPrefix(name, "__MACOSX/") || strings.Contains(name, "/__MACOSX/")
}

// isLitter reports whether e is a folder or was added by macOS. A real array can
// have such a name, by choice or by damage, so the member's first bytes decide.
func (a *Archive) isLitter(e *Entry) (bool, error) {
	switch base := e.Name[strings.LastIndexByte(e.Name, '/')+1:]; {
	case InMacFolder(e.Name) || base == "" && e.Size == 0:
		return true, nil
	case base != ".DS_Store" && !strings.HasPrefix(base, "._"):
		return false, nil
	}
	s, err := a.Storage(e)
	if err != nil {
		return false, err
	}
	r, err := s.NewReader()
	if err != nil {
		return false, err
	}
	defer r.Close()
	const arrayMagic = "\x93NUMPY" // NumPy allows such keys
	start, err := io.ReadAll(io.LimitReader(r, int64(len(arrayMagic))))
	return string(start) != arrayMagic, err
}

// useUnicodeName takes the UTF-8 name that some tools put beside a legacy one.
// It has no checksum of its own, so both of its copies must agree.
func (a *Archive) useUnicodeName(e *Entry) error {
	const versionAndCRC = 5
	start, err := dataOffset(a.file, &storage.Member{Name: e.raw, Offset: e.offset})
	if err != nil {
		return err
	}
	from := e.offset + localSize + int64(len(e.raw))
	extra := make([]byte, min(start, e.end)-from)
	if err := a.file.Fill(extra, from); err != nil {
		return err
	}
	field := findExtra(extra, extraUnicode)
	if len(field) > versionAndCRC && le.Uint32(field[1:]) == crc32.ChecksumIEEE([]byte(e.raw)) && string(field) == e.unicode {
		e.Name = slashed(e.unicode[versionAndCRC:])
	}
	return nil
}

// Find returns the entry with the given Name, or nil.
func (a *Archive) Find(name string) *Entry {
	if i, ok := a.index[slashed(name)]; ok {
		return &a.Entries[i]
	}
	return nil
}

// Prefetch fetches small neighbouring members in one request. Entries may be
// nil. A call with no entries frees the fetched bytes.
func (a *Archive) Prefetch(entries ...*Entry) error {
	const most, between = 16 << 20, 64 << 10
	from, to, wanted := a.file.Size(), int64(0), int64(0)
	for _, e := range entries {
		if e != nil {
			from, to = min(from, e.offset), max(to, e.end)
			wanted += e.stored
		}
	}
	if to <= from || to-from > min(most, wanted+between) {
		return a.file.Prefetch(0, 0)
	}
	return a.file.Prefetch(from, to-from)
}

// PrefetchRun fetches a remote file's small entries from first on in one request, if they are
// enough to be worth the wait, and returns their end. Otherwise it fetches nothing,
// and returns where the next such run starts.
func (a *Archive) PrefetchRun(first int) (end int, err error) {
	if a.file.Local() {
		return len(a.Entries), nil
	}
	enough := min(32, len(a.Entries))
	if n, size := smallRun(a.Entries[first:]); n >= enough {
		return first + n, a.file.Prefetch(a.Entries[first].offset, size)
	}
	for end = first + 1; end < len(a.Entries); end++ {
		if n, _ := smallRun(a.Entries[end:]); n >= enough {
			break
		}
	}
	return end, nil
}

// smallRun returns how many of the first entries are small on average and fit one request, and the bytes that they span.
func smallRun(entries []Entry) (n int, size int64) {
	const small, most = 16 << 10, 8 << 20
	for i := range entries {
		span := entries[i].end - entries[0].offset
		if span > most || i > 0 && entries[i].end <= entries[i-1].end {
			break
		}
		if span <= int64(i+1)*small {
			n, size = i+1, span
		}
	}
	return n, size
}

// Storage returns e's bytes as a new storage. It reads nothing.
func (a *Archive) Storage(e *Entry) (*storage.Storage, error) {
	m := storage.Member{
		Name: e.raw, Offset: e.offset, End: e.end, Stored: e.stored, Size: e.Size,
		CRC: e.CRC, HasCRC: e.CRC != 0, DataOffset: dataOffset,
	}
	switch {
	case e.flags&flagEncrypted != 0:
		return nil, fault.AtKey(fault.Unsupported("the member is encrypted; unzip it and zip it again without a password"), e.Name)
	case e.method != methodStore && e.method != methodDeflate:
		return nil, fault.AtKey(fault.Unsupported("the member is compressed with %s; zip it again with deflate", methodName(e.method)), e.Name)
	case e.method == methodDeflate && e.stored > 0:
		m.Method = storage.Deflate
	}
	return a.file.Member(m)
}

// Checksummed returns, unread, the members of in that have a checksum.
func Checksummed(in *source.Source) (members []*storage.Storage, err error) {
	a, err := ReadWithRepeats(in)
	if err != nil {
		return nil, err
	}
	for i := range a.Entries {
		if a.Entries[i].CRC == 0 {
			continue
		}
		member, err := a.Storage(&a.Entries[i])
		if err != nil {
			return nil, err
		}
		members = append(members, member)
	}
	return members, nil
}

func methodName(method uint16) string {
	if name, ok := map[uint16]string{9: "Deflate64", 12: "bzip2", 14: "LZMA", 93: "Zstandard", 95: "xz", 98: "PPMd"}[method]; ok {
		return name
	}
	return "an unknown method"
}

// CheckName compares e's name with the copy in front of its bytes, as every
// read does. A decoder that acts on the absence of a member calls it for the
// entries that it does not know, since damage may have renamed that member.
func (a *Archive) CheckName(e *Entry) error {
	_, err := dataOffset(a.file, &storage.Member{Name: e.raw, Offset: e.offset})
	return fault.AtKey(err, e.Name)
}

var localHeaders = sync.Pool{New: func() any { return new([]byte) }}

// dataOffset reads m's local header, and returns where the bytes after it start.
func dataOffset(r io.ReaderAt, m *storage.Member) (int64, error) {
	room := localHeaders.Get().(*[]byte)
	defer localHeaders.Put(room)
	*room = append((*room)[:0], make([]byte, localSize+len(m.Name))...)
	b := *room
	if _, err := r.ReadAt(b, m.Offset); err != nil {
		return 0, fault.EOF(err, "a member's header")
	}
	switch {
	case !hasPrefix(b, localSignature):
		return 0, fault.AtOffset(fault.Damaged("expected the header of a zip member"), m.Offset)
	case int(le.Uint16(b[26:])) != len(m.Name) || string(b[localSize:]) != m.Name:
		return 0, fault.AtOffset(fault.Damaged("the member's own header gives it another name than the zip directory does"), m.Offset)
	}
	return m.Offset + int64(len(b)) + int64(le.Uint16(b[28:])), nil
}
