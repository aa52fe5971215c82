package main

import (
	"cmp"
	"errors"
	"fmt"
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
	cast                                   tensor.DType
	shardSize                              int64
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
error. An OUT of "-" is standard output, and needs --to.

An OUT that ends in "/" is a model folder: the weights, a config that is true of
them, and the other files of the folder IN, such as the tokenizer's.`,
		Example: `  tensorio convert model.pt model.safetensors --metadata format=pt
  tensorio convert last.ckpt out/model.safetensors --top-level-key state_dict \
      --remap '^module\.=' --cast bfloat16 --shard-size 5GB
  tensorio convert Qwen3-0.6B-FP8 plain/ --cast bfloat16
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
	flags.Var(parsedFlag("DTYPE", &c.cast, tensor.ParseDType), "cast", "convert the floating tensors to this dtype; in GGUF also q4_0, q4_1, q5_0, q5_1 or q8_0")
	flags.BoolVar(&c.densify, "densify", false, "write sparse tensors dense, and quantized ones as float32")
	flags.Var(parsedFlag("NAME", &c.to, parseFormat), "to", "write the format or extension `NAME`, whatever OUT is called")
	flags.BoolVar(&c.compress, "compress", false, "compress an .npz, a .mat, HDF5 or Zarr; for other formats, end OUT in .gz, .zst, .xz, .lz4, .lzma or .z")
	flags.Var(parsedFlag("SIZE", &c.shardSize, parseSize), "shard-size", "split into files of at most this size, and write OUT.index.json unless they are GGUF")
	flags.StringToStringVar(&c.metadata, "metadata", nil, "add `KEY=VALUE` to the metadata of safetensors, GGUF, HDF5 or Zarr, or to a folder's config; repeatable")
	flags.Uint8Var(&c.indent, "indent", 0, "indent JSON or YAML by `N` spaces")
	flags.BoolVar(&c.noSync, "no-sync", false, "do not wait for the disk")
	flags.Lookup("metadata").DefValue = "" // not "[]"
	complete(cmd, "to", formatNames()...)
	complete(cmd, "cast", "float16", "bfloat16", "float32", "float64", "float8_e4m3fn", "float8_e5m2", "q4_0", "q4_1", "q5_0", "q5_1", "q8_0")
	return cmd
}

func (c *converter) convert(args []string) error {
	out, err := c.target(args[1])
	if err != nil {
		return err
	}
	in, err := c.open(args[0], codec.Only(c.topLevelKey))
	if err != nil {
		return err
	}
	defer in.close()
	several := out.SeveralValues && c.shardSize == 0
	if in.HasMore() && !several {
		return in.wrapErr("", fmt.Errorf("it holds several values, and only one file of %s can; "+
			"give --all-values to write them as one list, and --top-level-key 0 with it for the first alone",
			formatsWith(func(t codec.Traits) bool { return t.SeveralValues })))
	}
	trees, err := c.trees(in)
	if err != nil {
		return err
	}
	notes, err := c.omissions(in, trees, out)
	if err != nil {
		return in.wrapErr("", err)
	}
	tree := trees[0]
	opts, err := c.saveOptions(tree, out)
	if err != nil {
		return err
	}
	opts = append(opts, codec.MadeFrom(cmp.Or(in.whole, in.File)))
	if _, isDict := in.Root().(*nested.Dict); !isDict && c.under == "" && in.FormatMetadata(out.format) != nil { // only a dict carries its own
		opts = slices.Insert(opts, 0, codec.WithMetadata(in.FormatMetadata(out.format)))
	}
	if out.folder {
		opts = append(opts, registry.CopyFiles(in.File, func(names []string, reason string) { notes = append(notes, leftOutNote(names, reason)) }))
	}
	if in.HasMore() {
		tree = nested.NewList(trees...)
	}
	source, _ := targetOf("", in.Format()) // a format that cannot be written has no traits to keep
	listsValues := in.HasMore() || c.allValues && c.topLevelKey == "" && source.SeveralValues
	if _, isList := tree.(*nested.List); isList && several && listsValues {
		opts = append(opts, codec.AllValues())
	}
	if err := in.VerifyChecksums(); err != nil { // the save verifies only the members of tensors
		return err
	}
	if err := c.save(out.path, tree, opts); refusesFlag(err) {
		return usageError{err}
	} else if err != nil {
		return err
	}
	c.bar.End()
	c.noteUnreadMetadata(in)
	for _, note := range notes {
		c.note(in.name, "%s", note)
	}
	return nil
}

// trees returns the tree to write for each of in's values.
func (c *converter) trees(in *input) ([]any, error) {
	trees, err := c.applyToAll(in)
	if err != nil {
		return nil, err
	}
	hasValues := slices.ContainsFunc(trees, func(tree any) bool { return !isEmpty(tree) })
	if opts, _ := c.options(); opts != nil && !hasValues && !isEmpty(in.Root()) {
		return nil, in.wrapErr("", errors.New("nothing is left to write; see \"tensorio ls\" for the paths"))
	}
	if len(trees) == 1 { // with several values, a rule need not match in each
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
	return errors.Is(err, errors.ErrUnsupported) && slices.Contains([]string{"--compress", "--indent", "--metadata"}, flagFor(err))
}

// target returns what OUT names, and checks that the flags suit it.
func (c *converter) target(path string) (target, error) {
	out, err := targetOf(path, c.to)
	cast := c.cast.Kind()
	compressed := strings.LastIndexByte(c.to, '.') > 0 // as in "yaml.gz"
	switch {
	case isURL(path):
		err = usagef("OUT cannot be a URL")
	case path == standardStream && c.to == "":
		err = usagef("standard output has no name to tell the format; give --to")
	case err != nil:
	case cast == tensor.KindBlock && !out.ChoosesCasts:
		err = usagef("--cast %s makes blocks, which are only in %s", c.cast, formatsWith(func(t codec.Traits) bool { return t.ChoosesCasts }))
	case c.cast != "" && cast != tensor.KindFloat && cast != tensor.KindBlock:
		err = usagef("--cast takes a floating dtype, not %s", c.cast)
	case path == standardStream && term.IsTerminal(int(os.Stdout.Fd())) && (!out.Text || compressed):
		err = usagef("%s is binary, and standard output is a terminal", c.to)
	}
	return out, err
}

func (c *converter) saveOptions(tree any, out target) ([]codec.Option, error) {
	opts := []codec.Option{codec.WithLimits(c.limits), codec.Progress(c.bar.Report)}
	add := func(when bool, opt codec.Option) {
		if when {
			opts = append(opts, opt)
		}
	}
	add(c.to != "", codec.Format(c.to))
	add(c.cast != "", codec.CastFloats(c.cast))
	add(c.compress, codec.Compress())
	add(c.tensorsOnly, codec.TensorsOnly())
	add(c.densify, codec.Densify())
	add(c.noSync, codec.NoSync())
	add(c.shardSize > 0, registry.ShardSize(c.shardSize))
	add(c.indent > 0, textfile.Indent(int(c.indent)))
	if out.folder {
		entries, err := typedEntries(c.metadata, codec.FormatMetadata(tree, "config"))
		return append(opts, codec.WithMetadata(entries)), err
	}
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
