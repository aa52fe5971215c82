package main

import (
	"os"
	"strconv"
	"strings"

	"github.com/tensorio/tensorio/cmd/tensorio/internal/display"
	"github.com/tensorio/tensorio/internal/core/lazy"
)

// anyScheme begins a URL. It is not only http, since any URL may have a secret.
const anyScheme = `\w[\w+.-]+://`

var (
	schemePattern = lazy.Regexp(anyScheme)
	urlInText     = lazy.Regexp(`"` + anyScheme + `(\\.|[^"\\])*|` + anyScheme + `\S*[^\s:]`)
	shownPattern  = lazy.Regexp(`^` + anyScheme + `[^/@?#]+/\.\.\./[^?#]*$`)
	quotedPattern = lazy.Regexp(`"(\\.|[^"\\])*"|` + "`[^`]*`")
	// secretPattern finds the user and the password, which may have any character, and then the query and the fragment.
	secretPattern = lazy.Regexp(`(?s)://(?:([^/]*|[^:/]*:[^?#]*)@)?[^?#]*(.*)`)
)

// shownName returns what is printed for an argument: of a URL in it, only the host and the last name.
func shownName(arg string) string {
	at := schemePattern().FindStringIndex(arg)
	if at == nil || shownPattern().MatchString(arg[at[0]:]) {
		return arg
	}
	r, err := parseURL(arg[at[0]:])
	if err != nil || strings.Contains(r.name, "@") && strings.Count(arg, "://") > 1 {
		return arg[:at[0]] + "a URL"
	}
	return arg[:at[0]] + r.shown(r.name)
}

// hideURLs is for messages, which may quote any argument or any part of one.
// A URL may have spaces, so only the argument tells where it ends.
func hideURLs(text string) string {
	var forms []string // each URL, in each way that it may be escaped
	for _, arg := range os.Args[1:] {
		for _, at := range schemePattern().FindAllStringIndex(arg, -1) {
			url := arg[at[0]:]
			quoted := strconv.Quote(url)
			for _, form := range []string{url, quoted[1 : len(quoted)-1], display.Escape(url)} {
				text = strings.ReplaceAll(text, form, shownName(url))
				forms = append(forms, form)
			}
		}
	}
	for _, url := range forms {
		at := secretPattern().FindStringSubmatchIndex(url)
		text = hideSecret(text, url, at[2], at[3])
		text = hideSecret(text, url, at[4], at[5])
	}
	return urlInText().ReplaceAllStringFunc(text, func(match string) string {
		if inside, quoted := strings.CutPrefix(match, `"`); quoted {
			return `"` + shownName(inside)
		}
		return shownName(match)
	})
}

// hideSecret removes url[from:to] where text has only a part of the URL: a flag's
// value is cut at characters that URLs also have, and long values are shortened.
func hideSecret(text, url string, from, to int) string {
	if to-from < 2 {
		return text
	}
	text = quotedPattern().ReplaceAllStringFunc(text, func(quoted string) string {
		part := quoted[1 : len(quoted)-1]
		if part != "" && strings.Contains(url[max(0, from-len(part)+1):min(len(url), to+len(part)-1)], part) {
			return `"..."`
		}
		return quoted
	})
	pieces := strings.Split(text, url[max(0, from-3):from+2]) // where the secret begins
	for i := 1; i < len(pieces); i++ {
		rest := url[from+2 : to]
		for rest != "" && strings.HasPrefix(pieces[i], rest[:1]) {
			pieces[i], rest = pieces[i][1:], rest[1:]
		}
	}
	return strings.Join(pieces, url[max(0, from-3):from]+"...")
}
