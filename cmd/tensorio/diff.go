package main

import (
	"fmt"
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
		if err := d.report(p); err != nil {
			return err
		}
		d.bar.Advance(p.size())
	}
	if !d.json {
		_, err = fmt.Fprintln(d.out, d.summary())
	}
	return err
}

func (d *differ) report(p pair) error {
	f, err := d.compare(p)
	if err != nil {
		f.status = statusError
		d.fail(fmt.Errorf("comparing %s: %w", display.Path(p.path), err))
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
	if err == nil {
		_, err = fmt.Fprintln(d.out, f.text(d.a.name, d.b.name))
		return err
	}
	return nil
}

func (d *differ) compare(p pair) (f finding, err error) {
	f = finding{pair: p, status: statusDifferent}
	a, b, ignoreDType := asTensors(p.a, p.b)
	switch {
	case p.b == absent{}:
		f.status = statusOnlyA
	case p.a == absent{}:
		f.status = statusOnlyB
	case a == nil:
		if same, err := newExactComparer(d.limits).equal(p.a, p.b, 0); err != nil || !same {
			return f, err
		}
		f.status = statusEqual
	default:
		f.comparison, err = tensortest.Compare(a, b, d.compareOptions(p, a, b, ignoreDType)...)
		if err != nil || !f.comparison.OK() {
			return f, err
		}
		f.status = statusClose
		if f.comparison.Worst == nil {
			f.status = statusEqual
		}
	}
	return f, nil
}

func (d *differ) compareOptions(p pair, a, b *tensor.Tensor, ignoreDType bool) []tensortest.Option {
	rtolA, atolA := tensortest.DefaultTolerance(a.DType())
	rtolB, atolB := tensortest.DefaultTolerance(b.DType())
	rtol, atol := max(rtolA, rtolB), max(atolA, atolB)
	if !p.hasTensor() {
		rtol, atol = 0, 0 // settings must be equal: eps=1e-8 is not eps=1e-9
	}
	if d.flagChanged("rtol") {
		rtol = d.rtol
	}
	if d.flagChanged("atol") {
		atol = d.atol
	}
	opts := []tensortest.Option{tensortest.Tolerance(rtol, atol)}
	if d.equalNaN {
		opts = append(opts, tensortest.EqualNaN())
	}
	if d.ignoreDType || ignoreDType {
		opts = append(opts, tensortest.IgnoreDType())
	}
	return opts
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
		text += fmt.Sprintf("; the largest error is %.3g, in %s at %s", f.absolute(), display.Path(f.path), display.Shape(f.comparison.Worst.Index))
	}
	return text
}
