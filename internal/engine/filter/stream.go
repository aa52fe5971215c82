package filter

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"github.com/tensorio/tensorio/internal/compress"
	"github.com/tensorio/tensorio/internal/compress/outer"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/storage"
)

// stream is the filter for a compressor whose library gives an io.Reader.
type stream struct{ method *compress.Method }

func (s stream) decode(sc *scope.Scope, dst, src []byte) ([]byte, error) {
	const step = 1 << 20 // between two checks for cancellation
	if compress.Detect(src) != s.method {
		if s.method == compress.XZ && compress.Detect(src) == compress.LZMA {
			return nil, fault.Unsupported("the codec lzma is supported only in its format xz")
		}
		return nil, fault.Damaged("a chunk does not start as %s data does", s.method.Name)
	}
	var stored io.Reader = bytes.NewReader(src)
	if s.method == compress.XZ {
		stored = outer.ShrinkXZDictionary(src, int64(len(dst)))
	}
	reserve := func(window int64) error { return sc.CheckAlloc(int64(len(src)) + window) }
	r, err := outer.NewReader(s.method, compress.Input{Reader: bufio.NewReader(stored), ReserveWindow: reserve})
	if err != nil {
		return nil, s.explain(err)
	}
	size := 0
	for err == nil {
		if err := sc.Canceled(); err != nil {
			return nil, err
		}
		into := dst[size:][:min(step, len(dst)-size)]
		if len(into) == 0 {
			into = make([]byte, 1)
		}
		var n int
		n, err = r.Read(into)
		if size += n; size > len(dst) {
			return nil, storage.RoomError{}
		}
	}
	if err != io.EOF { //nolint:errorlint // a wrapped EOF is a failure
		return nil, s.explain(err)
	}
	return dst[:size], nil
}

func (s stream) explain(err error) error {
	if errors.Is(err, fault.ErrLimit) || errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	return fault.Damaged("the %s data of a chunk is damaged: %s", s.method.Name, err.Error())
}
