package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/core/lazy"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/registry"
	"github.com/spf13/cobra"
	"golang.org/x/term"
)

// standardStream is the file name for standard input and output.
const standardStream = "-"

func (a *app) addInputFlags(root *cobra.Command) {
	flags := root.PersistentFlags()
	flags.Var(parsedFlag("NAME", &a.format, parseFormat), "format", "read as the format or extension `NAME`, whatever the file looks like")
	flags.Var(funcFlag{"NAME=VALUE", a.setLimit}, "limit", "change a safety limit, as in ExpandedBytes=64GiB or Depth=none; repeatable")
	flags.BoolVar(&a.allValues, "all-values", false, "read a file of several pickles or arrays as a list of them all")
	flags.StringVar(&a.member, "member", "", "read the file or subfolder `NAME` of a folder or an archive")
	flags.StringVar(&a.variant, "variant", "", "read a folder's weights of the variant `NAME`, such as fp16")
	flags.BoolVar(&a.stored, "stored", false, "read what is stored, such as a quantized model's codes or NetCDF's packed integers, and decode nothing")
	flags.StringArrayVar(&a.adapters, "lora", nil, "merge the PEFT adapter at `PATH`, which may be a URL; repeatable")
	// --header is checked later, since cobra's error for a bad flag would print the secret.
	flags.StringArrayVar(&a.headers, "header", nil, "send `'NAME: VALUE'` to a URL's server, and to no other; repeatable")
	complete(root, "format", formatNames()...)
	complete(root, "limit", limitCompletions()...)
}

func formatNames() (names []string) {
	for _, format := range registry.Formats() {
		names = append(names, format.Name())
	}
	slices.Sort(names)
	return names
}

// completeKey offers the shell a file's name, and then the paths in that file.
func (a *app) completeKey(_ *cobra.Command, args []string, start string) ([]string, cobra.ShellCompDirective) {
	if len(args) == 0 {
		return nil, cobra.ShellCompDirectiveDefault
	}
	var paths []string
	if len(args) == 1 && args[0] != standardStream && !isURL(args[0]) {
		if in, err := a.open(args[0]); err == nil {
			defer in.close()
			_ = in.WalkAll(func(path string, _ any, _ bool) error { // a bad file has nothing to offer
				if strings.HasPrefix(path, start) && plainPath().MatchString(path) {
					paths = append(paths, path)
				}
				return nil
			})
		}
	}
	return paths, cobra.ShellCompDirectiveNoFileComp
}

// plainPath matches the paths that are safe to complete: a shell expands nothing in them.
var plainPath = lazy.Regexp(`^[\pL\pN_./-]+$`)

// input is an open file, folder or URL, or standard input.
type input struct {
	*codec.File
	name   string  // as it is printed
	path   string  // as package registry knows it
	remote *remote // nil unless it is a URL
	opts   []codec.Option
	whole  *codec.File       // the file opened again for all its values
	piped  *io.SectionReader // the bytes of standard input
	spool  *os.File          // a temporary copy of standard input, if that is large
}

// checkInputs notes whether one of several paths is standard input, and refuses a second.
// It also refuses headers for several servers.
func (a *app) checkInputs(paths []string) error {
	at := slices.Index(paths, standardStream)
	a.piped = at >= 0
	a.inputs = len(paths)
	if a.piped && slices.Contains(paths[at+1:], standardStream) {
		return usagef("standard input can be read only once")
	}
	return a.checkServers(paths)
}

// open reads the index of a file, and none of its tensors.
func (a *app) open(path string, opts ...codec.Option) (*input, error) {
	in, err := a.locate(path, opts...)
	if err == nil {
		in.File, err = in.openWith()
	}
	if err == nil {
		err = a.checkIgnored(in, in.Ignored())
	}
	if err != nil {
		in.close()
		return nil, in.remote.namingToken(in.wrapErr("", err))
	}
	return in, nil
}

// locate returns an input that is ready to be opened. The caller closes it, also after an error.
func (a *app) locate(path string, opts ...codec.Option) (in *input, err error) {
	flags := []codec.Option{codec.Member(a.member), codec.Variant(a.variant)}
	if a.format != "" && (path == standardStream || !a.piped) {
		flags = append(flags, codec.Format(a.format))
	}
	if a.allValues {
		flags = append(flags, codec.AllValues())
	}
	if a.stored {
		flags = append(flags, codec.Stored())
	}
	opts = append(opts, codec.WithLimits(a.limits), registry.AllShards(), codec.Optional(flags...))
	in = &input{name: shownName(path), path: path, opts: opts}
	adapters, err := a.adapterOptions(path)
	in.opts = append(in.opts, adapters...)
	switch {
	case err != nil:
	case isURL(a.member):
		err = usagef("--member cannot be a URL")
	case path == standardStream:
		in.name = "standard input"
		in.piped, err = in.seekable(os.Stdin)
	case isURL(path):
		err = a.locateURL(in)
	}
	return in, err
}

func (in *input) openWith(opts ...codec.Option) (*codec.File, error) {
	opts = slices.Concat(in.opts, opts)
	if in.piped != nil {
		return registry.OpenReaderAt(in.piped, in.piped.Size(), opts...)
	}
	return registry.Open(in.path, opts...)
}

// values returns the file's root, and any values that follow it.
func (in *input) values() (_ []any, err error) {
	if !in.HasMore() {
		return []any{in.Root()}, nil
	}
	in.whole, err = in.openWith(codec.AllValues())
	if err != nil {
		return nil, in.wrapErr("", fmt.Errorf("after the first value: %w", err))
	}
	values, _ := nested.Items(in.whole.Root())
	return values, nil
}

// noteMore says so if only the first of a file's values was looked at.
func (a *app) noteMore(in *input) {
	if in.HasMore() {
		a.note(in.name, "more values follow the first; --all-values reads them all")
	}
}

// flagUses says what the flag for each of the library's options applies to.
var flagUses = map[string]string{
	"codec.Member":    "--member is for a folder, or an archive that is no format of its own",
	"codec.Variant":   "--variant is for a model's folder or archive",
	"codec.Format":    "--format is for a file; name one in the folder with --member",
	"codec.AllValues": "--all-values is for a format in which values can follow each other",
}

// checkIgnored refuses a flag once every input has ignored it.
func (a *app) checkIgnored(in *input, ignored []string) error {
	for _, option := range ignored {
		a.ignored[option]++
		if a.ignored[option] >= a.inputs {
			return usagef("%s: %s", in.name, flagUses[option])
		}
	}
	return nil
}

// openWithProgress is open for a file whose reads move the progress bar.
func (a *app) openWithProgress(path string, opts ...codec.Option) (*input, error) {
	return a.open(path, append(opts, codec.Progress(a.bar.Report))...)
}

func (a *app) locateURL(in *input) error {
	r, err := parseURL(in.path)
	if err != nil {
		return err
	}
	folder, err := a.connect(r)
	if err != nil {
		return err
	}
	in.remote = &r
	in.path = r.name
	in.opts = append(in.opts, codec.FS(folder), codec.Context(interrupted))
	return nil
}

// seekable gives random access to the rest of f, without holding a large input in memory.
func (in *input) seekable(f *os.File) (*io.SectionReader, error) {
	if term.IsTerminal(int(f.Fd())) {
		return nil, errors.New("it is a terminal; pipe or redirect a file into it")
	}
	if info, err := f.Stat(); err == nil && info.Mode().IsRegular() {
		at, err := f.Seek(0, io.SeekCurrent)
		return io.NewSectionReader(f, at, max(info.Size()-at, 0)), err
	}
	const maxInMemory = 32 << 20
	head, err := io.ReadAll(io.LimitReader(f, maxInMemory))
	if err != nil || len(head) < maxInMemory {
		return io.NewSectionReader(bytes.NewReader(head), 0, int64(len(head))), err
	}
	in.spool, err = os.CreateTemp("", "tensorio-")
	if err != nil {
		return nil, err
	}
	_ = os.Remove(in.spool.Name()) // so that a kill leaves nothing; Windows refuses until close
	size, err := io.Copy(in.spool, io.MultiReader(bytes.NewReader(head), f))
	return io.NewSectionReader(in.spool, 0, size), err
}

// close returns no error, since the input was only read.
func (in *input) close() {
	_ = in.Close()
	_ = in.whole.Close()
	if in.spool != nil {
		_ = in.spool.Close()
		_ = os.Remove(in.spool.Name())
	}
}

// shown returns what is printed for the library's name of one of in's files.
func (in *input) shown(name string) string {
	if in.remote == nil || isURL(name) {
		return name
	}
	return in.remote.shown(name)
}

// wrapErr adds the file's name and the value's path to err, unless it has them.
func (in *input) wrapErr(path string, err error) error {
	if err == nil || errors.As(err, new(usageError)) {
		return err
	}
	if in.piped != nil && errors.Is(err, codec.ErrUnknownFormat) {
		err = flagError{err, "--format"}
	}
	located, _ := errors.AsType[*codec.Error](codec.AtKey(err, path)) // a copy
	if located.File != "" {
		located.File = in.shown(located.File)
	} else if inner, ok := errors.AsType[*codec.Error](located.Err); !ok || inner.File == "" {
		located.File = in.name
	}
	return located
}
