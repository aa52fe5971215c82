// Tensorio lists, shows, converts, compares and verifies the files that Python's
// machine-learning tools write, and prints the Go struct that loads one.
//
// Run "tensorio help" for its usage.
package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tensorio/tensorio/cmd/tensorio/internal/display"
	"github.com/tensorio/tensorio/cmd/tensorio/internal/progress"
	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/record"
)

// The exit statuses.
const (
	exitFailure     = 1
	exitUsage       = 2
	exitInterrupted = 130
)

// usageError is a mistake in the command line.
type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// app is what the commands share.
type app struct {
	out    *bufio.Writer // its errors stick, and Flush reports them
	errOut io.Writer
	bar    *progress.Bar
	status int

	json      bool
	format    string
	limits    codec.Limits
	allValues bool
	stored    bool
	member    string
	variant   string
	adapters  []string
	headers   []string
	piped     bool           // one of the inputs is standard input
	inputs    int            // the files on the command line, if there may be several
	ignored   map[string]int // how many of them have ignored each option
}

func main() {
	a := &app{bar: progress.New(os.Stderr), ignored: map[string]int{}}
	a.out = bufio.NewWriterSize(a.bar.Beside(os.Stdout), 64<<10)
	a.errOut = a.bar.Beside(os.Stderr)
	if cmd, err := a.root().ExecuteC(); err != nil {
		fmt.Fprintf(a.errOut, "tensorio: %v\nRun '%s --help' for usage.\n", message(err), cmd.CommandPath())
		a.status = exitUsage
	}
	os.Exit(a.status)
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "tensorio",
		Short: "Look into, convert and compare tensor files without Python",
		Long: `Look into, convert and compare tensor files without Python.

It reads and writes ` + strings.Join(formatNames(), ", ") + `.
A FILE may also be a model's folder, a zip or tar archive, an http, https or hf URL,
or "-" for standard input. No code in a file is ever run.
The exit status is 0 for success, 1 for a bad file or a difference, 2 for wrong usage.`,
		Example: `  tensorio ls --fold Qwen3-0.6B
  tensorio show last.ckpt 'state_dict.fc.weight[:2, :4]'
  tensorio convert last.ckpt model.safetensors --top-level-key state_dict --cast bfloat16
  tensorio diff mine.npz reference.pt`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	cobra.EnableCommandSorting = false
	a.addInputFlags(root)
	root.AddCommand(a.lsCommand(), a.showCommand(), a.convertCommand(), a.diffCommand(), a.verifyCommand(), a.genCommand())
	// The root must know that --json takes no value, to find a command after it.
	a.addJSONFlag(root)
	root.Flags().Lookup("json").Hidden = true
	checkBuiltInCommands(root)
	return root
}

// checkBuiltInCommands makes an unknown topic or shell a usage error; cobra accepts both.
func checkBuiltInCommands(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		switch cmd.Name() {
		case "help":
			cmd.Args = func(_ *cobra.Command, args []string) error {
				_, _, err := root.Find(args)
				return err
			}
		case "completion":
			cmd.RunE = func(*cobra.Command, []string) error { return usagef("expected the name of a shell") }
		}
	}
}

// run adapts a command's body, so that only mistakes of usage reach cobra.
func (a *app) run(body func(args []string) error) func(*cobra.Command, []string) error {
	return func(_ *cobra.Command, args []string) error {
		// A command makes several library calls, and each may use Limits.Memory. This frees their garbage in time.
		if memory := a.limits.Memory; memory > 0 {
			const base = 32 << 20
			debug.SetMemoryLimit(min(debug.SetMemoryLimit(-1), saturatingAdd(memory, memory/2+base)))
		}
		err := body(args)
		a.bar.End()
		if flushErr := a.out.Flush(); err == nil {
			err = flushErr
		}
		if errors.As(err, new(usageError)) {
			return err
		}
		if err != nil {
			a.fail(err)
		}
		return nil
	}
}

// fail reports an error, and makes the exit status say so.
func (a *app) fail(err error) {
	_ = a.out.Flush() // keeps the two streams in order; run reports the error
	lines := []string{message(err)}
	if errors.As(err, new(*record.Error)) { // it has a line for each problem
		lines = strings.Split(lines[0], "\n")
	}
	for i, line := range lines {
		lines[i] = display.Escape(line)
	}
	fmt.Fprintln(a.errOut, "tensorio:", strings.Join(lines, "\n"))
	a.status = exitFailure
	if errors.Is(err, errInterrupted) {
		a.status = exitInterrupted
	}
}

// note says something about a file on standard error. The exit status stays.
func (a *app) note(file, format string, args ...any) {
	_ = a.out.Flush() // as in fail
	fmt.Fprintln(a.errOut, "tensorio:", display.Escape(hideURLs(file+": "+fmt.Sprintf(format, args...))))
}

func (a *app) addJSONFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&a.json, "json", false, "print JSON, one object a line")
}

// arguments checks the number of arguments, and names them if it is wrong. If most is -1, there is no maximum.
func arguments(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || most >= 0 && len(args) > most {
			return usagef("expected \"tensorio %s\", but got %s", cmd.Use, display.Count(int64(len(args)), "argument"))
		}
		return nil
	}
}

func version() string {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return "unknown"
	}
	return fmt.Sprintf("%s (%s)", info.Main.Version, info.GoVersion)
}
