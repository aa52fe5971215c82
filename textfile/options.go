package textfile

import (
	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/core/options"
)

type style struct {
	indent   int
	sortKeys bool
}

// Indent makes a save put each item of JSON on its own line, indented by this many
// spaces for each level; by default all is on one line. For YAML it replaces the
// default of 2, and cannot be less. JSON Lines ignores it.
func Indent(spaces int) codec.Option {
	return options.Set(func(s *style) { s.indent = max(spaces, 0) })
}

// SortKeys makes a save write each dict in the order of its keys, not in its own:
// numbers, then strings by code point. Go maps are always sorted.
func SortKeys() codec.Option {
	return options.Set(func(s *style) { s.sortKeys = true })
}
