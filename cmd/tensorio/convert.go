package main

import (
	"cmp"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
	"github.com/tensorio/tensorio/textfile"
)

// converter is the command convert.
type converter struct {
	*app
	selection
	to, under                              string
	cast                                   dtypeFlag
	shardSize                              sizeFlag
	indent                                 uint8
	metadata                               map[string]string
	compress, tensorsOnly, densify, noSync bool
}

func (a *app) convertCommand() *cobra.Command {
	c := &converter{app: a}
	cmd := &cobra.Command{
		Use:   "convert IN OUT",
		Short: "Convert a file to another format",
		Long: `Convert a file to the format that OUT's name says, in bounded memory.

OUT appears only when it is complete. It may be IN itself, unless part of IN
would be lost that no flag leaves out. A value that the format cannot hold is
an error, never a silent drop or cast. What is left out is counted on standard
error. An OUT of "-" is standard output, and needs --to.`,
		Example: `  tensorio convert model.pt model.safetensors --metadata format=pt
  tensorio convert last.ckpt out/model.safetensors --top-level-key state_dict \
      --remap '^module\.=' --cast bfloat16 --shard-size 5GB
  tensorio convert data.mat data.npz --tensors-only --compress
  tensorio convert data.npz x.npy --top-level-key x
  tensorio convert last.ckpt - --top-level-key hyper_parameters --to yaml`,
		Args: arguments(2, 2),
		RunE: a.run(c.convert),
	}
	c.addFlags(cmd)
	flags := cmd.Flags()
	flags.StringVar(&c.under, "under", "", "put the result under `KEY`, as when an .npy's array needs a name")
	flags.BoolVar(&c.tensorsOnly, "tensors-only", false, "leave out every value that is not a tensor")
	flags.Var(&c.cast, "cast", "convert the floating tensors to this dtype; in GGUF also q4_0, q4_1, q5_0, q5_1 or q8_0")
	flags.BoolVar(&c.densify, "densify", false, "write sparse tensors dense, and quantized ones as float32")
	flags.Var((*formatFlag)(&c.to), "to", "write the format or extension `NAME`, whatever OUT is called")
	flags.BoolVar(&c.compress, "compress", false, "deflate an .npz or a .mat; for other formats, end OUT in .gz, .zst, .xz, .lz4, .lzma or .z")
	flags.Var(&c.shardSize, "shard-size", "split into files of at most this size, and write OUT.index.json unless they are GGUF")
	flags.StringToStringVar(&c.metadata, "metadata", nil, "add `KEY=VALUE` to the metadata of safetensors or GGUF; repeatable")
	flags.Uint8Var(&c.indent, "indent", 0, "indent JSON or YAML by `N` spaces")
	flags.BoolVar(&c.noSync, "no-sync", false, "do not wait for the disk")
	flags.Lookup("metadata").DefValue = "" // not "[]"
	complete(cmd, "to", strings.Split(formatNames(), ", ")...)
	complete(cmd, "cast", "float16", "bfloat16", "float32", "float64", "float8_e4m3fn", "float8_e5m2", "q4_0", "q4_1", "q5_0", "q5_1", "q8_0")
	return cmd
}

func (c *converter) convert(args []string) error {
	out := targetOf(args[1], c.to)
	if err := c.checkUsage(out); err != nil {
		return err
	}
	in, err := c.open(args[0])
	if err != nil {
		return err
	}
	defer in.close()
	several := out.SeveralValues && c.shardSize == 0
	if in.HasMore() && !several {
		return in.wrapErr("", errors.New("it holds several values, and only a pickle or an .npy can; "+
			"give --all-values to write them as one list, and --top-level-key 0 with it for the first alone"))
	}
	trees, err := c.trees(in)
	if err != nil {
		return err
	}
	omitted, err := c.omissionsOf(in, trees, out)
	if err != nil {
		return err
	}
	if omitted.metadata && out.is(in.path) {
		return in.wrapErr("", errors.New("the save would replace its own source and lose its metadata; save under another name"))
	}
	tree := trees[0]
	opts, err := c.saveOptions(tree, out)
	if err != nil {
		return err
	}
	opts = append(opts, codec.MadeFrom(cmp.Or(in.whole, in.File)))
	if in.HasMore() {
		tree = nested.NewList(trees...)
	}
	if _, isList := tree.(*nested.List); isList && several && (in.HasMore() || c.allValues && c.topLevelKey == "" && codec.TraitsOf(formatOf(in.Format())).SeveralValues) {
		opts = append(opts, codec.AllValues())
	}
	if err := in.VerifyChecksums(); err != nil { // the save verifies only the members of tensors
		return err
	}
	switch err := c.save(out.path, tree, opts); {
	case refusesFlag(err):
		return usageError{err}
	case errors.Is(err, codec.ErrUnknownFormat) && out.format == "":
		return flagError{err, "--to"}
	case err != nil:
		return err
	}
	c.bar.End()
	c.noteOmissions(in, omitted)
	return nil
}

// trees returns what is to be written of each of in's values.
func (c *converter) trees(in *input) ([]any, error) {
	trees, err := c.applyToAll(in)
	if err != nil {
		return nil, err
	}
	hasValues := slices.ContainsFunc(trees, func(tree any) bool { return !isEmpty(tree) })
	if opts, _ := c.options(); opts != nil && !hasValues && !isEmpty(in.Root()) {
		return nil, in.wrapErr("", errors.New("nothing is left to write; see \"tensorio ls\" for the paths"))
	}
	if len(trees) == 1 { // of several values, a rule may be meant for only some
		for _, idle := range c.report.Notes {
			c.note(in.name, "%v", idle.Err)
		}
	}
	if c.under != "" {
		for i, tree := range trees {
			trees[i] = nested.NewDict(nested.Entry{Key: c.under, Value: tree})
		}
	}
	return trees, nil
}

func (c *converter) save(out string, tree any, opts []codec.Option) error {
	c.bar.Begin("converting", 0)
	if out == standardStream {
		return registry.Write(c.out, tree, opts...)
	}
	return interruptible(out, func(ctx codec.Option) error { return registry.Save(out, tree, append(opts, ctx)...) })
}

// refusesFlag reports whether a save failed because its format has no use for a flag.
func refusesFlag(err error) bool {
	cure, _ := errors.AsType[codec.Cure](err)
	return errors.Is(err, errors.ErrUnsupported) && slices.Contains([]string{"--compress", "--indent", "--metadata"}, cureFlags[cure])
}

func (c *converter) checkUsage(out target) error {
	cast := tensor.DType(c.cast).Kind()
	switch {
	case isURL(out.path):
		return usagef("OUT cannot be a URL")
	case cast == tensor.KindBlock && !out.ChoosesCasts:
		return usagef("--cast %s makes blocks, which are only in .gguf", c.cast)
	case c.cast != "" && cast != tensor.KindFloat && cast != tensor.KindBlock:
		return usagef("--cast takes a floating dtype, not %s", c.cast)
	case out.path == standardStream && c.to == "":
		return usagef("standard output has no name to tell the format; give --to")
	case out.path == standardStream && term.IsTerminal(int(os.Stdout.Fd())) && (!out.Text || out.compressed):
		return usagef("%s is binary, and standard output is a terminal", c.to)
	}
	return nil
}

func (c *converter) saveOptions(tree any, out target) ([]codec.Option, error) {
	opts := []codec.Option{codec.WithLimits(c.limits), codec.Progress(c.bar.Report)}
	add := func(when bool, opt codec.Option) {
		if when {
			opts = append(opts, opt)
		}
	}
	add(c.to != "", codec.Format(c.to))
	add(c.cast != "", codec.CastFloats(tensor.DType(c.cast)))
	add(c.compress, codec.Compress())
	add(c.tensorsOnly, codec.TensorsOnly())
	add(c.densify, codec.Densify())
	add(c.noSync, codec.NoSync())
	add(c.shardSize > 0, registry.ShardSize(int64(c.shardSize)))
	add(c.indent > 0, textfile.Indent(int(c.indent)))
	if !out.TypedMetadata {
		return append(opts, codec.WithMetadata(c.metadata)), nil
	}
	entries, err := typedEntries(c.metadata, codec.FormatMetadata(tree, out.format))
	return append(opts, codec.WithMetadata(entries)), err
}

// isEmpty reports whether v is a dict with nothing in it.
func isEmpty(v any) bool {
	d, ok := v.(*nested.Dict)
	return ok && d.Len() == 0
}
