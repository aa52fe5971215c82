package main

import (
	"encoding/json"
	"strconv"
	"strings"

	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// typedEntries reads the values of --metadata for a format whose keys have types.
// A key that is in old keeps its type.
func typedEntries(texts map[string]string, old *nested.Dict) (map[string]any, error) {
	entries := map[string]any{}
	for key, text := range texts {
		value := literal(text)
		_, isText := value.(string)
		had, _ := old.Get(key)
		switch had.(type) {
		case nil:
		case string:
			if !isText {
				value = text
			}
		case *nested.List, *tensor.Tensor:
			return nil, usagef("--metadata cannot set %s, which is an array", key)
		case bool:
			if _, ok := value.(bool); !ok {
				return nil, usagef("--metadata %s takes true or false, not %q", key, text)
			}
		default:
			if _, isBool := value.(bool); isBool || isText {
				return nil, usagef("--metadata %s takes a number, not %q", key, text)
			}
		}
		entries[key] = value
	}
	return entries, nil
}

// literal returns the bool or the number that text spells, or else a string, without its single quotes.
func literal(text string) any {
	switch {
	case strings.EqualFold(text, "true"), strings.EqualFold(text, "false"):
		return strings.EqualFold(text, "true")
	case len(text) >= 2 && text[0] == '\'' && text[len(text)-1] == '\'':
		return text[1 : len(text)-1]
	case !json.Valid([]byte(text)): // strconv would also take 007, nan and 0x1p3
		return text
	}
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return n
	}
	if n, err := strconv.ParseUint(text, 10, 64); err == nil {
		return n
	}
	if f, err := strconv.ParseFloat(text, 64); err == nil {
		return f
	}
	return text
}
