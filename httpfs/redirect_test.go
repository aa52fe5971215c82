package httpfs_test

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tensorio/tensorio/internal/test/check"
)

func TestATargetServesUntilItExpires(t *testing.T) {
	var valid atomic.Int64
	store := newServer(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.RawQuery != fmt.Sprint("signature=", valid.Load()) {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		serveContents(w, r)
	})
	hub := newServer(t, func(w http.ResponseWriter, r *http.Request) {
		redirect(fmt.Sprint(store.URL, "/blob?signature=", valid.Load()))(w, r)
	})
	f := open(t, newFS(hub.URL, nil))
	for signatures := range int64(3) {
		check.OK(t, errors.Join(readFar(f), readFar(f)))
		check.Equal(t, hub.requests.Load(), signatures+1)
		valid.Add(1)
	}
}

// opaque hides a transport's Unwrap.
type opaque struct{ http.RoundTripper }

func TestCredentialsStayWithTheirHost(t *testing.T) {
	const secret = "hunter2"
	store := newServer(t, func(w http.ResponseWriter, r *http.Request) {
		if got := fmt.Sprint(r.URL, r.Header); strings.Contains(got, secret) || r.Header.Get("Authorization") != "" {
			t.Errorf("another host got %s", got)
		}
		serveContents(w, r)
	})
	hub := newServer(t, func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		switch {
		case password != secret && r.Header.Get("Authorization") != "Bearer "+secret:
			w.WriteHeader(http.StatusUnauthorized)
		case r.URL.Path == "/w":
			with(redirect("/moved"), "Set-Cookie", "session="+secret)(w, r)
		case r.Header.Get("Cookie") != "session="+secret:
			w.WriteHeader(http.StatusForbidden)
		default:
			redirect(store.URL)(w, r)
		}
	})
	withToken := bearer{secret, new(http.Transport)}
	for transport, base := range map[http.RoundTripper]string{
		withToken:         hub.URL,
		opaque{withToken}: hub.URL,
		nil:               strings.Replace(hub.URL, "//", "//me:"+secret+"@", 1),
	} {
		client := &http.Client{Transport: transport, Jar: check.Must(cookiejar.New(nil))}
		client.CheckRedirect = func(req *http.Request, _ []*http.Request) error {
			req.Header.Set("X-Token", secret)
			return nil
		}
		check.OK(t, readFar(open(t, newFS(base+"?key="+secret, client))))
	}
	check.Equal(t, store.requests.Load(), 6)
	_, err := newFS(hub.URL, nil).Open("w")
	check.Fails(t, err, fs.ErrPermission)
}

func TestOtherHostsGetTheInnerTransport(t *testing.T) {
	store := httptest.NewTLSServer(http.HandlerFunc(serveContents))
	defer store.Close()
	hub := newServer(t, redirect(store.URL))
	trusting := bearer{"token", store.Client().Transport}
	check.OK(t, readFar(open(t, newFS(hub.URL, &http.Client{Transport: trusting}))))

	_, err := newFS(hub.URL, &http.Client{Transport: opaque{trusting}}).Open("w")
	check.Fails(t, err, nil, "certificate")
	check.Equal(t, hub.requests.Load(), 2)
}

func TestTheClientMayRefuseARedirect(t *testing.T) {
	store := newServer(t, serveContents)
	hub := newServer(t, redirect(store.URL))
	refusal := errors.New("not there")
	_, err := newFS(hub.URL, &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return refusal }}).Open("w")
	check.Fails(t, err, refusal)
	check.Equal(t, store.requests.Load(), 0)
}
