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
		var values []any
		check.OK(t, in.walk(check.Must(s.apply(in, in.Root())), func(l leaf) (int64, error) {
			values = append(values, l.value)
			return 0, nil
		}))
		check.Equal(t, values, []any{int64(1)})
	}
}
