package main

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/record"
)

// selection is the part of a file that a command works on, and its names.
type selection struct {
	filter
	topLevelKey string
	remaps      remapsFlag
}

func (s *selection) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&s.topLevelKey, "top-level-key", "", "first take only what is under `KEY`")
	cmd.Flags().Var(&s.remaps, "remap", "then rename the paths that match; $1 is a group; repeatable")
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
		add(record.Remap(r.pattern, r.replacement), "record.Remap(%#q, %q)", r.pattern, r.replacement)
	}
	for _, pattern := range s.keep {
		add(record.Keep(pattern.String()), "record.Keep(%#q)", pattern)
	}
	for _, pattern := range s.drop {
		add(record.Drop(pattern.String()), "record.Drop(%#q)", pattern)
	}
	return opts, source
}

// apply returns the selected tree, with its tensors still unread.
func (s *selection) apply(in *input) (any, error) {
	opts, _ := s.options()
	if opts == nil {
		return in.Root(), nil
	}
	tree, err := record.Select(in.File, opts...)
	return tree, in.wrapErr("", err)
}

// leaves returns the leaves of the selected tree.
func (s *selection) leaves(in *input) (tree any, leaves []leaf, err error) {
	tree, err = s.apply(in)
	if err != nil {
		return nil, nil, err
	}
	err = walk(tree, in.Limits(), func(l leaf) error {
		// As in a state dict, a layer without weights has no key.
		if o, ok := l.value.(*nested.Object); l.isListed() && (!ok || !o.IsModule()) {
			leaves = append(leaves, l)
		}
		return nil
	})
	return tree, leaves, in.wrapErr("", err)
}

// remapsFlag collects the rules for record.Remap.
type remapsFlag []struct{ pattern, replacement string }

func (*remapsFlag) Type() string   { return "REGEXP=TEXT" }
func (*remapsFlag) String() string { return "" }

func (r *remapsFlag) Set(text string) error {
	at := strings.LastIndexByte(text, '=')
	if at < 0 {
		return errors.New(`expected a pattern, "=" and its replacement, as in '^module\.='`)
	}
	*r = append(*r, remapsFlag{{text[:at], text[at+1:]}}...)
	if _, err := regexp.Compile(text[:at]); err != nil {
		return err
	}
	_, err := record.Select(new(nested.Dict), record.Remap(text[:at], text[at+1:])) // checks the groups
	return err
}
