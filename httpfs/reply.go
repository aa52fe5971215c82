package httpfs

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"strings"

	"github.com/tensorio/tensorio/codec"
)

var errNoRanges = fmt.Errorf("%w: the server does not serve byte ranges; download the file first", errors.ErrUnsupported)

// checkReply returns an error unless the reply has the file's own bytes, or says that the range is past its end.
func checkReply(reply *http.Response, host string) error {
	switch reply.StatusCode {
	case http.StatusRequestedRangeNotSatisfiable:
		return nil
	case http.StatusOK, http.StatusPartialContent:
		if encoding := reply.Header.Get("Content-Encoding"); encoding != "" && !strings.EqualFold(encoding, "identity") {
			return fmt.Errorf("%w: the server sends the file encoded as %.40q, so that ranges are not of its bytes; download the file first",
				errors.ErrUnsupported, encoding)
		}
		return nil
	}
	err := statusError{host: host, code: reply.StatusCode}
	if err.mayPass() {
		return transient{error: err, after: retryAfter(reply.Header)}
	}
	return err
}

// statusOf returns the status of a reply. One that names a range is partial, even if it says 200.
func statusOf(reply *http.Response) int {
	if reply.StatusCode == http.StatusOK && reply.Header.Get("Content-Range") != "" {
		return http.StatusPartialContent
	}
	return reply.StatusCode
}

// statusError is a reply that has no data.
type statusError struct {
	host string
	code int
}

func (e statusError) Error() string {
	answer := strings.TrimSpace(fmt.Sprintf("%s answered %d %s", e.host, e.code, http.StatusText(e.code)))
	switch {
	case errors.Is(e, fs.ErrNotExist):
		return "no such file: " + answer
	case errors.Is(e, fs.ErrPermission):
		return answer + ": it wants a token, or one that gives access to this file"
	}
	return answer
}

func (e statusError) Unwrap() error {
	switch e.code {
	case http.StatusNotFound, http.StatusGone:
		return fs.ErrNotExist
	case http.StatusUnauthorized, http.StatusForbidden:
		return fs.ErrPermission
	}
	return nil
}

// WantsLogin tells package registry a 401 from a 403, which an object store also gives for a missing file.
func (e statusError) WantsLogin() bool { return e.code == http.StatusUnauthorized }

func (e statusError) mayPass() bool {
	return e.code == http.StatusTooManyRequests || e.code == http.StatusRequestTimeout || e.code >= 500
}

// part is what the Content-Range of a reply says.
type part struct{ length, fileSize int64 }

// partOf checks that a partial reply starts at offset and agrees with itself.
func partOf(reply *http.Response, offset int64) (part, error) {
	header := reply.Header.Get("Content-Range")
	if strings.HasSuffix(header, "/*") {
		return part{}, fmt.Errorf("%w: the server does not say how large the file is; download it first", errors.ErrUnsupported)
	}
	var first, last, size int64
	_, err := fmt.Sscanf(header, "bytes %d-%d/%d", &first, &last, &size)
	length := last - first + 1
	if err != nil || first != offset || last < first || last >= size || reply.ContentLength > 0 && reply.ContentLength != length {
		return part{}, broken(fmt.Errorf("the range %.60q does not fit its length, or the request for byte %d", header, offset))
	}
	return part{length: length, fileSize: size}, nil
}

// version identifies a file's content, by whatever the server's headers give.
type version struct {
	size           int64
	etag, modified string // empty if the server does not say
}

func versionOf(reply *http.Response, size int64) version {
	etag := strings.TrimPrefix(reply.Header.Get("ETag"), "W/") // caches weaken the tags that they pass on
	return version{size: size, etag: etag, modified: reply.Header.Get("Last-Modified")}
}

// check returns an error unless now is v. Mirrors may differ in their times, so an ETag comes first.
func (v version) check(now version) error {
	switch {
	case now.size != v.size:
		return changed("it had %d bytes, and has %d", v.size, now.size)
	case v.etag != "" && now.etag != v.etag:
		return changed("its ETag was %.80q, and is %.80q", strings.Trim(v.etag, `"`), strings.Trim(now.etag, `"`))
	case v.etag == "" && v.modified != "" && now.modified != v.modified:
		return changed("its time was %.40q, and is %.40q", v.modified, now.modified)
	}
	return nil
}

func changed(format string, args ...any) error {
	return codec.Errorf(codec.ErrChanged, "the file has changed on the server since it was opened: "+format, args...)
}
