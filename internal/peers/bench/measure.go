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

	"golang.org/x/sys/unix"

	"github.com/tensorio/tensorio/internal/peers/python"
)

type condition string

const (
	warm       condition = "warm"
	cold       condition = "cold"
	smallPages condition = "small-pages"
)

// sample is one run of one side.
type sample struct {
	Seconds float64
	Digest  uint32 // of the values that it ended with
	Peak    int64  // the bytes by which its resident memory grew
	size    int64  // of the file that it saved
}

// result has the median time of each side, and its greatest peak.
type result struct {
	work
	medians []sample
}

func measure(w work, c condition, py *interpreter) (result, error) {
	samples := make([][]sample, len(w.sides))
	for round := range *runs {
		for turn := range w.sides {
			i := (turn + round) % len(w.sides) // no side always follows the same other
			s, err := runSide(w, w.sides[i], c, py)
			if err != nil {
				return result{}, fmt.Errorf("%s: %w", w.sides[i].name, err)
			}
			samples[i] = append(samples[i], s)
		}
	}
	r := result{work: w}
	for i, all := range samples {
		for _, s := range all {
			if s.Digest != samples[0][0].Digest && w.sides[i].name != limit {
				return r, fmt.Errorf("%s and %s ended with different values", w.sides[0].name, w.sides[i].name)
			}
		}
		peak := slices.MaxFunc(all, func(a, b sample) int { return cmp.Compare(a.Peak, b.Peak) }).Peak
		slices.SortFunc(all, func(a, b sample) int { return cmp.Compare(a.Seconds, b.Seconds) })
		r.medians = append(r.medians, all[len(all)/2])
		r.medians[i].Peak = peak
	}
	return r, nil
}

func runSide(w work, s side, c condition, py *interpreter) (got sample, err error) {
	for _, name := range []string{w.file, "float32.safetensors"} { // safetensors lists its own file
		if name == w.file || w.key == "open-pt" {
			err = cmp.Or(err, prepareCache(filepath.Join(*folder, name), c))
		}
	}
	if err = cmp.Or(err, primeMemory()); err != nil {
		return got, err
	}
	if s.run == nil {
		ask := request{Work: w.key, Side: s.name, Folder: *folder, File: w.file, Repeat: w.repeat, SmallPages: c == smallPages}
		err = py.ask(ask, &got)
	} else {
		got, err = runInChild(w.key+"/"+s.name, c)
	}
	if err != nil || !w.saves {
		return got, err
	}
	saved := savedName + filepath.Ext(w.file)
	var read sample
	if err := py.ask(request{Work: "digest", Folder: *folder, File: saved}, &read); err != nil {
		return got, err
	}
	info, err := os.Stat(filepath.Join(*folder, saved))
	if err != nil {
		return got, err
	}
	got.Digest, got.size = read.Digest, info.Size()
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

// runInChild gives a side written in Go a new process, and so fresh memory.
func runInChild(name string, c condition) (got sample, err error) {
	cmd := exec.Command(os.Args[0], "-files", *folder, "-side", name, string(c))
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return got, err
	}
	return got, json.Unmarshal(out, &got)
}

// interpreter is peers.py, which stays running so that Python's start is not counted against it.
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

func startPython() (*interpreter, error) {
	cmd, err := python.Command(context.Background(), "bench/peers.py")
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
