package main

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tensorio/tensorio/cmd/tensorio/internal/display"
	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/registry"
)

// verifier is the command verify.
type verifier struct {
	*app
	knownOnly bool
}

func (a *app) verifyCommand() *cobra.Command {
	v := &verifier{app: a}
	cmd := &cobra.Command{
		Use:   "verify FILE...",
		Short: "Read everything, check checksums and list Python globals",
		Long: `Read every tensor, check every checksum, and list the Python classes and
functions that loading the file in Python would import or call.

In a folder or an archive, every file that Python might load is checked,
subfolders too. The rest, such as Python source, are listed as not checked.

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
		found, err := v.examine(path)
		v.bar.End()
		if errors.As(err, new(usageError)) {
			return err
		} else if err != nil {
			found.Errors = append(found.Errors, err)
		}
		if v.json {
			_ = found.object().Print(v.out) // Flush reports it
		} else {
			fmt.Fprint(v.out, found.text())
		}
		for _, err := range found.Errors {
			v.fail(err)
		}
		if err := v.out.Flush(); err != nil {
			return err
		}
	}
	return nil
}

// examine verifies one file. The error is one that the command adds to the library's.
func (v *verifier) examine(path string) (verdict, error) {
	in, err := v.locate(path, codec.Progress(v.bar.Report))
	defer in.close()
	found := verdict{name: shownName(path), Verification: new(registry.Verification)}
	if err != nil {
		return found, in.wrapErr("", err)
	}
	v.bar.Begin("reading", 0)
	if in.piped != nil {
		found.Verification, _ = registry.VerifyReaderAt(in.piped, in.piped.Size(), in.opts...) // Errors has the error's parts
	} else {
		found.Verification, _ = registry.Verify(in.path, in.opts...)
	}
	for i, err := range found.Errors {
		found.Errors[i] = in.wrapErr("", err)
	}
	found.Undecoded = in.wrapErr("", found.Undecoded)
	for _, err := range found.Notes {
		v.note(in.name, "its metadata was not read: %v", in.wrapErr("", err))
	}
	for _, names := range [][]string{found.OtherFiles, found.Unchecked} {
		for i, name := range names {
			names[i] = in.shown(name)
		}
	}
	err = v.checkIgnored(in, found.Ignored)
	if n := found.countUnknown(); err == nil && v.knownOnly && n > 0 {
		err = fmt.Errorf("%s: it names %s", found.name, display.Count(n, "unknown global"))
	}
	return found, err
}

// verdict is what verify prints for one file.
type verdict struct {
	name string
	*registry.Verification
}

func (f verdict) countUnknown() (n int64) {
	for _, known := range f.Globals {
		if !known {
			n++
		}
	}
	return n
}

func (f verdict) sortedGlobals() []nested.Global {
	return slices.SortedFunc(maps.Keys(f.Globals), func(a, b nested.Global) int { return strings.Compare(a.String(), b.String()) })
}

func (f verdict) text() string {
	var b strings.Builder
	b.WriteString(display.Escape(f.name))
	if f.Errors != nil {
		b.WriteString(": FAILED\n")
	} else {
		fmt.Fprintf(&b, ": ok, %s, %s, %s\n", tensorCount(f.Tensors, f.Tied), display.Bytes(f.Bytes), display.Count(f.Checksums, "zip checksum"))
	}
	if f.Undecoded != nil {
		fmt.Fprintf(&b, "  checked only as stored, since its weights cannot be decoded: %s\n", hideURLs(f.Undecoded.Error()))
	}
	if f.HasMore {
		b.WriteString("  more values follow the first; --all-values counts them too\n")
	}
	b.WriteString(f.fileList("also checked", f.OtherFiles))
	b.WriteString(f.fileList("not checked", f.Unchecked))
	for _, g := range f.sortedGlobals() {
		mark := "unknown"
		if f.Globals[g] {
			mark = "known"
		}
		fmt.Fprintf(&b, "  %-7s  %s\n", mark, display.Escape(g.String()))
	}
	return b.String()
}

// fileList returns a line that names some of a folder's files, or nothing if there are none.
func (f verdict) fileList(what string, names []string) string {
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

func (f verdict) object() display.Object {
	var globals []display.Object
	for _, g := range f.sortedGlobals() {
		globals = append(globals, display.Object{}.With("name", g.String()).With("known", f.Globals[g]))
	}
	var errs []string
	for _, err := range f.Errors {
		errs = append(errs, message(err))
	}
	o := display.Object{}.With("file", f.name).With("ok", errs == nil).With("tensors", f.Tensors).
		With("bytes", f.Bytes).With("checksums", f.Checksums).With("globals", globals).With("errors", errs)
	if f.Tied > 0 {
		o = o.With("tied", f.Tied)
	}
	if f.Undecoded != nil {
		o = o.With("undecoded", hideURLs(f.Undecoded.Error()))
	}
	if f.HasMore {
		o = o.With("more_values", true)
	}
	if f.OtherFiles != nil || f.Unchecked != nil {
		o = o.With("other_files", f.OtherFiles).With("unchecked", f.Unchecked)
	}
	return o
}
