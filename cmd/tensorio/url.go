package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tensorio/tensorio/httpfs"
	"github.com/tensorio/tensorio/internal/core/lazy"
)

var (
	urlPattern    = lazy.Regexp(`(?i)^(https?|hf)://`)
	folderPattern = lazy.Regexp(`(?i)^.*(/|%2F)`)
	headerPattern = lazy.Regexp(`^([\w!#$%&'*+.^|~-]+):[ \t]*([^\x00-\x1f\x7f]*)$`)
)

func isURL(path string) bool { return urlPattern().MatchString(path) }

// remote is a file or a folder on a web server.
type remote struct {
	url  *url.URL
	name string // the last one, or "." for a folder
}

func parseURL(text string) (remote, error) {
	text, err := expandHub(text)
	if err != nil {
		return remote{}, err
	}
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" {
		return remote{}, errors.New("the URL is not valid") // the error of Parse would show its secrets
	}
	name, _ := url.PathUnescape(folderPattern().ReplaceAllString(u.EscapedPath(), "")) // EscapedPath is always valid
	return remote{u, cmp.Or(name, ".")}, nil
}

// shown returns what is printed for a file of r's folder. The rest of a URL may be a secret.
func (r remote) shown(name string) string {
	if name == "." {
		name = ""
	}
	return r.url.Scheme + "://" + r.url.Host + "/.../" + name
}

// checkServers refuses to send one server's headers to another.
func (a *app) checkServers(paths []string) error {
	servers := map[string]bool{}
	for _, path := range slices.Concat(paths, a.adapters) {
		if r, err := parseURL(path); err == nil && isURL(path) {
			servers[strings.ToLower(r.shown("."))] = true
		}
	}
	if len(servers) > 1 && a.headers != nil {
		return usagef("--header is for one server, and these URLs name %d", len(servers))
	}
	return nil
}

// connect returns the files of r's folder. It makes no request.
func (a *app) connect(r remote) (fs.FS, error) {
	header := http.Header{}
	for _, line := range a.headers {
		match := headerPattern().FindStringSubmatch(line)
		if match == nil {
			return nil, usagef("--header takes 'Name: value', on one line")
		}
		header.Add(match[1], match[2])
	}
	if token := hubToken(r.url); token != "" && header["Authorization"] == nil {
		header.Set("Authorization", "Bearer "+token)
	}
	folder, _, err := httpfs.NewForFile(r.url.String(), &http.Client{Transport: withHeader{header, httpfs.Transport()}})
	httpfs.OnWait(folder, waitNoter(a.errOut))
	return folder, err
}

// waitNoter says once that parallel reads wait.
func waitNoter(out io.Writer) func(time.Duration, error) {
	var mu sync.Mutex
	var until time.Time
	return func(wait time.Duration, cause error) {
		mu.Lock()
		defer mu.Unlock()
		if now := time.Now(); now.After(until) {
			until = now.Add(wait)
			fmt.Fprintf(out, "tensorio: %v; waiting %v, as it asks\n", cause, wait.Round(time.Second))
		}
	}
}

// withHeader adds fields to each request, but replaces none, such as its Range.
type withHeader struct {
	header http.Header
	next   http.RoundTripper
}

func (w withHeader) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	for name, values := range w.header {
		if req.Header[name] == nil {
			req.Header[name] = values
		}
	}
	return w.next.RoundTrip(req)
}

// Unwrap gives httpfs the transport for other hosts.
func (w withHeader) Unwrap() http.RoundTripper { return w.next }
