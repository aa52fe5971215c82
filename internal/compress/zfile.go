package compress

import (
	"bytes"
	"strconv"
)

// Before 0.10, joblib put a header in front of its zlib streams: "ZF", the
// expanded size in hexadecimal, and spaces. Python 2 wrote one space more.
const (
	zFileSignature = "ZF0x"
	MaxZFileHeader = 22
)

// ParseZFile returns the size that such a header declares, and where the zlib stream starts.
func ParseZFile(head []byte) (size int64, start int, ok bool) {
	if len(head) < MaxZFileHeader || !bytes.HasPrefix(head, []byte(zFileSignature)) {
		return 0, 0, false
	}
	start = MaxZFileHeader
	if head[start-1] != ' ' {
		start--
	}
	declared, err := strconv.ParseUint(string(bytes.TrimRight(head[len(zFileSignature):start], " ")), 16, 63)
	return int64(declared), start, err == nil
}
