package textfile

import (
	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/core/options"
)

type (
	indent   int
	sortKeys bool
)

// Indent makes a save put each item of JSON on its own line, indented by this many
// spaces for each level; by default all is on one line. For YAML it replaces the
// default of 2, and cannot be less. JSON Lines has no indentation.
func Indent(spaces int) codec.Option {
	rule := options.Rule{Name: "textfile.Indent", Where: "JSON and YAML", For: options.Save, Exempt: options.Load}
	return options.SetRequired(rule, func(n *indent) { *n = indent(max(spaces, 0)) })
}

// SortKeys makes a save write each dict in the order of its keys, not in its own:
// numbers, then strings by code point. Go maps are always sorted.
func SortKeys() codec.Option {
	return func(o *options.Options) {
		options.Set(func(sorted *sortKeys) { *sorted = true })(o)
		o.Require(options.SortKeys, true)
	}
}
