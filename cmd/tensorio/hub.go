package main

import (
	"cmp"
	"errors"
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

// hubToken returns HF_TOKEN if u is on the hub's own server, and otherwise nothing.
func hubToken(u *url.URL) string {
	hub, err := url.Parse(hubEndpoint())
	if err != nil || hub.Scheme != u.Scheme || !strings.EqualFold(hub.Host, u.Host) {
		return ""
	}
	return strings.TrimSpace(os.Getenv("HF_TOKEN"))
}
