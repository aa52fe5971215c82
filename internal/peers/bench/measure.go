//go:build linux

package main

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/tensorio/tensorio/internal/peers/python"
)

// sample is one run of one side.
type sample struct {
	Seconds  float64
	Digest   uint32 `json:",omitempty"` // of the values that it ended with
	Peak     int64  `json:",omitempty"` // the bytes by which its resident memory grew
	Size     int64  `json:",omitempty"` // of the file that it saved
	Requests int64  `json:",omitempty"` // to a distant store
}

func measure(r row, py *interpreter) (figures, error) {
	samples := map[string][]sample{}
	for round := range *runs {
		for turn := range r.sides {
			s := r.sides[(turn+round)%len(r.sides)] // no side always follows the same other
			got, err := runSide(r, s, py)
			if err != nil {
				return figures{}, fmt.Errorf("%s: %w", s.name, err)
			}
			samples[s.name] = append(samples[s.name], got)
		}
	}
	want := samples[ours][0]
	if r.like != "" {
		if err := py.ask(request{Work: r.like, Folder: *folder, File: r.likeFile()}, &want); err != nil {
			return figures{}, err
		}
	}
	f := figures{Runs: *runs, Sides: map[string]sample{}}
	for name, all := range samples {
		if name != limit && name != tenth && slices.ContainsFunc(all, func(s sample) bool { return s.Digest != want.Digest }) {
			return f, fmt.Errorf("%s ended with other values than the rest", name)
		}
		f.Sides[name] = median(all)
	}
	return f, nil
}

// median returns the run of median time, with the greatest peak of all.
func median(all []sample) sample {
	slices.SortFunc(all, func(a, b sample) int { return cmp.Compare(a.Seconds, b.Seconds) })
	m := all[len(all)/2]
	m.Seconds = must(strconv.ParseFloat(fmt.Sprintf("%.4g", m.Seconds), 64))
	m.Peak = slices.MaxFunc(all, func(a, b sample) int { return cmp.Compare(a.Peak, b.Peak) }).Peak
	m.Digest = 0
	return m
}

func runSide(r row, s side, py *interpreter) (got sample, err error) {
	for _, name := range filesOf(r.file) {
		err = cmp.Or(err, prepareCache(filepath.Join(*folder, name), r.condition))
	}
	if err = cmp.Or(err, primeMemory()); err != nil {
		return got, err
	}
	before := requests.Load()
	if s.run == nil {
		ask := request{Work: r.key, Side: s.name, Folder: *folder, File: r.file, Repeat: r.repeat, SmallPages: r.condition == smallPages}
		err = py.ask(ask, &got)
	} else {
		got, err = runInChild(r, s)
	}
	got.Requests += requests.Load() - before // a server counts in this process
	if err != nil || !r.saves || s.name == limit {
		return got, err
	}
	saved := savedName + filepath.Ext(r.file)
	var read sample
	if err := py.ask(request{Work: "digest", Folder: *folder, File: saved}, &read); err != nil {
		return got, err
	}
	info, err := os.Stat(filepath.Join(*folder, saved))
	if err != nil {
		return got, err
	}
	got.Digest = read.Digest
	got.Size = info.Size()
	return got, os.Remove(filepath.Join(*folder, saved))
}

// prepareCache brings all of a file into the page cache, or drops it from there.
func prepareCache(path string, c condition) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	if c == cold {
		return cmp.Or(f.Sync(), unix.Fadvise(int(f.Fd()), 0, 0, unix.FADV_DONTNEED))
	}
	_, err = io.CopyBuffer(struct{ io.Writer }{io.Discard}, struct{ io.Reader }{f}, make([]byte, 1<<20))
	return err
}

// primeMemory touches and frees the pages that the next side will get. A virtual
// machine hands idle pages back to its host, and whichever side first touched
// them again would pay ten times the usual fault.
func primeMemory() error {
	memory, err := unix.Mmap(-1, 0, 2<<30, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return err
	}
	huge, small := memory[:3<<29], memory[3<<29:]
	_ = unix.Madvise(huge, unix.MADV_HUGEPAGE) // only a hint
	return cmp.Or(unix.Madvise(huge, unix.MADV_POPULATE_WRITE), unix.Madvise(small, unix.MADV_POPULATE_WRITE), unix.Munmap(memory))
}

var errNewRow = errors.New("the other build has no such row")

// runInChild gives a side written in Go a new process, and so fresh memory.
func runInChild(r row, s side) (got sample, err error) {
	program, name := os.Args[0], s.name
	if s.name == otherBuild {
		program, name = *before, ours
	}
	cmd := exec.Command(program, "-files", *folder, "-server", *server, "-side", r.name()+"/"+name)
	if s.name == ours {
		cmd.Args = append(cmd.Args, "-cpuprofile", *cpu)
	}
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if s.name == otherBuild && cmd.ProcessState.ExitCode() == 1 { // a side that fails panics, which gives 2
		return got, errNewRow
	}
	if err != nil {
		return got, err
	}
	return got, json.Unmarshal(out, &got)
}

// interpreter is peers.py or chunked.py, which stays running so that Python's start is not counted against it.
type interpreter struct {
	cmd     *exec.Cmd
	input   io.WriteCloser
	answers *json.Decoder
}

type request struct {
	Work, Side, Folder, File string
	Repeat                   int
	SmallPages               bool
}

// interpreters has two, since PyTorch and TensorStore are not installed together.
type interpreters struct{ general, chunked *interpreter }

func (both interpreters) of(w work) *interpreter {
	if w.chunked {
		return both.chunked
	}
	return both.general
}

func startPython(ctx context.Context, variable, script string) (*interpreter, error) {
	cmd, err := python.CommandOf(ctx, variable, script)
	if err != nil {
		return nil, err
	}
	cmd.Stderr = os.Stderr
	input, inputErr := cmd.StdinPipe()
	output, outputErr := cmd.StdoutPipe()
	if err := errors.Join(inputErr, outputErr); err != nil {
		return nil, err
	}
	return &interpreter{cmd, input, json.NewDecoder(bufio.NewReader(output))}, cmd.Start()
}

func (py *interpreter) ask(r request, answer any) error {
	if err := json.NewEncoder(py.input).Encode(r); err != nil {
		return err
	}
	return py.answers.Decode(answer)
}

func (py *interpreter) close() error { return errors.Join(py.input.Close(), py.cmd.Wait()) }
