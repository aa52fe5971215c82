//go:build linux

// Command bench times this library, its peers and the machine's limit in one
// run, and rewrites the tables of docs/performance.md and the chart.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"regexp"
	"slices"
)

var (
	runs   = flag.Int("runs", 7, "timed runs of each side")
	only   = flag.String("only", "", "run only the work whose key matches, with a warm cache, and leave the docs alone")
	quick  = flag.Bool("quick", false, "leave out the peers written in Go, which are the slowest")
	folder = flag.String("files", "", "keep the files in this folder, and use those that are there")
	docs   = flag.String("docs", "../../docs", "the folder of performance.md")
	child  = flag.String("side", "", "run one side of one work in this process, as key/side")
	cpu    = flag.String("cpuprofile", "", "with -side, write a profile")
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
	if *folder == "" {
		if *folder, err = os.MkdirTemp("", "tensorio-bench"); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, os.RemoveAll(*folder)) }()
	}
	chosen, err := regexp.Compile(*only)
	if err != nil {
		return err
	}
	py, err := startPython()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, py.close()) }()
	var made struct{ Versions string }
	if err := py.ask(request{Work: "make", Folder: *folder}, &made); err != nil {
		return err
	}
	results := map[condition][]result{}
	for _, c := range []condition{warm, cold, smallPages} {
		for _, w := range works {
			if !chosen.MatchString(w.key) || c != warm && (!w.bulk || *only != "") {
				continue
			}
			w.sides = slices.DeleteFunc(slices.Clone(w.sides), func(s side) bool { return s.slow && (c != warm || *quick) })
			r, err := measure(w, c, py)
			if err != nil {
				return fmt.Errorf("%s: %w", w.key, err)
			}
			results[c] = append(results[c], r)
			fmt.Println(c, r.row())
		}
	}
	if *only != "" || *quick {
		return nil
	}
	return publish(results, made.Versions)
}
