package source

import (
	"bytes"
	"errors"
	"io"

	"github.com/tensorio/tensorio/internal/core/fault"
)

// CheckBadDownload returns an error if head starts what a failed download leaves in place of a file.
func CheckBadDownload(head []byte) error {
	text := bytes.ToLower(bytes.TrimLeft(bytes.TrimPrefix(head, []byte("\ufeff")), " \t\r\n"))
	if bytes.HasPrefix(text, []byte("version https://git-lfs.")) {
		return fault.Damaged("this is a Git LFS pointer, not the file that it stands for; run git lfs pull")
	}
	for _, tag := range []string{"<!doctype html", "<html", "<head", "<body"} {
		if bytes.HasPrefix(text, []byte("<")) && bytes.Contains(text, []byte(tag)) {
			return fault.Damaged("this is a saved web page (HTML), not the file that it links to; download the raw file")
		}
	}
	return nil
}

// Explain replaces a decoder's complaint about the input with a plainer cause,
// if there is one. An empty input's error also matches io.EOF, which ends a
// loop over the values in a stream. A compressor's short signature counts only if
// recognized, which may be nil, does not find the format's own.
func (s *Source) Explain(err error, recognized func() bool) error {
	if s.explained {
		return err
	}
	s.explained = true
	if !errors.Is(err, fault.ErrDamaged) && !errors.Is(err, fault.ErrTruncated) && !errors.Is(err, fault.ErrUnknownFormat) &&
		!errors.Is(err, fault.ErrLimit) && !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	var head []byte
	var empty bool
	switch {
	case s.stream != nil:
		head, empty = s.stream.head, s.stream.ended && len(s.stream.head) == 0
	case s.file != nil:
		head, _ = s.Head() // without it there is nothing to add to err
		empty = s.file.Size() == 0
	}
	if empty {
		return fault.New(errors.Join(fault.ErrTruncated, io.EOF), "the file is empty")
	}
	if plainer := CheckBadDownload(head); plainer != nil {
		return plainer
	}
	if method := compression(head); method != "" && (recognized == nil || !recognized()) {
		return fault.Unsupported("the file is compressed with %s, as by joblib.dump; "+
			"of compressed files only gzip is read, and joblib's are not", method)
	}
	if IsGzip(head) && !s.gunzipped {
		return fault.Damaged(`the file is gzipped; read it with package registry, and end any codec.Format in ".gz"`)
	}
	return err
}

// compression names the method of a compressed stream that starts with head, or returns "".
func compression(head []byte) string {
	for signature, method := range map[string]string{
		"\x78\x01": "zlib", "\x78\x5e": "zlib", "\x78\x9c": "zlib", "\x78\xda": "zlib", "ZF0x": "zlib",
		"\xfd7zXZ": "xz", "\x5d\x00\x00": "LZMA", "\x04\x22\x4d\x18": "LZ4", "\x28\xb5\x2f\xfd": "Zstandard",
	} {
		if bytes.HasPrefix(head, []byte(signature)) {
			return method
		}
	}
	if bytes.HasPrefix(head, []byte("BZh")) && bytes.HasPrefix(head[min(len(head), 4):], []byte("1AY&SY")) {
		return "bzip2"
	}
	return ""
}
