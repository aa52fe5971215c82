// Package httpfs is a file system of the files under a URL, read with range
// requests. With codec.FS, opening a model then fetches only its header, and
// reading a tensor only its bytes.
//
// It follows redirects and retries transient failures. A missing file is
// [fs.ErrNotExist], a refusal is [fs.ErrPermission], a file that is replaced
// while it is open is [codec.ErrChanged], and a server that has no ranges gives
// [errors.ErrUnsupported]. Of a URL, errors show only the host.
//
// # Credentials
//
// Give a token through the client's Transport, as the example does. That
// transport, the client's cookies and the URL's password serve only the base
// URL's scheme, host and port. A redirect to anywhere else goes around them,
// since a RoundTripper may add a secret to any request. It takes the
// *[http.Transport] that the client's Transport is, or leads to through methods
//
//	Unwrap() http.RoundTripper
//
// and otherwise one from [Transport]. So give a RoundTripper that
// method if it wraps a transport with its own proxy, certificates or dialer.
package httpfs

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/tensorio/tensorio/internal/core/lazy"
)

// New returns the files under baseURL, which names a folder. Its query, if any,
// goes with the request for each file. If its path ends in %2F, names follow that
// in place of a slash. New makes no request itself, and a nil client stands for a
// default one.
//
// A file is an [io.ReaderAt] that is safe for concurrent use. The name "." opens
// as a folder, which cannot be listed.
func New(baseURL string, client *http.Client) (fs.FS, error) {
	base, err := url.Parse(baseURL)
	if err != nil || !isWeb(base) { // the error of Parse would show the URL's secrets
		return nil, errors.New("httpfs: the base URL is not a valid http or https URL")
	}
	if client == nil {
		client = new(http.Client)
	}
	learnt := &hub{commits: map[string]string{}, targets: map[string]*url.URL{}}
	return &fileSystem{base: base, client: *client, timing: defaultTiming, hub: learnt}, nil
}

var lastName = lazy.Regexp(`(?i)^(.*(?:/|%2F))?(.*)$`)

// NewForFile is [New] for the URL of a file, such as a presigned one. It returns the file's folder, and its
// name in that, which is "." if the URL ends in a slash. That name is sent as the URL spells it.
func NewForFile(fileURL string, client *http.Client) (folder fs.FS, name string, err error) {
	file, err := url.Parse(fileURL)
	if err != nil || !isWeb(file) {
		return nil, "", errors.New("httpfs: the URL is not a valid http or https URL")
	}
	parts := lastName().FindStringSubmatch(file.EscapedPath())
	base := *file
	base.RawPath = parts[1]
	base.Path, _ = url.PathUnescape(parts[1]) // EscapedPath is always valid
	name, _ = url.PathUnescape(parts[2])
	folder, err = New(base.String(), client)
	if err == nil {
		folder.(*fileSystem).given = spelling{name, parts[2]}
	}
	return folder, cmp.Or(name, "."), err
}

// OnWait has a folder from this package call report before each wait that a server asks for, such as
// for its rate limit. Call it before any file is opened. Several goroutines may report at once.
func OnWait(folder fs.FS, report func(wait time.Duration, cause error)) {
	if s, ok := folder.(*fileSystem); ok {
		s.timing.report = report
	}
}

func isWeb(u *url.URL) bool {
	return (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != ""
}

type fileSystem struct {
	base   *url.URL
	client http.Client
	timing timing
	hub    *hub
	given  spelling
}

// spelling is a name, and how a URL had it.
type spelling struct{ name, escaped string }

// Open implements [fs.FS], with one range request and its redirects.
func (s *fileSystem) Open(name string) (fs.File, error) {
	return s.OpenContext(context.Background(), name)
}

// OpenContext is Open that gives up when ctx ends. The file does not keep ctx.
func (s *fileSystem) OpenContext(ctx context.Context, name string) (fs.File, error) {
	if !fs.ValidPath(name) {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrInvalid}
	}
	if name == "." {
		return folder(name), nil
	}
	f, err := s.openFile(ctx, name)
	switch {
	case errors.Is(err, errIsFolder):
		return folder(name), nil
	case err != nil:
		return nil, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	return f, nil
}

// Sub implements [fs.SubFS]. The wrapper of [fs.Sub] would hide OpenContext.
func (s *fileSystem) Sub(dir string) (fs.FS, error) {
	if !fs.ValidPath(dir) {
		return nil, &fs.PathError{Op: "sub", Path: dir, Err: fs.ErrInvalid}
	}
	sub := *s
	if dir != "." {
		sub.base, sub.given = s.urlOf(dir), spelling{}
	}
	return &sub, nil
}

// urlOf escapes all that it can in a name: S3 takes a bare + for a space.
func (s *fileSystem) urlOf(name string) *url.URL {
	escape := func(name string) string {
		return strings.NewReplacer("+", "%20", "%2F", "/").Replace(url.QueryEscape(name))
	}
	escaped := escape(name)
	if first, _, _ := strings.Cut(name, "/"); first == s.given.name {
		escaped = s.given.escaped + escape(name[len(first):])
	}
	u := *s.base
	u.RawPath = u.EscapedPath()
	if !strings.HasSuffix(strings.ToUpper(u.RawPath), "%2F") {
		u.RawPath = strings.TrimSuffix(u.RawPath, "/") + "/"
	}
	u.RawPath += escaped
	u.Path, _ = url.PathUnescape(u.RawPath) // both parts were just escaped
	return &u
}
