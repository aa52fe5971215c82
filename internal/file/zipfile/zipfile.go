// Package zipfile reads and writes the zip archives of NumPy and PyTorch.
//
// Unlike archive/zip, it gives members as lazy storages, takes a CRC of zero
// to mean none, checks the directory against the members, and can lay an
// archive out as PyTorch does.
package zipfile

import (
	"bytes"
	"encoding/binary"
	"math"
	"strings"
	"unicode/utf8"

	"github.com/tensorio/tensorio/internal/core/fault"
)

// Each record's signature, and the size of its fixed part.
const (
	localSignature, localSize     = "PK\x03\x04", 30
	centralSignature, centralSize = "PK\x01\x02", 46
	endSignature, endSize         = "PK\x05\x06", 22
	end64Signature, end64Size     = "PK\x06\x06", 56
	locatorSignature, locatorSize = "PK\x06\x07", 20
	descriptorSignature           = "PK\x07\x08"
)

const (
	methodStore, methodDeflate                 = 0, 8
	flagEncrypted, flagDescriptor, flagUTF8    = 0x1, 0x8, 0x800
	extraZip64, extraUnicode, extraPadding     = 0x0001, 0x7075, 'F' | 'B'<<8
	systemDOS, systemUnix, systemNT, systemMac = 0, 3, 10, 19

	// max32 in a field says that the value is in a zip64 record.
	max32 = math.MaxUint32
)

var le = binary.LittleEndian

// Entry is one member of an archive.
type Entry struct {
	// Name has slashes for backslashes, and may be in any encoding. See Text.
	Name string
	Size int64 // once inflated
	CRC  uint32
	// Index is its place among the Entries of an Archive.
	Index int32

	method, flags uint16
	system        uint8
	raw           string // the name as it is stored
	unicode       string // the extra field that may spell it in UTF-8
	offset, end   int64  // of its local header, and of whatever comes next
	stored        int64
}

// Text returns the name as its author spelled it, for use as a key, or says
// why that cannot be known.
func (e *Entry) Text() (string, error) {
	switch {
	case !utf8.ValidString(e.Name):
		return "", fault.Unsupported("the name %s is in a legacy encoding, and the archive does not say which; zip it again with UTF-8 names",
			fault.Quote(e.Name))
	case !strings.Contains(e.raw, `\`) || !utf8.ValidString(e.raw) || e.system == systemDOS || e.system == systemNT:
		return e.Name, nil
	case e.system == systemUnix || e.system == systemMac:
		return e.raw, nil
	}
	return "", fault.Unsupported("the name %s has a backslash, whose meaning on the system that made the archive is unknown", fault.Quote(e.raw))
}

// HasSignature reports whether a file that starts with head is an archive.
func HasSignature(head []byte) bool {
	return hasPrefix(head, localSignature) || hasPrefix(head, endSignature)
}

// FirstName returns the name of the member at the start of a file, or "". It
// tells the kind of an archive whose directory is cut off.
func FirstName(head []byte) string {
	if len(head) < localSize || !hasPrefix(head, localSignature) {
		return ""
	}
	name := head[localSize:]
	return slashed(string(name[:min(len(name), int(le.Uint16(head[26:])))]))
}

func slashed(name string) string { return strings.ReplaceAll(name, `\`, "/") }

func hasPrefix(b []byte, signature string) bool { return bytes.HasPrefix(b, []byte(signature)) }

// findExtra returns the contents of the field with the given id, or nil.
func findExtra(extra []byte, id uint16) []byte {
	for len(extra) >= 4 {
		end := min(4+int(le.Uint16(extra[2:])), len(extra))
		if le.Uint16(extra) == id {
			return extra[4:end]
		}
		extra = extra[end:]
	}
	return nil
}
