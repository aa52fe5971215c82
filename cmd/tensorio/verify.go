package main

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/tensorio/tensorio/cmd/tensorio/internal/display"
	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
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
		found := &verdict{name: shownName(path), globals: map[string]bool{}}
		err := v.examine(path, found)
		if errors.As(err, new(usageError)) {
			return err
		}
		found.addError(err)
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
	others := registry.OtherFiles(func(name string, f *codec.File, err error) {
		other := &input{File: f, name: name}
		if r, err := parseURL(path); err == nil && isURL(path) {
			other.name, other.remote = r.shown(name), &r
		}
		v.examineOther(other, err, &archives, found)
	})
	in, err := v.openWithProgress(path, codec.OnGlobal(found.addGlobal), codec.OnZip(archives.add), others)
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
	v.check(in, tensors, &archives, found)
	if len(tensors) == 0 { // as in a folder with no single model
		found.totals = found.otherTotals
	}
	return nil
}

// examineOther checks a file that a folder or an archive has beside its model. err is that of its open.
func (v *verifier) examineOther(in *input, err error, archives *zips, found *verdict) {
	if in.File == nil && err == nil {
		found.unchecked = append(found.unchecked, in.name)
		return
	}
	found.others = append(found.others, in.name)
	var tensors []leaf
	before := found.otherTotals.bytes
	if err == nil {
		tensors, err = allTensors(in.File, &found.otherTotals)
	}
	if err != nil {
		found.addError(in.wrapErr("", err))
		return
	}
	v.bar.Begin("reading", found.otherTotals.bytes-before)
	v.check(in, tensors, archives, found)
}

// check reads the tensors and the metadata of in, and the archives that have not been checked yet.
func (v *verifier) check(in *input, tensors []leaf, archives *zips, found *verdict) {
	before := len(found.errs)
	for _, l := range tensors {
		found.addError(in.wrapErr(l.path, v.read(l.value.(*tensor.Tensor))))
	}
	found.addError(v.checkMetadata(in))
	pending := archives.take()
	if len(found.errs) == before {
		n, err := v.checkArchives(pending, in.Limits())
		found.checksums += n
		found.addError(in.wrapErr("", err))
	}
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
