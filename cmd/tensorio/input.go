package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/registry"
)

// standardStream is the file name for standard input and output.
const standardStream = "-"

func (a *app) addInputFlags(root *cobra.Command) {
	flags := root.PersistentFlags()
	flags.Var((*formatFlag)(&a.format), "format", "read as the format or extension `NAME`, whatever the file looks like")
	flags.Var(limitsFlag{&a.limits}, "limit", "change a safety limit, as in ExpandedBytes=64GiB or Depth=none; repeatable")
	flags.BoolVar(&a.allValues, "all-values", false, "read a file of several pickles or arrays as a list of them all")
	flags.StringVar(&a.member, "member", "", "read the file or subfolder `NAME` of a folder or an archive")
	flags.StringVar(&a.variant, "variant", "", "read a folder's weights of the variant `NAME`, such as fp16")
	// It is checked later, since the error for a bad flag would print its value.
	flags.StringArrayVar(&a.headers, "header", nil, "send `'NAME: VALUE'` to a URL's server, and to no other; repeatable")
	complete(root, "format", strings.Split(formatNames(), ", ")...)
	complete(root, "limit", limitCompletions()...)
}

func formatNames() string {
	var names []string
	for _, format := range registry.Formats() {
		names = append(names, format.Name())
	}
	slices.Sort(names)
	return strings.Join(names, ", ")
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
				if strings.HasPrefix(path, start) && plainPath.MatchString(path) {
					paths = append(paths, path)
				}
				return nil
			})
		}
	}
	return paths, cobra.ShellCompDirectiveNoFileComp
}

// plainPath has nothing that a shell's completion script might expand.
var plainPath = regexp.MustCompile(`^[\pL\pN_./-]+$`)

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
func (a *app) open(path string, opts ...codec.Option) (in *input, err error) {
	if isURL(a.member) {
		return nil, usagef("--member cannot be a URL")
	}
	flags := []codec.Option{codec.Member(a.member), codec.Variant(a.variant)}
	if a.format != "" && (path == standardStream || !a.piped) {
		flags = append(flags, codec.Format(a.format))
	}
	if a.allValues {
		flags = append(flags, codec.AllValues())
	}
	opts = append(opts, codec.WithLimits(a.limits), registry.AllShards(), codec.Optional(flags...))
	in = &input{name: shownName(path), path: path, opts: opts}
	switch {
	case path == standardStream:
		in.name = "standard input"
		err = in.openStdin(opts)
	case isURL(path):
		err = a.openURL(in)
	default:
		in.File, err = registry.Open(path, opts...)
	}
	if err == nil {
		err = a.checkIgnored(in)
	}
	if err != nil {
		in.close()
		return nil, in.wrapErr("", err)
	}
	return in, nil
}

// flagUses says what the flag for each of the library's options applies to.
var flagUses = map[string]string{
	"codec.Member":    "--member is for a folder, or an archive that is no format of its own",
	"codec.Variant":   "--variant is for a model's folder or archive",
	"codec.Format":    "--format is for a file; name one in the folder with --member",
	"codec.AllValues": "--all-values is for pickles and .npy files",
}

// checkIgnored refuses a flag once every input has ignored it.
func (a *app) checkIgnored(in *input) error {
	for _, option := range in.Ignored() {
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

func (a *app) openURL(in *input) error {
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
	in.File, err = registry.Open(in.path, in.opts...)
	return err
}

func (in *input) openStdin(opts []codec.Option) error {
	if term.IsTerminal(int(os.Stdin.Fd())) {
		return errors.New("it is a terminal; pipe or redirect a file into it")
	}
	r, size, err := in.seekable(os.Stdin)
	if err == nil {
		in.piped = io.NewSectionReader(r, 0, size)
		in.File, err = registry.OpenReaderAt(r, size, opts...)
	}
	if errors.Is(err, codec.ErrUnknownFormat) {
		return fmt.Errorf("%w; text needs --format", err)
	}
	return err
}

// seekable gives random access to the rest of f, without holding a large input in memory.
func (in *input) seekable(f *os.File) (io.ReaderAt, int64, error) {
	if info, err := f.Stat(); err == nil && info.Mode().IsRegular() {
		at, err := f.Seek(0, io.SeekCurrent)
		size := max(info.Size()-at, 0)
		return io.NewSectionReader(f, at, size), size, err
	}
	const maxInMemory = 32 << 20
	head, err := io.ReadAll(io.LimitReader(f, maxInMemory))
	if err != nil || len(head) < maxInMemory {
		return bytes.NewReader(head), int64(len(head)), err
	}
	in.spool, err = os.CreateTemp("", "tensorio-")
	if err != nil {
		return nil, 0, err
	}
	_ = os.Remove(in.spool.Name()) // so that a kill leaves nothing; Windows refuses until close
	size, err := io.Copy(in.spool, io.MultiReader(bytes.NewReader(head), f))
	return in.spool, size, err
}

// close returns no error, since the input was only read.
func (in *input) close() {
	if in.File != nil {
		_ = in.Close()
	}
	if in.whole != nil {
		_ = in.whole.Close()
	}
	if in.spool != nil {
		_ = in.spool.Close()
		_ = os.Remove(in.spool.Name())
	}
}

// wrapErr adds the file's name and the value's path to err, unless it has them.
func (in *input) wrapErr(path string, err error) error {
	if err == nil || errors.As(err, new(usageError)) {
		return err
	}
	located := codec.Error{Offset: -1, Err: err}
	if e, ok := err.(*codec.Error); ok { //nolint:errorlint // a wrapper's own text must stay
		located = *e
	}
	if in.remote != nil && located.File != "" && !isURL(located.File) {
		located.File = in.remote.shown(located.File)
	}
	if located.File == "" && !strings.Contains(err.Error(), in.name+":") {
		located.File = in.name
	}
	if located.Key == "" {
		located.Key = path
	} else if path != "" && located.Key != path {
		located.Err = &codec.Error{Key: located.Key, Offset: -1, Err: located.Err}
		located.Key = path
	}
	return &located
}
