package main

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

const (
	unreleasedHeading = "## Unreleased"
	breakingHeading   = "### Breaking changes"
)

// unlisted returns the breaks that the changelog does not name, in backquotes,
// among the breaking changes since the last release.
func unlisted(breaks []string, changelog string) []string {
	listed := section(section(changelog, unreleasedHeading), breakingHeading)
	return slices.DeleteFunc(breaks, func(change string) bool {
		return strings.Contains(listed, "`"+subject(change)+"`")
	})
}

// section returns the text under a heading, up to the next one of the same level.
func section(text, heading string) string {
	level, _, _ := strings.Cut(heading, " ")
	_, text, _ = strings.Cut(text, heading+"\n")
	text, _, _ = strings.Cut(text, "\n"+level+" ")
	return text
}

// receiver matches apidiff's "(*File)", and "m/internal/source.(*m/codec.File)" for an alias.
var receiver = regexp.MustCompile(`^.*\(\*?(?:.*\.)?(\w+)\)`)

// subject returns the name that a break is about, as a program writes it:
// "codec.File.Close" for "m/codec: (*File).Close: removed".
func subject(change string) string {
	parts := strings.SplitN(change, ": ", 3)
	name := path.Base(parts[0])
	if len(parts) == 3 {
		name += "." + receiver.ReplaceAllString(parts[1], "$1")
	}
	return name
}
