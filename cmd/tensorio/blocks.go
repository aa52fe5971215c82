package main

import (
	"math"
	"strconv"

	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// decoded returns a tensor of a block dtype as its float32 values, and any other as it is.
func decoded(t *tensor.Tensor) (*tensor.Tensor, error) {
	if t.DType().Kind() != tensor.KindBlock {
		return t, nil
	}
	return t.Convert(tensor.Float32)
}

// typedEntries reads the values of --metadata for GGUF, whose keys have types. What
// looks like a number or a bool is one, unless its key has a string in old.
func typedEntries(texts map[string]string, old *nested.Dict) map[string]any {
	entries := map[string]any{}
	for key, text := range texts {
		entries[key] = text
		had, _ := old.Get(key)
		if _, isString := had.(string); isString {
			continue
		}
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			entries[key] = n
		} else if n, err := strconv.ParseUint(text, 10, 64); err == nil {
			entries[key] = n
		} else if f, err := strconv.ParseFloat(text, 64); err == nil && !math.IsInf(f, 0) && !math.IsNaN(f) {
			entries[key] = f
		} else if text == "true" || text == "false" {
			entries[key] = text == "true"
		}
	}
	return entries
}
