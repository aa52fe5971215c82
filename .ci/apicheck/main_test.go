package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

var module = map[string]string{
	"go.mod": "module m\ngo 1.26\n",
	"internal/old/old.go": `package old
type Config struct{ Workers int }
type Fault struct{ Offset int64 }
func (*Fault) Unwrap() error { return nil }
type Array struct{ config *Config }
type Result struct{ Count int }`,
	"codec/codec.go": `package codec
import in "m/internal/old"
type Option func(*in.Config)
type Error = in.Fault
type Tensor in.Array
func Load(...Option) (r in.Result) { return }`,
	"user/user.go": `package user
import "m/codec"
func Last() *codec.Error { return nil }`,
}

// edited loads the module with pairs of strings replaced, in its files and their names.
func edited(t *testing.T, pairs ...string) *api {
	t.Helper()
	folder := t.TempDir()
	edit := strings.NewReplacer(pairs...).Replace
	for name, text := range module {
		path := filepath.Join(folder, edit(name))
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(edit(text)), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	a, err := load(folder)
	if err != nil {
		t.Fatal(err)
	}
	return a
}

func TestCompare(t *testing.T) {
	for name, test := range map[string]struct {
		edits []string
		want  string // in the report; empty if the change is compatible
	}{
		"package moved":            {[]string{"internal/old", "internal/core/moved"}, ""},
		"types renamed":            {[]string{"Config", "Options", "Fault", "Located", "Array", "Dense", "Result", "Outcome"}, ""},
		"settings changed":         {[]string{"Workers int", "Cores uint"}, ""},
		"alias gains a field":      {[]string{"Offset int64", "Offset, Line int64"}, ""},
		"alias loses a field":      {[]string{"Offset int64", ""}, "Offset: removed"},
		"moved and field retyped":  {[]string{"internal/old", "internal/moved", "int64", "int"}, "Offset: changed"},
		"alias loses a method":     {[]string{"Unwrap", "Cause"}, "Unwrap: removed"},
		"alias's method changes":   {[]string{"Unwrap() error", "Unwrap() []error"}, "Unwrap: changed"},
		"result loses a field":     {[]string{"Count int", ""}, "Count: removed"},
		"option gains a result":    {[]string{"func(*in.Config)", "func(*in.Config) error"}, "Option: changed"},
		"function removed":         {[]string{"Load", "Open"}, "Load: removed"},
		"package removed":          {[]string{"user", "other"}, "m/user: removed"},
		"alias swapped for a twin": {[]string{"func Last() *codec.Error", "type E codec.Error\nfunc Last() *E"}, "Last: changed"},
	} {
		t.Run(name, func(t *testing.T) {
			got := strings.Join(compare(edited(t), edited(t, test.edits...)), "\n")
			if (got == "") != (test.want == "") || !strings.Contains(got, test.want) {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}
