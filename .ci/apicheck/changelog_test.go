package main

import (
	"strings"
	"testing"
)

func TestOnlyListedBreaksAreAllowed(t *testing.T) {
	const breaking = "## Unreleased\n\n### Breaking changes\n\n- "
	for name, test := range map[string]struct {
		edits     []string
		changelog string
		want      string
	}{
		"function":           {[]string{"Load", "Open"}, breaking + "`codec.Load` is now Open.\n", ""},
		"method":             {[]string{"Unwrap", "Cause"}, breaking + "`codec.Error.Unwrap` is gone.\n", ""},
		"field":              {[]string{"Offset int64", ""}, breaking + "`codec.Error.Offset` is gone.\n", ""},
		"package":            {[]string{"user", "other"}, breaking + "`user` has moved.\n", ""},
		"another name":       {[]string{"Load", "Open"}, breaking + "`codec.LoadAll` and `codec` differ.\n", "m/codec: Load: removed"},
		"another section":    {[]string{"Load", "Open"}, breaking + "None.\n\n### Fixed\n\n- `codec.Load`\n", "m/codec: Load: removed"},
		"an earlier release": {[]string{"Load", "Open"}, "## Unreleased\n\n## 1\n\n### Breaking changes\n\n- `codec.Load`\n", "m/codec: Load: removed"},
	} {
		t.Run(name, func(t *testing.T) {
			breaks := compare(edited(t), edited(t, test.edits...))
			if len(breaks) == 0 {
				t.Fatal("the edit breaks nothing")
			}
			if got := strings.Join(unlisted(breaks, test.changelog), "\n"); got != test.want {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}
