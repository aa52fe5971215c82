package manual_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tensorio/tensorio/internal/test/check"
)

const root = "../../../"

func pages() []string { return append(check.Must(filepath.Glob(root+"docs/*.md")), root+"README.md") }

// read drops the carriage returns of a checkout on Windows.
func read(path string) string {
	return strings.ReplaceAll(string(check.Must(os.ReadFile(path))), "\r", "")
}

// words ignores indentation and alignment.
func words(code string) string { return strings.Join(strings.Fields(code), " ") }

// A snippet compiles if it is part of a Go file. Those of internal/peers are compiled by make crosscheck.
func TestSnippetsAreCompiled(t *testing.T) {
	var compiled strings.Builder
	check.OK(t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && (entry.Name() == "testdata" || entry.Name() == ".tools" || entry.Name() == ".git") {
			return fs.SkipDir
		}
		if err == nil && strings.HasSuffix(path, ".go") {
			compiled.WriteString(words(read(path)) + "\n")
		}
		return err
	}))
	snippets := 0
	for _, page := range pages() {
		for _, match := range regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(read(page), -1) {
			snippets++
			if !strings.Contains(compiled.String(), words(match[1])) {
				t.Errorf("%s has a snippet that is in no Go file:\n%s", page, match[1])
			}
		}
	}
	if snippets == 0 {
		t.Error("no snippet was found")
	}
}

func anchors(page string) map[string]bool {
	found := map[string]bool{"": true}
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(read(page), -1) {
		plain := regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(heading[1]), "")
		found[strings.ReplaceAll(plain, " ", "-")] = true
	}
	return found
}

func TestLinksLeadSomewhere(t *testing.T) {
	for _, page := range pages() {
		prose := regexp.MustCompile("(?s)```.*?```|`[^`\n]*`").ReplaceAllString(read(page), "")
		for _, link := range regexp.MustCompile(`\]\(([^):#]*)#?([^):]*)\)`).FindAllStringSubmatch(prose, -1) {
			target := page
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(page), link[1])
			}
			if _, err := os.Stat(target); err != nil || link[2] != "" && !anchors(target)[link[2]] {
				t.Errorf("%s has the broken link %s", page, link[0])
			}
		}
		if name := filepath.Base(page); name != "README.md" && !strings.Contains(read(root+"README.md"), "docs/"+name) {
			t.Errorf("the README does not list %s", name)
		}
	}
}
