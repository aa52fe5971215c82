package textfile_test

import "testing"

func TestAKeyWithNoValueInFlowStyle(t *testing.T) {
	for text, want := range map[string]string{ // as yaml.safe_load reads them
		"{a:, b: 1}": "{'a': None, 'b': 1}",
		"{é:}":       "{'é': None}",
		"[a:, b]":    "[{'a': None}, 'b']",
		"[1:]":       "[{1: None}]",
		"{a::}":      "{'a:': None}",
		"{a:: }":     "{'a:': None}",
		"{a:: 1}":    "{'a:': 1}",
		"['a:']":     "['a:']",
	} {
		reads(t, "yaml", text, want)
	}
}
