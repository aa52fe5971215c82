package httpfs

import (
	"net/http"
	"net/url"
	"sync"

	"github.com/tensorio/tensorio/internal/core/lazy"
)

var (
	// hubPath matches the path of a file on Hugging Face's hub: its repository, a revision, and its name.
	hubPath    = lazy.Regexp(`^(/.+?/resolve/)(refs/(?:pr|convert)/[^/]+|[^/]+)(/.+)$`)
	commitName = lazy.Regexp(`^[0-9a-f]{7,64}$`)
)

// hub is what a file system has learnt from such a server, which limits the requests that it answers.
type hub struct {
	mu      sync.Mutex
	commits map[string]string   // by repository and revision
	targets map[string]*url.URL // where the files of those commits redirect to
}

func isOnHub(u *url.URL) bool { return hubPath().MatchString(u.EscapedPath()) }

// pinned returns u with a commit in place of its revision: the one that
// is known, or else that of the reply, which may be nil. A branch can move.
func (h *hub) pinned(u *url.URL, reply *http.Response) (_ *url.URL, commit string) {
	parts := hubPath().FindStringSubmatch(u.EscapedPath())
	if parts == nil {
		return u, ""
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	revision := u.Host + parts[1] + parts[2]
	if commit = h.commits[revision]; commit == "" && reply != nil && commitName().MatchString(commitOf(reply)) {
		commit = commitOf(reply)
		h.commits[revision] = commit
	}
	if commit == "" {
		return u, ""
	}
	pinned := *u
	pinned.RawPath = parts[1] + commit + parts[3]
	pinned.Path, _ = url.PathUnescape(pinned.RawPath) // it was valid before
	return &pinned, commit
}

func commitOf(reply *http.Response) string { return reply.Header.Get("X-Repo-Commit") }

// target returns where a file of a commit was found, or nil.
func (h *hub) target(u *url.URL) *url.URL {
	pinned, _ := h.pinned(u, nil)
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.targets[pinned.String()]
}

// keep notes a file's target, if the file cannot change. Opening it again then costs the hub nothing.
func (h *hub) keep(u, target *url.URL) {
	const mostKept = 4096 // a Zarr store may have millions of files
	pinned, commit := h.pinned(u, nil)
	if commit == "" {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.targets) >= mostKept {
		clear(h.targets)
	}
	h.targets[pinned.String()] = target
}
