//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime/pprof"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// job prepares a side for the file at path, and returns the part that is timed.
// That returns a function that sums up what it holds.
type job func(path string) (timed func() digester)

type digester func() uint32

// must ends the process at any error, since then there is nothing to measure.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func runChild() error {
	for _, r := range rows() {
		for _, s := range r.sides {
			if r.name()+"/"+s.name != *child || s.run == nil {
				continue
			}
			if r.condition == smallPages {
				must(0, unix.Prctl(unix.PR_SET_THP_DISABLE, 1, 0, 0, 0))
			}
			return json.NewEncoder(os.Stdout).Encode(timeJob(s.run(filepath.Join(*folder, r.file)), r.repeat))
		}
	}
	return fmt.Errorf("there is no side %s", *child)
}

func timeJob(timed func() digester, repeat int) sample {
	if repeat > 0 {
		timed()
	}
	if *cpu != "" {
		must(0, pprof.StartCPUProfile(must(os.Create(*cpu))))
	}
	const resetPeak = "5"
	must(0, os.WriteFile("/proc/self/clear_refs", []byte(resetPeak), 0))
	before := status("VmRSS")
	var digest digester
	start := time.Now()
	for range max(repeat, 1) {
		digest = timed()
	}
	s := sample{Seconds: time.Since(start).Seconds() / float64(max(repeat, 1)), Peak: status("VmHWM") - before}
	pprof.StopCPUProfile()
	s.Requests = requests.Load()
	s.Digest = digest()
	return s
}

// status returns one of the sizes of this process.
func status(name string) (bytes int64) {
	_, rest, _ := strings.Cut(string(must(os.ReadFile("/proc/self/status"))), name+":")
	must(fmt.Sscan(rest, &bytes))
	return bytes << 10
}
