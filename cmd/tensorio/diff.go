package main

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tensorio/tensorio/cmd/tensorio/internal/display"
	"github.com/tensorio/tensorio/tensor"
	"github.com/tensorio/tensorio/tensortest"
)

// differ is the command diff.
type differ struct {
	*app
	selection
	rtol, atol                 float64
	equalNaN, ignoreDType, all bool
	ignoreMetadata             bool
	flagChanged                func(flag string) bool

	a, b    *input
	counts  map[tensortest.Status]int64
	largest finding // the finding with the largest absolute error
}

func (a *app) diffCommand() *cobra.Command {
	d := &differ{app: a, counts: map[tensortest.Status]int64{}}
	cmd := &cobra.Command{
		Use:   "diff A B",
		Short: "Compare two files, of any formats",
		Long: `Compare two files path by path. The exit status is 1 if they differ.

Tensors are close if their shapes and dtypes are equal and for each element
|a - b| <= atol + rtol*|b|, as in torch.testing.assert_close. A tolerance that is
not given is PyTorch's for the dtype, which is 0 for integers and for values that
are not tensors.

Objects are compared whole: classes, arguments and states. So are all the values
of a file that has several. Between files of one format, the metadata and the
kinds of containers count too. A value that cannot be read or decoded is never
equal.

--lora, --top-level-key and --remap apply to A, so that it becomes like B.
--keep and --drop apply to both.`,
		Example: `  tensorio diff mine.npz reference.pt --rtol 1e-4 --atol 1e-6
  tensorio diff last.ckpt model.safetensors --top-level-key state_dict --ignore-dtype
  tensorio diff --rtol 0 --atol 0 --equal-nan a.pt b.pt`,
		Args: arguments(2, 2),
		RunE: a.run(d.diff),
	}
	a.addJSONFlag(cmd)
	flags := cmd.Flags()
	flags.Float64Var(&d.rtol, "rtol", 0, "the relative tolerance (default: by dtype)")
	flags.Float64Var(&d.atol, "atol", 0, "the absolute tolerance (default: by dtype)")
	flags.BoolVar(&d.equalNaN, "equal-nan", false, "let NaN match NaN")
	flags.BoolVar(&d.ignoreDType, "ignore-dtype", false, "let dtypes differ; the looser tolerance holds")
	flags.BoolVar(&d.ignoreMetadata, "ignore-metadata", false, "do not compare the metadata")
	flags.BoolVar(&d.all, "all", false, "also report the paths that are equal or close")
	d.addFlags(cmd)
	d.flagChanged = flags.Changed
	return cmd
}

func (d *differ) diff(args []string) (err error) {
	if !(d.rtol >= 0 && d.atol >= 0) {
		return usagef("--rtol and --atol must be 0 or more")
	}
	if err := d.checkInputs(args); err != nil {
		return err
	}
	d.a, err = d.openWithProgress(args[0])
	if err != nil {
		return err
	}
	defer d.a.close()
	d.adapters = nil // they are for A alone
	d.b, err = d.open(args[1])
	if err != nil {
		return err
	}
	defer d.b.close()
	pairs, err := d.pairs()
	if err != nil {
		return err
	}
	total := int64(0)
	for _, p := range pairs {
		total = saturatingAdd(total, bytesToCompare(p))
	}
	d.bar.Begin("comparing", total)
	for _, p := range pairs {
		for _, f := range p.Compare() {
			if err := d.report(finding(f)); err != nil {
				return err
			}
		}
		d.bar.Advance(bytesToCompare(p))
	}
	if !d.json {
		_, err = fmt.Fprintln(d.out, d.summary())
	}
	return err
}

// pairs matches all that the two files hold, and applies the filters.
func (d *differ) pairs() ([]tensortest.Pair, error) {
	as, err := (&selection{topLevelKey: d.topLevelKey, remaps: d.remaps}).applyToAll(d.a)
	if err != nil {
		return nil, err
	}
	bs, err := d.b.values()
	if err != nil {
		return nil, err
	}
	got := tensortest.Side{Values: as, File: d.a.File, Renamed: d.remaps != nil}
	pairs, err := tensortest.Match(got, tensortest.Side{Values: bs, File: d.b.File}, d.matchOptions()...)
	if err != nil {
		return nil, err
	}
	d.noteUnreadMetadata(d.a)
	d.noteUnreadMetadata(d.b)
	all := len(pairs)
	pairs = slices.DeleteFunc(pairs, func(p tensortest.Pair) bool { return !d.takes(p.Path) })
	if len(pairs) == 0 && all > 0 { // a mistyped pattern must not look like equal files
		return nil, errors.New("the filters leave nothing to compare")
	}
	return pairs, d.checkKeeps()
}

func (d *differ) matchOptions() (opts []tensortest.Option) {
	add := func(when bool, opt tensortest.Option) {
		if when {
			opts = append(opts, opt)
		}
	}
	add(d.flagChanged("rtol"), tensortest.RTol(d.rtol))
	add(d.flagChanged("atol"), tensortest.ATol(d.atol))
	add(d.equalNaN, tensortest.EqualNaN())
	add(d.ignoreDType, tensortest.IgnoreDType())
	add(d.ignoreMetadata || d.topLevelKey != "", tensortest.IgnoreMetadata())
	return opts
}

// bytesToCompare returns what the progress bar counts, which is the reads of A.
func bytesToCompare(p tensortest.Pair) int64 {
	if t, ok := p.Got.(*tensor.Tensor); ok && p.Want != nil {
		return sizeOf(t)
	}
	return 0
}

func (d *differ) report(f finding) error {
	if f.Status == tensortest.Equal && !f.Listed && len(d.keep) == 0 {
		return nil
	}
	if f.Err != nil {
		d.fail(fmt.Errorf("comparing %s: %w", f.place(), f.Err))
	}
	d.counts[f.Status]++
	if f.absolute() > d.largest.absolute() {
		d.largest = f
	}
	if !tensortest.Finding(f).OK() {
		d.status = exitFailure
	} else if !d.all {
		return nil
	}
	if d.json {
		return f.object().Print(d.out)
	}
	if f.Err == nil {
		_, err := fmt.Fprintln(d.out, f.text(d.statusText(f.Status)))
		return err
	}
	return nil
}

func (d *differ) statusText(s tensortest.Status) string {
	switch s {
	case tensortest.OnlyGot:
		return "only in " + display.Escape(d.a.name)
	case tensortest.OnlyWant:
		return "only in " + display.Escape(d.b.name)
	case tensortest.Unreadable:
		return "unreadable"
	}
	return statusNames[s]
}

func (d *differ) summary() string {
	var parts []string
	for _, s := range slices.Sorted(maps.Keys(d.counts)) {
		parts = append(parts, display.Number(d.counts[s])+" "+d.statusText(s))
	}
	if parts == nil {
		return "nothing to compare"
	}
	text := strings.Join(parts, ", ")
	if f := d.largest; f.Comparison != nil {
		text += fmt.Sprintf("; the largest error is %.3g, in %s at %s", f.absolute(), f.place(), display.Shape(f.Comparison.Worst.Index))
	}
	return text
}
