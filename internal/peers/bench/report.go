//go:build linux

package main

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"
)

// largestSize is how much larger than the peer's a compressed file may be.
const largestSize = 1.1

func milliseconds(s sample) string {
	ms := s.Seconds * 1000
	return fmt.Sprintf("%.*f", max(0, 2-int(math.Floor(math.Log10(ms)))), ms)
}

func missed(met bool) string {
	if met {
		return ""
	}
	return ", **missed**"
}

func (r result) comparisons(targets bool) string {
	var parts []string
	for i, s := range r.sides[1:] {
		theirs, mine := r.medians[i+1], r.medians[0]
		ratio := theirs.Seconds / mine.Seconds
		text := fmt.Sprintf("%s %s: **%.*fx**", s.name, milliseconds(theirs), 2-min(1, int(ratio/10)), ratio)
		goal := fmt.Sprintf(" (target %gx%s)", s.target, missed(ratio >= s.target))
		if s.name == limit {
			text = fmt.Sprintf("limit %s: we take %.2fx that", milliseconds(theirs), 1/ratio)
			goal = fmt.Sprintf(" (at most %gx%s)", s.target, missed(1/ratio <= s.target))
		}
		if targets && s.target > 0 {
			text += goal
		}
		if size := float64(mine.size) / float64(theirs.size); r.saves && strings.HasSuffix(r.file, ".npz") {
			text += fmt.Sprintf(", at %.2fx its size (at most %gx%s)", size, largestSize, missed(size <= largestSize))
		}
		parts = append(parts, text)
	}
	return strings.Join(parts, "<br>")
}

func (r result) row() string {
	memory := fmt.Sprint(r.medians[0].Peak >> 20)
	if r.mebibytes > 0 {
		memory += fmt.Sprintf(" for %d", r.mebibytes)
	}
	return fmt.Sprintf("| %s | %s | %s | %s |", r.title, milliseconds(r.medians[0]), r.comparisons(true), memory)
}

func tables(results map[condition][]result, versions string) string {
	var b strings.Builder
	fmt.Fprintf(&b, "Medians of %d runs, on %s. %s.\n\n", *runs, hardware(), strings.Join(append(goVersions(), versions), ", "))
	b.WriteString("| Work | tensorio, ms | Peers, ms, and their time over ours | Our peak, MiB |\n|---|--:|---|--:|\n")
	for _, r := range results[warm] {
		b.WriteString(r.row() + "\n")
	}
	b.WriteString("\n| Work | Cold cache: tensorio, ms | Peers | No huge pages: tensorio, ms | Peers |\n|---|--:|---|--:|---|\n")
	for i, c := range results[cold] {
		s := results[smallPages][i]
		fmt.Fprintf(&b, "| %s | %s | %s | %s | %s |\n", c.title, milliseconds(c.medians[0]), c.comparisons(false), milliseconds(s.medians[0]), s.comparisons(false))
	}
	return b.String()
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

// publish replaces what lies between the markers of performance.md, and the chart.
func publish(results map[condition][]result, versions string) error {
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
	if err := os.WriteFile(path, []byte(before+start+tables(results, versions)+end+after), 0o644); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(*docs, "speed.svg"), []byte(chart(results[warm])), 0o644)
}
