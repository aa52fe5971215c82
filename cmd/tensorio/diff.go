package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tensorio/tensorio/cmd/tensorio/internal/display"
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
	counts  map[status]int64
	largest finding // has the largest error of all
}

func (a *app) diffCommand() *cobra.Command {
	d := &differ{app: a, counts: map[status]int64{}}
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

--top-level-key and --remap apply to A, so that it takes the names of B.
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
		total = saturatingAdd(total, p.size())
	}
	d.bar.Begin("comparing", total)
	for _, p := range pairs {
		for _, f := range d.findings(p) {
			if err := d.report(f); err != nil {
				return err
			}
		}
		d.bar.Advance(p.size())
	}
	if !d.json {
		_, err = fmt.Fprintln(d.out, d.summary())
	}
	return err
}

func (d *differ) report(f finding) error {
	if f.status == statusEqual && (f.unlisted || f.section == metadataSection) && len(d.keep) == 0 {
		return nil
	}
	if f.err != nil {
		d.fail(fmt.Errorf("comparing %s: %w", f.place(), f.err))
	}
	d.counts[f.status]++
	if f.absolute() > d.largest.absolute() {
		d.largest = f
	}
	if f.status != statusEqual && f.status != statusClose {
		d.status = exitFailure
	} else if !d.all {
		return nil
	}
	if d.json {
		return f.object().Print(d.out)
	}
	if f.err == nil {
		_, err := fmt.Fprintln(d.out, f.text(d.a.name, d.b.name))
		return err
	}
	return nil
}

func (d *differ) summary() string {
	var parts []string
	for _, s := range []status{statusEqual, statusClose, statusDifferent, statusOnlyA, statusOnlyB, statusError} {
		if n := d.counts[s]; n > 0 {
			parts = append(parts, display.Number(n)+" "+s.text(d.a.name, d.b.name))
		}
	}
	if parts == nil {
		return "nothing to compare"
	}
	text := strings.Join(parts, ", ")
	if f := d.largest; f.comparison != nil {
		text += fmt.Sprintf("; the largest error is %.3g, in %s at %s", f.absolute(), f.place(), display.Shape(f.comparison.Worst.Index))
	}
	return text
}
