package zipfile

import (
	"bytes"
	"math"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/engine/mem"
	"github.com/tensorio/tensorio/internal/engine/storage"
)

// tail is the end of a file, which often holds all of the directory.
type tail struct {
	file   *storage.File
	offset int64
	bytes  []byte
}

// directory is what the end records say.
type directory struct {
	offset, size, count uint64
	zip64               bool
}

// read returns n bytes at offset, which the file holds.
func (t *tail) read(offset, n int64) ([]byte, error) {
	if offset >= t.offset {
		return t.bytes[offset-t.offset:][:n], nil
	}
	if err := t.file.Scope().Reserve(n); err != nil {
		return nil, err
	}
	b := mem.Prefaulted[byte](int(n))
	missing := min(n, t.offset-offset)
	copy(b[missing:], t.bytes)
	return b, t.file.Fill(b[:missing], offset)
}

// readEnd finds the directory. Where reads are cheap, it first supposes that there is no comment.
func readEnd(f *storage.File) (*tail, directory, error) {
	const records = end64Size + locatorSize + endSize
	if f.Local() && f.Size() > records {
		t, err := readTail(f, records)
		if err == nil && hasPrefix(t.bytes[records-endSize:], endSignature) {
			if d, err := t.parseEnd(records - endSize); err == nil {
				return t, d, nil
			}
		}
	}
	t, err := readTail(f, records+math.MaxUint16)
	if err != nil {
		return nil, directory{}, err
	}
	d, err := t.findDirectory()
	return t, d, err
}

func readTail(f *storage.File, length int64) (*tail, error) {
	t := &tail{file: f, offset: max(0, f.Size()-length)}
	t.bytes = make([]byte, f.Size()-t.offset)
	return t, f.Fill(t.bytes, t.offset)
}

// findDirectory looks for the last end record that comes straight after its
// directory. Others may lie in the comment, or in a member that is an archive.
func (t *tail) findDirectory() (directory, error) {
	const maxTries = 8
	failure := fault.Truncated("the zip archive has no directory at its end, as after a cut-off download")
	rest := t.bytes[:max(0, len(t.bytes)-endSize+len(endSignature))]
	for range maxTries {
		at := bytes.LastIndex(rest, []byte(endSignature))
		if at < 0 {
			break
		}
		d, err := t.parseEnd(at)
		if err == nil {
			return d, t.checkRest(at)
		}
		if at+endSize+int(le.Uint16(t.bytes[at+20:])) == len(t.bytes) {
			failure = fault.AtOffset(err, t.offset+int64(at))
		}
		rest = rest[:at]
	}
	return directory{}, failure
}

// checkRest wants only padding after the end record at at, and its comment.
func (t *tail) checkRest(at int) error {
	end := min(at+endSize+int(le.Uint16(t.bytes[at+20:])), len(t.bytes))
	if len(bytes.TrimLeft(t.bytes[end:], "\x00 \r\n")) == 0 {
		return nil
	}
	return fault.Damaged("%d more bytes follow the zip archive's end at byte %d, as when several files are joined; split the file there",
		len(t.bytes)-end, t.offset+int64(end))
}

func (t *tail) parseEnd(at int) (directory, error) {
	b, end := t.bytes[at:], uint64(t.offset)+uint64(at)
	d := directory{count: uint64(le.Uint16(b[10:])), size: uint64(le.Uint32(b[12:])), offset: uint64(le.Uint32(b[16:]))}
	disk := uint32(le.Uint16(b[4:]))
	if at >= locatorSize && hasPrefix(t.bytes[at-locatorSize:], locatorSignature) {
		start := le.Uint64(t.bytes[at-locatorSize+8:])
		if start > end || end-start < end64Size+locatorSize {
			return d, fault.Damaged("the zip64 end record is said to be at byte %d, where it cannot be", start)
		}
		b, err := t.read(int64(start), end64Size)
		if err != nil {
			return d, err
		}
		if !hasPrefix(b, end64Signature) {
			return d, fault.Damaged("there is no zip64 end record at byte %d", start)
		}
		// Otherwise the last of several joined archives could lead to the first one's directory.
		const uncounted = 12
		if recordEnd := start + uncounted + le.Uint64(b[4:]); recordEnd != end-locatorSize {
			return d, fault.Damaged("the zip64 end record ends at byte %d, and not at its locator", recordEnd)
		}
		d = directory{count: le.Uint64(b[32:]), size: le.Uint64(b[40:]), offset: le.Uint64(b[48:]), zip64: true}
		disk, end = le.Uint32(b[16:]), start
	}
	switch {
	case disk != 0:
		return d, fault.Unsupported("the zip archive is split over several files")
	case d.offset > end || d.size != end-d.offset:
		return d, fault.Damaged("the zip directory is said to have %d bytes at byte %d, but it must end at byte %d", d.size, d.offset, end)
	case d.count > d.size/centralSize:
		return d, fault.Damaged("a zip directory of %d bytes cannot hold %d entries", d.size, d.count)
	}
	return d, nil
}
