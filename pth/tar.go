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
	blockSize  = 512
	maxPAXSize = 1 << 20
)

// The offsets of a header's fields.
const (
	nameEnd         = 100
	sizeAt, sizeEnd = 124, 136
	sumAt, sumEnd   = 148, 156
	typeAt          = 156
	magicAt         = 257
)

// The types of a member.
const (
	typeFile    = '0'
	typeOldFile = 0
	typePAX     = 'x' // an extended header for the next member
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

// tarNumber parses an octal field, or a binary one that starts with 0x80. It returns -1 if the field is invalid.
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
	found := make([]extent, len(names))
	missing := len(names)
	header := make([]byte, blockSize)
	paxSize := int64(-1)
	for at, members := int64(0), int64(1); missing > 0; members++ {
		if err := f.Scope().Limits.CheckMembers(members); err != nil {
			return nil, err
		}
		if err := f.Fill(header, at); err != nil {
			return nil, err
		}
		size := max(tarNumber(header[sizeAt:sizeEnd]), paxSize)
		if header[0] == 0 {
			return nil, fault.Unsupported("this tar archive lacks the members of a PyTorch checkpoint (%s); unpack it first", strings.Join(names, ", "))
		}
		if !validHeader(header) || size < 0 {
			return nil, fault.AtOffset(fault.Damaged("expected the header of a tar member"), at)
		}
		at += blockSize
		paxSize = -1
		if err := f.Check(at, size); err != nil {
			return nil, err
		}
		name, _, _ := strings.Cut(string(header[:nameEnd]), "\x00")
		for i, wanted := range names {
			if kind := header[typeAt]; name == wanted && (kind == typeFile || kind == typeOldFile) && found[i].from == 0 {
				found[i] = extent{at, at + size}
				missing = missing - 1
			}
		}
		if header[typeAt] == typePAX && size <= maxPAXSize {
			records := make([]byte, size)
			if err := f.Fill(records, at); err != nil {
				return nil, err
			}
			paxSize = parsePAXSize(string(records))
		}
		at += (size + blockSize - 1) / blockSize * blockSize
	}
	return found, nil
}

// parsePAXSize returns the size that a PAX header gives the next member, or -1.
func parsePAXSize(records string) int64 {
	for line := range strings.Lines(records) {
		_, field, _ := strings.Cut(line, " ")
		if digits, ok := strings.CutPrefix(field, "size="); ok {
			if n, err := strconv.ParseUint(strings.TrimSpace(digits), 10, 62); err == nil {
				return int64(n)
			}
		}
	}
	return -1
}
