//go:build linux

// Command bench times this library, its peers and the machine's limit in one
// run, and rewrites the tables of docs/performance.md and the chart.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"syscall"
)

var (
	runs   = flag.Int("runs", 7, "timed runs of each side")
	only   = flag.String("only", "", "measure only the rows whose names match, such as cold/npy or far/; the others keep their figures")
	quick  = flag.Bool("quick", false, "leave out the peers written in Go, which are the slowest")
	folder = flag.String("files", "", "keep the files in this folder, and make only those that it lacks")
	docs   = flag.String("docs", "../../docs", "the folder of performance.md; if empty, figures are only printed")
	before = flag.String("against", "", "time our side beside this other build of the benchmark, not beside the peers, and only print the figures")
	child  = flag.String("side", "", "run one side of one row in this process, as condition/key/side")
	server = flag.String("server", "", "with -side, the address of the row's server")
	cpu    = flag.String("cpuprofile", "", "write a profile of our side's last run")
)

func main() {
	log.SetFlags(0)
	flag.Parse()
	run := benchmark
	if *child != "" {
		run = runChild
	}
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func benchmark() (err error) {
	pattern, err := regexp.Compile(*only)
	if err != nil {
		return err
	}
	chosen := slices.DeleteFunc(rows(), func(r row) bool { return !pattern.MatchString(r.name()) })
	if len(chosen) == 0 || *runs < 1 {
		return errors.New("nothing to measure: see -only and -runs")
	}
	if *folder == "" {
		if *folder, err = os.MkdirTemp("", "tensorio-bench"); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, os.RemoveAll(*folder)) }()
	}
	// An interrupt lets the servers stop and the files be removed.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	var py interpreters
	if py.general, err = startPython(ctx, "TENSORIO_PYTHON", "bench/peers.py"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, py.general.close()) }()
	if py.chunked, err = startPython(ctx, "TENSORIO_ARRAYS_PYTHON", "bench/chunked.py"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, py.chunked.close()) }()
	versions, err := makeFiles(chosen, py)
	if err != nil {
		return err
	}
	for _, c := range conditions {
		group := slices.DeleteFunc(slices.Clone(chosen), func(r row) bool { return r.condition != c })
		if len(group) == 0 {
			continue
		}
		if err := runRows(ctx, group, py, versions); err != nil {
			return err
		}
	}
	return nil
}

// makeFiles has Python make those that the rows need and the folder lacks, and returns the versions of its libraries.
func makeFiles(chosen []row, py interpreters) (string, error) {
	for _, r := range chosen {
		names := []string{r.file}
		if r.like != "" {
			names = append(names, r.likeFile())
		}
		if r.adapter != "" {
			names = append(names, r.adapter)
		}
		for _, name := range names {
			if err := py.of(r.work).ask(request{Work: "make", Folder: *folder, File: name}, new(any)); err != nil {
				return "", fmt.Errorf("making %s: %w", name, err)
			}
		}
	}
	syscall.Sync() // or the new files would be written to disk during the first rows
	var general, chunked string
	err := cmp.Or(py.general.ask(request{Work: "versions"}, &general), py.chunked.ask(request{Work: "versions"}, &chunked))
	return general + ", " + chunked, err
}

// runRows measures rows of one condition. It publishes each at once, so a run that is cut short loses little.
func runRows(ctx context.Context, group []row, py interpreters, versions string) error {
	var names []string
	for _, r := range group {
		names = append(names, filesOf(r.file)...)
	}
	stop, err := serve(ctx, group[0].condition, names)
	if err != nil {
		return err
	}
	defer stop()
	for _, r := range group {
		r.sides = slices.DeleteFunc(slices.Clone(r.sides), func(s side) bool { return s.slow && *quick })
		if *before != "" {
			r.sides = []side{r.sides[0], {name: otherBuild, run: r.sides[0].run}}
		}
		f, err := measure(r, py.of(r.work))
		if errors.Is(err, errNewRow) {
			continue
		}
		if err = cmp.Or(ctx.Err(), err); err != nil {
			return fmt.Errorf("%s: %w", r.name(), err)
		}
		fmt.Println(r.name(), result{r, f}.line())
		if *docs == "" || *before != "" {
			continue
		}
		if err := publish(result{r, f}, versions); err != nil {
			return err
		}
	}
	return nil
}
