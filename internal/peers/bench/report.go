//go:build linux

package main

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
)

// result is a row with its figures.
type result struct {
	row
	figures
}

func milliseconds(s sample) string {
	ms := s.Seconds * 1000
	return fmt.Sprintf("%.*f", max(0, 2-int(math.Floor(math.Log10(ms)))), ms)
}

func (r result) comparisons() string {
	var parts []string
	mine := r.Sides[ours]
	for _, s := range r.sides[1:] {
		theirs, measured := r.Sides[s.name]
		if !measured {
			continue
		}
		ratio := theirs.Seconds / mine.Seconds
		text := fmt.Sprintf("%s %s: **%.*fx**", s.name, milliseconds(theirs), 2-min(1, int(ratio/10)), ratio)
		if s.name == limit {
			text = fmt.Sprintf("limit %s: %.2fx", milliseconds(theirs), ratio)
		}
		if r.saves && strings.HasSuffix(r.file, ".npz") {
			text += fmt.Sprintf(", at %.2fx its size", float64(mine.Size)/float64(theirs.Size))
		}
		parts = append(parts, text)
	}
	return strings.Join(parts, "<br>")
}

// line returns the row as its table has it.
func (r result) line() string {
	mine := r.Sides[ours]
	memory := fmt.Sprint(mine.Peak >> 20)
	if r.mebibytes > 0 {
		memory += fmt.Sprintf(" for %d", r.mebibytes)
	}
	line := fmt.Sprintf("| %s | %s | %s | %s |", r.title, milliseconds(mine), r.comparisons(), memory)
	if r.distant() {
		line += fmt.Sprintf(" %d |", mine.Requests)
	}
	return line
}

var headings = map[condition]string{
	warm:       "Warm: the file is in the page cache",
	cold:       "Cold: the file is on the disk",
	smallPages: "Warm, with no huge pages",
	far:        "Far: 30 ms to the first byte, then 100 MiB/s for each request",
	overHTTP:   "Far, through `httpfs`",
	overS3:     "Far, from an S3 server",
}

func tables(m *medians) string {
	var b strings.Builder
	var counts []int
	var last condition
	for _, r := range m.results() {
		if r.condition != last {
			columns, rule := "| Work | tensorio, ms | Others, ms, and their time over ours | Our peak, MiB |", "|---|--:|---|--:|"
			if r.distant() {
				columns += " Requests |"
				rule += "--:|"
			}
			fmt.Fprintf(&b, "\n## %s\n\n%s\n%s\n", headings[r.condition], columns, rule)
			last = r.condition
		}
		b.WriteString(r.line() + "\n")
		counts = append(counts, r.Runs)
	}
	count := fmt.Sprint(slices.Min(counts))
	if slices.Max(counts) > slices.Min(counts) {
		count += fmt.Sprint(" to ", slices.Max(counts))
	}
	return fmt.Sprintf("Medians of %s runs, on %s. %s.\n%s", count, m.Hardware, m.Software, &b)
}

func hardware() string {
	_, model, _ := strings.Cut(string(must(os.ReadFile("/proc/cpuinfo"))), "model name\t: ")
	model, _, _ = strings.Cut(model, "\n")
	pages, _ := os.ReadFile("/sys/kernel/mm/transparent_hugepage/enabled") // absent if the kernel has none
	_, mode, _ := strings.Cut(string(pages), "[")
	mode, _, _ = strings.Cut(mode, "]")
	return fmt.Sprintf("%d cores of an %s, under Linux with transparent huge pages set to `%s`", runtime.NumCPU(), model, mode)
}

func goVersions() []string {
	versions := []string{strings.Replace(runtime.Version(), "go", "Go ", 1)}
	info, _ := debug.ReadBuildInfo()
	for _, module := range info.Deps {
		if name := filepath.Base(module.Path); name == "gopickle" || name == "npyio" {
			versions = append(versions, name+" "+module.Version[1:])
		}
	}
	return versions
}

// publish keeps a row's figures, and redraws the chart and what lies between the markers of performance.md.
func publish(r result, versions string) error {
	m, err := readMedians()
	if err != nil {
		return err
	}
	m.update(r.name(), r.figures, hardware(), strings.Join(append(goVersions(), versions), ", "))
	return cmp.Or(m.write(), redraw(m))
}

func redraw(m *medians) error {
	const start, end = "<!-- make bench writes from here -->\n", "<!-- to here -->"
	path := filepath.Join(*docs, "performance.md")
	page, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	before, rest, _ := strings.Cut(string(page), start)
	_, after, found := strings.Cut(rest, end)
	if !found {
		return fmt.Errorf("%s lacks its markers", path)
	}
	if err := os.WriteFile(path, []byte(before+start+tables(m)+end+after), 0o644); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(*docs, "speed.svg"), []byte(chart(m.results())), 0o644)
}
