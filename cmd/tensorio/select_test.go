package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
)

func TestSelectionKeepsTheLimits(t *testing.T) {
	const depth = 1100
	path := filepath.Join(t.TempDir(), "deep.json")
	check.OK(t, os.WriteFile(path, []byte(strings.Repeat(`{"a":`, depth)+"1"+strings.Repeat("}", depth)), 0o600))
	in := check.Must((&app{limits: codec.Limits{Depth: -1}}).open(path))
	defer in.close()
	for _, s := range []selection{{topLevelKey: "a"}, {remaps: []rule{check.Must(parseRemap("^a", "b"))}}} {
		_, leaves, err := s.leaves(in)
		check.OK(t, err)
		check.Equal(t, len(leaves), 1)
	}
}
