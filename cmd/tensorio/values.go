package main

import (
	"fmt"
	"slices"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/registry"
)

// noteMore says so if only the first of a file's values was looked at.
func (a *app) noteMore(in *input) {
	if in.HasMore() {
		a.note(in.name, "more values follow the first; --all-values reads them all")
	}
}

// values returns the file's root, and any values that follow it.
func (in *input) values() ([]any, error) {
	if !in.HasMore() {
		return []any{in.Root()}, nil
	}
	opts := append(slices.Clip(in.opts), codec.AllValues())
	var err error
	if in.piped != nil {
		in.whole, err = registry.OpenReaderAt(in.piped, in.piped.Size(), opts...)
	} else {
		in.whole, err = registry.Open(in.path, opts...)
	}
	if err != nil {
		return nil, in.wrapErr("", fmt.Errorf("after the first value: %w", err))
	}
	values, _ := nested.Items(in.whole.Root())
	return values, nil
}
