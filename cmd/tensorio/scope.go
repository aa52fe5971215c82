package main

import (
	"github.com/spf13/cobra"
)

// scope is what ls and show look at: a file's values or its metadata, with or without the extras.
type scope struct{ metadata, all bool }

func (s *scope) addFlags(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&s.metadata, "metadata", false, "look at the file's metadata instead of its values")
	cmd.Flags().BoolVar(&s.all, "all", false, "include the extras that are not tensors, such as a module's settings")
}

func (s scope) root(in *input) (any, error) {
	if s.metadata {
		return in.Metadata()
	}
	return in.Root(), nil
}

// walk visits all leaves, extras included. Metadata that is empty has none.
func (s scope) walk(in *input, visit visitor) error {
	root, err := s.root(in)
	if err != nil || s.metadata && isEmpty(root) {
		return err
	}
	return in.walk(root, visit)
}

// lists reports whether l is shown without being asked for by its path.
func (s scope) lists(l leaf) bool { return s.all || l.isListed() }
