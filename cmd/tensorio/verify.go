package main

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/tensorio/tensorio/cmd/tensorio/internal/display"
	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// verifier is the command verify.
type verifier struct {
	*app
	knownOnly bool
}

// verdict is what verify found in one file.
type verdict struct {
	name      string
	totals    totals
	checksums int64
	more      bool // values follow the first
	errs      []error

	mu      sync.Mutex
	globals map[string]bool // whether each is understood
}

func (a *app) verifyCommand() *cobra.Command {
	v := &verifier{app: a}
	cmd := &cobra.Command{
		Use:   "verify FILE...",
		Short: "Read everything, check checksums and list Python globals",
		Long: `Read every tensor, check every checksum, and list the Python classes and
functions that loading the file in Python would import or call.

Nothing is run here. A global marked "unknown" is not one of those that make
tensors and plain containers: read its name before you give the file to Python.`,
		Example: `  tensorio verify downloads/*.pt
  tensorio verify --known-globals-only --json model.bin`,
		Args: arguments(1, -1),
		RunE: a.run(v.verify),
	}
	a.addJSONFlag(cmd)
	cmd.Flags().BoolVar(&v.knownOnly, "known-globals-only", false, "fail a file that names an unknown global")
	return cmd
}

func (v *verifier) verify(paths []string) error {
	if err := v.checkInputs(paths); err != nil {
		return err
	}
	for _, path := range paths {
		found := &verdict{name: shownName(path), globals: map[string]bool{}}
		found.addError(v.examine(path, found))
		v.bar.End()
		if n := found.countUnknown(); v.knownOnly && n > 0 {
			found.addError(fmt.Errorf("%s: it names %s", found.name, display.Count(n, "unknown global")))
		}
		if v.json {
			_ = found.object().Print(v.out) // Flush reports it
		} else {
			fmt.Fprint(v.out, found.text())
		}
		for _, err := range found.errs {
			v.fail(err)
		}
		if err := v.out.Flush(); err != nil {
			return err
		}
	}
	return nil
}

func (v *verifier) examine(path string, found *verdict) error {
	var archives zips
	in, err := v.openWithProgress(path, codec.OnGlobal(found.addGlobal), codec.OnZip(archives.add))
	if err != nil {
		return err
	}
	defer in.close()
	tensors, err := allTensors(in.File, &found.totals)
	if err != nil {
		return in.wrapErr("", err)
	}
	found.more = in.HasMore()
	if found.more {
		if _, err := in.values(); err != nil {
			return err
		}
		tensors, err = allTensors(in.whole, new(totals))
		if err != nil {
			return in.wrapErr("", err)
		}
	}
	v.bar.Begin("reading", found.totals.bytes)
	for _, l := range tensors {
		found.addError(in.wrapErr(l.path, v.read(l.value.(*tensor.Tensor))))
	}
	found.addError(v.checkMetadata(in))
	if found.errs == nil {
		found.checksums, err = v.checkArchives(in, archives.all)
	}
	return in.wrapErr("", err)
}

// read reads all that t consists of. Making a sparse tensor dense checks its indexes.
func (v *verifier) read(t *tensor.Tensor) error {
	if err := t.Err(); err != nil || t.IsMeta() {
		return err
	}
	defer v.bar.Advance(sizeOf(t))
	parts := storedParts(t)
	if q, ok := t.Quantized(); ok {
		parts = append(parts, q.Scales, q.ZeroPoints)
	} else if _, sparse := t.Sparse(); sparse && t.Len() <= maxDenseElements {
		parts = append(parts, t)
	}
	for _, part := range parts {
		if _, err := part.WriteTo(io.Discard); err != nil {
			return err
		}
	}
	return nil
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
	for _, name := range slices.Sorted(maps.Keys(f.globals)) {
		mark := "unknown"
		if f.globals[name] {
			mark = "known"
		}
		fmt.Fprintf(&b, "  %-7s  %s\n", mark, display.Escape(name))
	}
	return b.String()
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
	return o
}
