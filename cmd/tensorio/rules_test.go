package main

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/record"
)

func TestRuleFlagsRunInOrder(t *testing.T) {
	needCommand(t)
	in, out := filepath.Join(t.TempDir(), "in.pt"), filepath.Join(t.TempDir(), "out.safetensors")
	check.OK(t, record.Save(in, map[string][][]float32{"l.w": {{1, 2}, {3, 4}, {5, 6}}}))
	run := func(args ...string) string {
		text, _ := exec.Command("tensorio", args...).CombinedOutput()
		return string(text)
	}
	rules := strings.Fields(`--split w=a,b@1 --remap a$=c --concat x=b,c@1 --unstack x=e.* --stack y=e.* --split-at y=top:1,rest:2`)
	check.Equal(t, run(append([]string{"convert", in, out}, rules...)...), "")
	var got map[string][][]float32
	check.OK(t, record.Load(out, &got))
	check.Equal(t, got, map[string][][]float32{"l.top": {{2, 1}}, "l.rest": {{4, 3}, {6, 5}}})
	for want, args := range map[string][]string{
		`record.SplitAt("y", 0, []int{1, 2}, "top", "rest")`: append([]string{"gen", in}, rules...),
		`missing "l.v"`:    {"convert", in, out, "--concat", "x=w,v"},
		"and a length":     {"convert", in, out, "--split-at", "w=a,b"},
		"expected an axis": {"convert", in, out, "--split", "w=a,b@"},
		"needs one *":      {"convert", in, out, "--stack", "a=b"},
	} {
		if text := run(args...); !strings.Contains(text, want) {
			t.Errorf("%v says %q, want %q", args, text, want)
		}
	}
}
