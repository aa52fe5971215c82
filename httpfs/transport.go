package httpfs

import (
	"cmp"
	"net/http"
	"net/url"
	"strings"
	"sync"
)

// Transport returns a copy of [http.DefaultTransport] that suits parallel reads. It keeps enough connections,
// and does not use HTTP/2, whose requests would share one, and so the speed that a store allows each.
func Transport() *http.Transport {
	t := &http.Transport{Proxy: http.ProxyFromEnvironment}
	if standard, ok := http.DefaultTransport.(*http.Transport); ok {
		t = standard.Clone()
	}
	t.MaxIdleConnsPerHost = 64
	t.Protocols = new(http.Protocols)
	t.Protocols.SetHTTP1(true)
	if t.TLSClientConfig != nil {
		t.TLSClientConfig.NextProtos = nil // a clone would still offer HTTP/2
	}
	return t
}

var defaultTransport = sync.OnceValue(Transport)

// roundTrip sends a request. It is the only place that adds credentials.
func (s *fileSystem) roundTrip(req *http.Request) (*http.Response, error) {
	transport := s.client.Transport
	if transport == nil {
		transport = http.DefaultTransport
		if _, isPlain := transport.(*http.Transport); isPlain {
			transport = defaultTransport()
		}
	}
	if !s.trusts(req.URL) {
		return innermost(transport).RoundTrip(req)
	}
	if user := s.base.User; user != nil {
		password, _ := user.Password()
		req.SetBasicAuth(user.Username(), password)
	}
	jar := s.client.Jar
	if jar == nil {
		return transport.RoundTrip(req)
	}
	for _, cookie := range jar.Cookies(req.URL) {
		req.AddCookie(cookie)
	}
	reply, err := transport.RoundTrip(req)
	if err == nil {
		jar.SetCookies(req.URL, reply.Cookies())
	}
	return reply, err
}

// trusts reports whether u is on the base URL's server, or is the usual https form of that.
func (s *fileSystem) trusts(u *url.URL) bool {
	from, to := serviceOf(s.base), serviceOf(u)
	return strings.EqualFold(u.Hostname(), s.base.Hostname()) && (to == from || from == "http:80" && to == "https:443")
}

func serviceOf(u *url.URL) string {
	if u.Scheme == "https" {
		return "https:" + cmp.Or(u.Port(), "443")
	}
	return "http:" + cmp.Or(u.Port(), "80")
}

// innermost returns a transport that is known to add nothing to a request: the one under t, if that can be found.
func innermost(t http.RoundTripper) *http.Transport {
	switch t := t.(type) {
	case *http.Transport:
		return t
	case interface{ Unwrap() http.RoundTripper }:
		return innermost(t.Unwrap())
	}
	return defaultTransport()
}
