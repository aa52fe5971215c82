package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/tensorio/tensorio/cmd/tensorio/internal/display"
	"github.com/tensorio/tensorio/nested"
)

// verdict is what verify found in one file.
type verdict struct {
	name      string
	totals    totals
	checksums int64
	more      bool // values follow the first
	errs      []error

	// Of a folder or an archive, the files beside its model.
	others, unchecked []string
	otherTotals       totals

	mu      sync.Mutex
	globals map[string]bool // whether each is understood
}

func (f *verdict) addGlobal(g nested.Global, understood bool) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	before, seen := f.globals[g.String()]
	f.globals[g.String()] = understood && (before || !seen)
	return nil
}

func (f *verdict) addError(err error) {
	if err != nil {
		f.errs = append(f.errs, err)
	}
}

func (f *verdict) countUnknown() (n int64) {
	for _, understood := range f.globals {
		if !understood {
			n++
		}
	}
	return n
}

func (f *verdict) text() string {
	var b strings.Builder
	b.WriteString(display.Escape(f.name))
	if f.errs != nil {
		b.WriteString(": FAILED\n")
	} else {
		fmt.Fprintf(&b, ": ok, %s, %s, %s\n", f.totals.tensorCount(),
			display.Bytes(f.totals.bytes), display.Count(f.checksums, "zip checksum"))
	}
	if f.more {
		b.WriteString("  more values follow the first; --all-values counts them too\n")
	}
	b.WriteString(f.fileList("also checked", f.others))
	b.WriteString(f.fileList("not checked", f.unchecked))
	for _, name := range slices.Sorted(maps.Keys(f.globals)) {
		mark := "unknown"
		if f.globals[name] {
			mark = "known"
		}
		fmt.Fprintf(&b, "  %-7s  %s\n", mark, display.Escape(name))
	}
	return b.String()
}

// fileList returns a line that names some of a folder's files, or nothing if there are none.
func (f *verdict) fileList(what string, names []string) string {
	const most = 8
	if len(names) == 0 {
		return ""
	}
	var shown []string
	for _, name := range names[:min(len(names), most)] {
		inside := strings.TrimLeft(strings.TrimPrefix(name, f.name), `/\`)
		shown = append(shown, display.Escape(cmp.Or(inside, "any file that has no usual name")))
	}
	if len(names) > most {
		shown = append(shown, fmt.Sprintf("and %d more", len(names)-most))
	}
	return fmt.Sprintf("  %s: %s\n", what, strings.Join(shown, ", "))
}

func (f *verdict) object() display.Object {
	var globals []display.Object
	for _, name := range slices.Sorted(maps.Keys(f.globals)) {
		globals = append(globals, display.Object{}.With("name", name).With("known", f.globals[name]))
	}
	var errs []string
	for _, err := range f.errs {
		errs = append(errs, explain(err))
	}
	o := display.Object{}.With("file", f.name).With("ok", errs == nil).With("tensors", f.totals.tensors).
		With("bytes", f.totals.bytes).With("checksums", f.checksums).With("globals", globals).With("errors", errs)
	if f.totals.tied > 0 {
		o = o.With("tied", f.totals.tied)
	}
	if f.more {
		o = o.With("more_values", true)
	}
	if f.others != nil || f.unchecked != nil {
		o = o.With("other_files", f.others).With("unchecked", f.unchecked)
	}
	return o
}
