//go:build linux

package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"maps"
	"os"
	"path/filepath"
)

// medians is what has been published. It is kept so that a run of some rows can redraw them all.
type medians struct {
	Hardware, Software string
	Rows               map[string]figures // by the row's name
}

// figures has the median time of each side of a row, and its greatest peak.
type figures struct {
	Runs  int
	Sides map[string]sample
}

func mediansPath() string { return filepath.Join(*docs, "speed.json") }

func readMedians() (*medians, error) {
	m := &medians{Rows: map[string]figures{}}
	text, err := os.ReadFile(mediansPath())
	if errors.Is(err, fs.ErrNotExist) {
		return m, nil
	}
	if err != nil {
		return nil, err
	}
	return m, json.Unmarshal(text, m)
}

// update takes a row's new figures. A side that was left out keeps its old ones.
func (m *medians) update(name string, f figures, hardware, software string) {
	if hardware != m.Hardware && len(m.Rows) > 0 {
		log.Printf("dropping the figures from other hardware: %s", m.Hardware)
		clear(m.Rows)
	}
	m.Hardware = hardware
	m.Software = software
	sides := map[string]sample{}
	maps.Copy(sides, m.Rows[name].Sides)
	maps.Copy(sides, f.Sides)
	m.Rows[name] = figures{f.Runs, sides}
}

// results returns the rows that have figures, in the order of the tables.
func (m *medians) results() (results []result) {
	for _, r := range rows() {
		if f, ok := m.Rows[r.name()]; ok {
			results = append(results, result{r, f})
		}
	}
	return results
}

// write gives each row one line, so that a diff shows which were measured again.
func (m *medians) write() error {
	var lines [][]byte
	for _, r := range m.results() {
		lines = append(lines, fmt.Appendf(nil, "%q: %s", r.name(), must(json.Marshal(r.figures))))
	}
	text := fmt.Appendf(nil, "{\n\"Hardware\": %s,\n\"Software\": %s,\n\"Rows\": {\n%s\n}\n}\n",
		must(json.Marshal(m.Hardware)), must(json.Marshal(m.Software)), bytes.Join(lines, []byte(",\n")))
	return os.WriteFile(mediansPath(), text, 0o644)
}
