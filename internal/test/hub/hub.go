// Package hub is a mock of a model hub, for tests.
package hub

import (
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tensorio/tensorio/internal/test/check"
)

// Hub is a mock of Hugging Face's hub on loopback, with the one repository org/model. It serves
// a JSON file itself, and redirects to its store for any other, signed for the request's range.
type Hub struct {
	URL            string
	Commits        []fs.FS      // the files of each; a commit's name is its number in 40 digits
	Main           atomic.Int64 // the commit that every other revision names
	Limited        atomic.Int64 // the next so many requests are told to wait for a second
	Key            atomic.Int64 // changing it makes all signatures expire
	Asked, Fetched atomic.Int64 // the requests to the hub, and to the store
	Token          string       // what the hub wants, and the store must not get
}

// New starts the two servers.
func New(t testing.TB, commits ...fs.FS) *Hub {
	h := &Hub{Commits: commits}
	store := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h.Fetched.Add(1)
		check.Equal(t, r.Header.Get("Authorization"), "")
		query, commit := r.URL.Query(), 0
		_, _ = fmt.Sscan(query.Get("commit"), &commit) // the hub wrote it
		if signed := query.Get("range"); signed != "" && signed != r.Header.Get("Range") || query.Get("key") != fmt.Sprint(h.Key.Load()) {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		http.ServeFileFS(w, r, h.Commits[commit], r.URL.Path)
	}))
	t.Cleanup(store.Close)
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { h.resolve(w, r, store.URL) }))
	t.Cleanup(front.Close)
	h.URL = front.URL
	return h
}

func (h *Hub) resolve(w http.ResponseWriter, r *http.Request, store string) {
	h.Asked.Add(1)
	rest, inRepository := strings.CutPrefix(r.URL.EscapedPath(), "/org/model/resolve/")
	revision, escaped, _ := strings.Cut(rest, "/")
	name, commit := check.Must(url.PathUnescape(escaped)), h.Main.Load()
	_, _ = fmt.Sscanf(revision, "%d", &commit) // or else it is a branch
	switch info, err := fs.Stat(h.Commits[commit], name); {
	case h.Token != "" && r.Header.Get("Authorization") != "Bearer "+h.Token:
		w.WriteHeader(http.StatusUnauthorized)
	case h.Limited.Add(-1) >= 0:
		w.Header().Set("RateLimit", `"resolvers";r=0;t=1`)
		w.WriteHeader(http.StatusTooManyRequests)
	case !inRepository:
		w.WriteHeader(http.StatusNotFound)
	default:
		w.Header().Set("X-Repo-Commit", fmt.Sprintf("%040d", commit))
		query := url.Values{"commit": {fmt.Sprint(commit)}, "range": {r.Header.Get("Range")}, "key": {fmt.Sprint(h.Key.Load())}}
		switch {
		case err != nil || info.IsDir():
			w.WriteHeader(http.StatusNotFound)
		case strings.HasSuffix(name, ".json"):
			http.ServeFileFS(w, r, h.Commits[commit], name)
		default:
			http.Redirect(w, r, store+"/"+escaped+"?"+query.Encode(), http.StatusFound)
		}
	}
}
