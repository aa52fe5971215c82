package main

import (
	"fmt"

	"github.com/tensorio/tensorio/codec"
)

// adapterOptions returns the options for --lora. Each adapter is on disk or behind its own URL, wherever the model is.
func (a *app) adapterOptions(model string) (opts []codec.Option, err error) {
	if err := a.checkServers([]string{model}); err != nil {
		return nil, err
	}
	for _, path := range a.adapters {
		if !isURL(path) {
			opts = append(opts, codec.LoRAFrom(nil, path))
			continue
		}
		r, err := parseURL(path)
		if err != nil {
			return nil, fmt.Errorf("--lora: %w", err)
		}
		folder, err := a.connect(r)
		if err != nil {
			return nil, err
		}
		opts = append(opts, codec.LoRAFrom(folder, r.name), codec.Context(interrupted))
	}
	return opts, nil
}

// adapterSource returns the Go source of the options for --lora.
func (a *app) adapterSource(in *input) (source []string, err error) {
	form := "codec.LoRA(%q)"
	if in.remote != nil {
		form = "codec.LoRAFrom(nil, %q)"
	}
	for _, path := range a.adapters {
		if isURL(path) {
			return nil, usagef("a URL may be a secret, so gen writes none for --lora; name a copy on disk, and see codec.LoRAFrom")
		}
		source = append(source, fmt.Sprintf(form, path))
	}
	return source, nil
}
