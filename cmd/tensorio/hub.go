package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"strings"

	"github.com/tensorio/tensorio/internal/core/lazy"
)

// hubName matches hf://ORG/MODEL[@REVISION][/FILE]. A revision may be one of the hub's own, which have slashes.
var hubName = lazy.Regexp(`^(?i:hf)://((?:datasets/|spaces/)?[\w.-]+/[\w.-]+)(?:@(refs/(?:pr|convert)/[^/]+|[^/]+))?(?:/(.*))?$`)

func hubEndpoint() string {
	return strings.TrimRight(cmp.Or(os.Getenv("HF_ENDPOINT"), "https://huggingface.co"), "/")
}

// expandHub returns the URL that an hf:// name stands for, and any other text as it is.
func expandHub(text string) (string, error) {
	if !strings.HasPrefix(strings.ToLower(text), "hf://") {
		return text, nil
	}
	parts := hubName().FindStringSubmatch(text)
	if parts == nil {
		return "", errors.New("a name on the hub is ORG/MODEL[@REVISION][/FILE]") // with its scheme, hideURLs would hide it
	}
	revision, err := url.PathUnescape(cmp.Or(parts[2], "main"))
	file := url.URL{Path: "/" + parts[3]}
	return hubEndpoint() + "/" + parts[1] + "/resolve/" + url.PathEscape(revision) + file.EscapedPath(), err
}

func isOnHub(u *url.URL) bool {
	hub, err := url.Parse(hubEndpoint())
	return err == nil && hub.Scheme == u.Scheme && strings.EqualFold(hub.Host, u.Host)
}

// hubToken returns HF_TOKEN if u is on the hub's own server, and otherwise nothing.
func hubToken(u *url.URL) string {
	if !isOnHub(u) {
		return ""
	}
	return strings.TrimSpace(os.Getenv("HF_TOKEN"))
}

// namingToken says how to give a token, if the hub refused a request that had none. r may be nil.
func (r *remote) namingToken(err error) error {
	if r != nil && isOnHub(r.url) && hubToken(r.url) == "" && errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("%w (the variable is HF_TOKEN)", err)
	}
	return err
}
