// Package compress has the table of the compressors that may be around a whole
// file. Their libraries are in package outer, so that a program that only has
// to name one does not link them.
package compress

import (
	"bufio"
	"io"
	"math"
	"strings"

	"github.com/tensorio/tensorio/internal/core/scope"
)

// Method is one compressor.
type Method struct {
	Name      string
	Extension string
	// Weak says that the signature is so short that other files have it by chance.
	Weak bool
	// MaxExpansion bounds the bytes that one stored byte can make.
	MaxExpansion int64

	signatures []string // in which ? is any byte
}

const (
	deflateExpansion = 1032
	unbounded        = math.MaxInt64
)

// The methods. A zstd file may start with a skippable frame, as pzstd's do.
var (
	Gzip  = &Method{"gzip", ".gz", false, deflateExpansion, []string{"\x1f\x8b\x08"}}
	Zlib  = &Method{"zlib", ".z", true, deflateExpansion, []string{"\x78\x01", "\x78\x5e", "\x78\x9c", "\x78\xda", zFileSignature}}
	Bzip2 = &Method{"bzip2", ".bz2", false, unbounded, []string{"BZh?1AY&SY", "BZh?\x17\x72\x45\x38\x50\x90"}}
	XZ    = &Method{"xz", ".xz", false, unbounded, []string{"\xfd7zXZ\x00"}}
	LZMA  = &Method{"lzma", ".lzma", true, unbounded, []string{"\x5d\x00\x00"}}
	LZ4   = &Method{"lz4", ".lz4", false, 256, []string{"\x04\x22\x4d\x18"}}
	Zstd  = &Method{"zstd", ".zst", false, unbounded, []string{"\x28\xb5\x2f\xfd", "\x50\x2a\x4d\x18"}}

	Methods = []*Method{Gzip, Zlib, Bzip2, XZ, LZMA, LZ4, Zstd}
)

// Detect returns the method whose signature head starts with, or nil.
func Detect(head []byte) *Method {
	for _, m := range Methods {
		for _, signature := range m.signatures {
			if len(head) >= len(signature) && agrees(head, signature) {
				return m
			}
		}
	}
	return nil
}

// Undecided reports whether head is only the start of a signature.
func Undecided(head []byte) bool {
	for _, m := range Methods {
		for _, signature := range m.signatures {
			if len(head) < len(signature) && agrees(head, signature) {
				return true
			}
		}
	}
	return false
}

// agrees compares as many bytes as both have.
func agrees(head []byte, signature string) bool {
	for i := range min(len(head), len(signature)) {
		if signature[i] != '?' && signature[i] != head[i] {
			return false
		}
	}
	return true
}

// CutExtension returns a name without a compressor's extension, in any letter case, and that method or nil.
func CutExtension(name string) (string, *Method) {
	for _, m := range Methods {
		if at := len(name) - len(m.Extension); at >= 0 && strings.EqualFold(name[at:], m.Extension) {
			return name[:at], m
		}
	}
	return name, nil
}

// Input is the compressed bytes that a decompressor reads.
type Input struct {
	*bufio.Reader
	// Memory is the limit of the load.
	Memory int64
	// ReserveWindow is called with the size of a dictionary or a window, before that is allocated.
	ReserveWindow func(bytes int64) error
}

// NewReader starts a decompressor, which reads all the streams that follow each other in the input.
type NewReader func(*Method, Input) (io.Reader, error)

// Writer is a compressor. Close finishes its output, and Abort, which may follow, releases it.
type Writer interface {
	io.WriteCloser
	Abort()
}

// NewWriter starts a compressor.
type NewWriter func(io.Writer, *scope.Scope) (Writer, error)
