package main

import (
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/record"
)

// selection picks the part of a file that a command works on, and renames its keys.
type selection struct {
	report record.Report // of the last value that it was applied to
	filter
	topLevelKey string
	remaps      []rule // --remap, --concat and the like, in the order given
}

func (s *selection) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&s.topLevelKey, "top-level-key", "", "first take only what is under `KEY`")
	addRuleFlags(cmd, &s.remaps)
	s.filter.addFlags(cmd)
}

// options returns the options of package record, and the Go source for each.
func (s *selection) options() (opts []record.Option, source []string) {
	add := func(opt record.Option, format string, args ...any) {
		opts = append(opts, opt)
		source = append(source, fmt.Sprintf(format, args...))
	}
	if s.topLevelKey != "" {
		add(record.TopLevelKey(s.topLevelKey), "record.TopLevelKey(%q)", s.topLevelKey)
	}
	for _, r := range s.remaps {
		add(r.option, "%s", r.source)
	}
	for _, pattern := range s.keep {
		add(record.Keep(pattern.String()), "record.Keep(%#q)", pattern)
	}
	for _, pattern := range s.drop {
		add(record.Drop(pattern.String()), "record.Drop(%#q)", pattern)
	}
	return opts, source
}

// filter chooses values by their paths.
type filter struct {
	keep, drop []*regexp.Regexp
	unmatched  []*regexp.Regexp // the patterns of keep that have matched no path yet
}

func (f *filter) addFlags(cmd *cobra.Command) {
	addTo := func(patterns *[]*regexp.Regexp) funcFlag {
		return funcFlag{"REGEXP", func(text string) error {
			pattern, err := regexp.Compile(text)
			*patterns = append(*patterns, pattern)
			f.unmatched = slices.Clone(f.keep)
			return err
		}}
	}
	cmd.Flags().Var(addTo(&f.keep), "keep", "take only the paths that match; repeatable")
	cmd.Flags().Var(addTo(&f.drop), "drop", "leave out the paths that match; repeatable")
}

// takes reports whether path passes the filter, and notes the --keep patterns that it matches.
func (f *filter) takes(path string) bool {
	matches := func(pattern *regexp.Regexp) bool { return pattern.MatchString(path) }
	f.unmatched = slices.DeleteFunc(f.unmatched, matches)
	return (f.keep == nil || slices.ContainsFunc(f.keep, matches)) && !slices.ContainsFunc(f.drop, matches)
}

// checkKeeps fails if a --keep pattern matched none of the paths given to takes.
func (f *filter) checkKeeps() error {
	if len(f.unmatched) == 0 {
		return nil
	}
	return fmt.Errorf("--keep %#q matches no key", f.unmatched[0])
}

// apply returns the selected part of one of in's values, with its tensors still unread.
func (s *selection) apply(in *input, value any) (any, error) {
	opts, _ := s.options()
	if opts == nil {
		return value, nil
	}
	tree, err := record.Select(value, append(opts, record.With(codec.WithLimits(in.Limits())), record.ReportTo(&s.report))...)
	if problems := new(record.Error); errors.As(err, &problems) {
		problems.File = in.name
		return nil, problems
	}
	return tree, in.wrapErr("", err)
}

// applyToAll returns the selected part of each of in's values.
func (s *selection) applyToAll(in *input) ([]any, error) {
	values, err := in.values()
	if err != nil {
		return nil, err
	}
	trees := make([]any, len(values))
	for i, value := range values {
		trees[i], err = s.apply(in, value)
		if err != nil && len(values) > 1 {
			return nil, fmt.Errorf("%w (in value %d of several; to choose one, give --all-values and start --top-level-key with its number)", err, i)
		} else if err != nil {
			return nil, err
		}
	}
	return trees, nil
}
