// Package check holds the few assertions that the library's tests share.
package check

import (
	"cmp"
	"errors"
	"reflect"
	"strings"
	"testing"
)

// Must returns v, for a step that is not what the test is about.
func Must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// OK ends the test if err is not nil.
func OK(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Equal compares deeply. For long slices it shows only where they first differ.
func Equal[T any](t testing.TB, got, want T) {
	t.Helper()
	if reflect.DeepEqual(got, want) {
		return
	}
	const long = 100
	g, w := reflect.ValueOf(got), reflect.ValueOf(want)
	if g.Kind() != reflect.Slice || w.Kind() != reflect.Slice || max(g.Len(), w.Len()) < long {
		t.Errorf("got %v, want %v", got, want)
		return
	}
	i := 0
	for i < min(g.Len(), w.Len()) && reflect.DeepEqual(g.Index(i).Interface(), w.Index(i).Interface()) {
		i++
	}
	t.Errorf("got %d items, want %d; from item %d on, got %v, want %v",
		g.Len(), w.Len(), i, g.Slice(i, min(i+8, g.Len())), w.Slice(i, min(i+8, w.Len())))
}

// Same compares with ==, so two pointers must have one address.
func Same(t testing.TB, got, want any) {
	t.Helper()
	if got != want {
		t.Errorf("got %.200v, want the very same %T as %.200v", got, want, want)
	}
}

// AtMost wants got <= most.
func AtMost[T cmp.Ordered](t testing.TB, got, most T) {
	t.Helper()
	if within := got <= most; !within { // so that NaN fails
		t.Errorf("got %v, want at most %v", got, most)
	}
}

// AtLeast wants got >= least.
func AtLeast[T cmp.Ordered](t testing.TB, got, least T) {
	t.Helper()
	if within := got >= least; !within {
		t.Errorf("got %v, want at least %v", got, least)
	}
}

// Contains wants part to be in text.
func Contains[T string | []byte](t testing.TB, text T, part string) {
	t.Helper()
	if !strings.Contains(string(text), part) {
		t.Errorf("got %.2000q, want it to contain %q", text, part)
	}
}

// Lacks wants part not to be in text.
func Lacks[T string | []byte](t testing.TB, text T, part string) {
	t.Helper()
	if at := strings.Index(string(text), part); at >= 0 {
		t.Errorf("got %.200q at byte %d, want no %q", text[at:], at, part)
	}
}

// Fails wants an error that matches kind, unless that is nil, and has all the texts.
func Fails(t testing.TB, err, kind error, texts ...string) {
	t.Helper()
	if err == nil || kind != nil && !errors.Is(err, kind) {
		t.Errorf("got the error %v, want one of kind %v with %q", err, kind, texts)
		return
	}
	for _, text := range texts {
		if !strings.Contains(err.Error(), text) {
			t.Errorf("the error %q lacks %q", err, text)
		}
	}
}
