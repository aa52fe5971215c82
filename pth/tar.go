package pth

import (
	"bytes"
	"encoding/binary"
	"strconv"
	"strings"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/engine/storage"
)

// archive/tar is not used because it links os/user, and with that cgo.

const (
	blockSize                       = 512
	nameEnd                         = 100
	sizeAt, sizeEnd                 = 124, 136
	sumAt, sumEnd, kindAt, magicAt  = 148, 156, 156, 257
	kindFile, kindOldFile, kindNote = '0', 0, 'x'
	maxNote                         = 1 << 20
)

func isTar(head []byte) bool { return len(head) >= blockSize && validHeader(head[:blockSize]) }

func validHeader(header []byte) bool {
	sum := int64(' ') * (sumEnd - sumAt)
	for i, c := range header {
		if i < sumAt || i >= sumEnd {
			sum += int64(c)
		}
	}
	return bytes.HasPrefix(header[magicAt:], []byte("ustar")) && tarNumber(header[sumAt:sumEnd]) == sum
}

// tarNumber reads octal digits, or binary after a marker. It returns -1 for nonsense.
func tarNumber(field []byte) int64 {
	if field[0] == 0x80 {
		return max(int64(binary.BigEndian.Uint64(field[len(field)-8:])), -1)
	}
	n, err := strconv.ParseUint(strings.Trim(string(field), " \x00"), 8, 62)
	if err != nil {
		return -1
	}
	return int64(n)
}

// extent is where a member's bytes lie.
type extent struct{ from, to int64 }

// tarMembers finds the members with the given names.
func tarMembers(f *storage.File, names ...string) ([]extent, error) {
	found, missing := make([]extent, len(names)), len(names)
	header, noted := make([]byte, blockSize), int64(-1)
	for at, members := int64(0), int64(1); missing > 0; members++ {
		if err := f.Scope().Limits.CheckMembers(members); err != nil {
			return nil, err
		}
		if err := f.Fill(header, at); err != nil {
			return nil, err
		}
		size := max(tarNumber(header[sizeAt:sizeEnd]), noted)
		if header[0] == 0 {
			return nil, fault.Unsupported("this tar archive lacks the members of a PyTorch checkpoint (%s); unpack it first", strings.Join(names, ", "))
		} else if !validHeader(header) || size < 0 {
			return nil, fault.AtOffset(fault.Damaged("expected the header of a tar member"), at)
		}
		at, noted = at+blockSize, -1
		if err := f.Check(at, size); err != nil {
			return nil, err
		}
		name, _, _ := strings.Cut(string(header[:nameEnd]), "\x00")
		for i, wanted := range names {
			if kind := header[kindAt]; name == wanted && (kind == kindFile || kind == kindOldFile) && found[i].from == 0 {
				found[i], missing = extent{at, at + size}, missing-1
			}
		}
		if header[kindAt] == kindNote && size <= maxNote {
			note := make([]byte, size)
			if err := f.Fill(note, at); err != nil {
				return nil, err
			}
			noted = notedSize(string(note))
		}
		at += (size + blockSize - 1) / blockSize * blockSize
	}
	return found, nil
}

// notedSize returns the size that a PAX header gives the next member, or -1.
func notedSize(note string) int64 {
	for line := range strings.Lines(note) {
		_, field, _ := strings.Cut(line, " ")
		if digits, ok := strings.CutPrefix(field, "size="); ok {
			if n, err := strconv.ParseUint(strings.TrimSpace(digits), 10, 62); err == nil {
				return int64(n)
			}
		}
	}
	return -1
}
