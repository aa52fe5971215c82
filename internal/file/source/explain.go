package source

import (
	"bytes"
	"errors"
	"io"

	"github.com/tensorio/tensorio/internal/compress"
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
	if s.decompressed || recognized != nil && recognized() {
		return err
	}
	switch method := compress.Detect(head); method {
	case nil:
		return err
	case compress.Gzip:
		return fault.Damaged(`the file is gzipped; read it with package registry, and end any codec.Format in ".gz"`)
	default:
		return fault.Unsupported("the file is compressed with %s, as by joblib.dump; read it with package registry, and end any codec.Format in %q",
			method.Name, method.Extension)
	}
}
