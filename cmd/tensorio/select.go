package main

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/record"
)

// selection is the part of a file that a command works on, and its names.
type selection struct {
	report record.Report // of the last value that it was applied to
	filter
	topLevelKey string
	remaps      []rule // with the rules on tensors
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
		add(record.TopLevelKey(s.topLevelKey), "record.TopLevelKey(%s)", strconv.Quote(s.topLevelKey))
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

// keepCheck finds the --keep patterns that match no path, for a command that filters by itself.
type keepCheck struct{ unmatched patternsFlag }

func (f *filter) newKeepCheck() *keepCheck { return &keepCheck{slices.Clone(f.keep)} }

func (c *keepCheck) see(path string) {
	c.unmatched = slices.DeleteFunc(c.unmatched, func(pattern *regexp.Regexp) bool { return pattern.MatchString(path) })
}

func (c *keepCheck) err() error {
	if len(c.unmatched) == 0 {
		return nil
	}
	return fmt.Errorf("--keep %#q matches no key", c.unmatched[0])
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
