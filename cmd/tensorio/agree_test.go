package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensortest"
)

// recorder keeps the failures of an assertion.
type recorder struct {
	testing.TB
	failures []string
}

func (r *recorder) Errorf(format string, args ...any) {
	r.failures = append(r.failures, fmt.Sprintf(format, args...))
}

// instance is a pickle of an instance of a class, with the attribute a=1.
func instance(module, class string) string {
	return "\x80\x02c" + module + "\n" + class + "\n)\x81}X\x01\x00\x00\x00aK\x01sb."
}

func written(v any, format string, opts ...codec.Option) string {
	var b strings.Builder
	check.Must(0, registry.Write(&b, v, append(opts, codec.Format(format))...))
	return b.String()
}

func TestDiffAndAssertFilesAgree(t *testing.T) {
	needCommand(t)
	w := map[string]any{"w": []float32{1, 2}}
	folder := upload{
		"8.json":        `{"eps": 1e-8}`,
		"8.yaml":        "eps: 1.0e-8",
		"12.json":       `{"eps": 1e-12}`,
		"true.yaml":     "eps: true",
		"1.json":        `{"eps": 1}`,
		"nan.yaml":      "eps: .nan",
		"date.yaml":     "day: 2024-01-31",
		"date.json":     `{"day": "2024-01-31"}`,
		"namespace.pkl": instance("argparse", "Namespace"),
		"simple.pkl":    instance("types", "SimpleNamespace"),
		"w.json":        `{"w": [1, 2]}`,
		"near.json":     `{"w": [1, 2.001]}`,
		"long.json":     `{"w": [1, 2, 3]}`,
		"empty.json":    `{"w": [1, 2], "none": {}}`,
		"w.npy":         written(w["w"], "npy"),
		"w64.npz":       written(map[string]any{"w": []float64{1, 2}}, "npz"),
		"w.safetensors": written(w, "safetensors"),
		"m.safetensors": written(w, "safetensors", codec.WithMetadata(map[string]string{"step": "1"})),
	}.folder(t)
	check.OK(t, os.CopyFS(folder, os.DirFS(fixtures+"/command")))
	check.OK(t, os.WriteFile(filepath.Join(folder, "opaque.mat"), []byte(fixture("matfile/objects_v73.mat")), 0o600))
	options := map[string]tensortest.Option{
		"--atol=0.01":       tensortest.ATol(0.01),
		"--rtol=0.01":       tensortest.RTol(0.01),
		"--equal-nan":       tensortest.EqualNaN(),
		"--ignore-dtype":    tensortest.IgnoreDType(),
		"--ignore-metadata": tensortest.IgnoreMetadata(),
	}
	t.Chdir(folder)
	for line, status := range map[string]int{
		"8.json 12.json":                                1,
		"8.json 12.json --rtol=0.01":                    1,
		"8.json 12.json --atol=0.01":                    0,
		"8.json 8.yaml":                                 0,
		"1.json true.yaml":                              1,
		"nan.yaml nan.yaml":                             1,
		"nan.yaml nan.yaml --equal-nan":                 0,
		"date.json date.yaml":                           0,
		"namespace.pkl simple.pkl":                      1,
		"namespace.pkl namespace.pkl":                   0,
		"w.json w.safetensors":                          0,
		"near.json w.safetensors":                       1,
		"near.json w.safetensors --rtol=0.01":           0,
		"long.json w.safetensors":                       1,
		"empty.json w.safetensors":                      0,
		"empty.json w.json":                             1,
		"w.npy w.safetensors":                           0,
		"w64.npz w.safetensors":                         1,
		"w64.npz w.safetensors --ignore-dtype":          0,
		"m.safetensors w.safetensors":                   1,
		"m.safetensors w.safetensors --ignore-metadata": 0,
		"left.pkl right.pkl":                            1,
		"left.pkl left.pkl":                             0,
		"left.pt right.pt":                              1,
		"left_log.pkl right_log.pkl":                    1,
		"left_noted.pt right_noted.pt":                  1,
		"left_noted.pt unnoted.pt":                      0,
		"opaque.mat opaque.mat":                         1,
	} {
		args := strings.Fields(line)
		var opts []tensortest.Option
		for _, flag := range args[2:] {
			opts = append(opts, options[flag])
		}
		for range 2 {
			diff := exec.Command("tensorio", append([]string{"diff"}, args...)...)
			out, _ := diff.CombinedOutput() // the status says it
			r := &recorder{TB: t}
			tensortest.AssertFiles(r, args[0], args[1], opts...)
			if diff.ProcessState.ExitCode() != status || len(r.failures) != status {
				t.Errorf("%q: want status %d, and as many failures; diff gave %v and\n%s\nand AssertFiles %q", args, status, diff.ProcessState, out, r.failures)
			}
			args[0], args[1] = args[1], args[0]
		}
	}
}

func TestVerifyAgreesWithTheLibrary(t *testing.T) {
	needCommand(t)
	damaged := strings.Replace(fixture("command/part.pt"), "HIDDEN", "hidden", 1)
	t.Chdir(upload{
		"good.pt":                 fixture("pth/linear.pt"),
		"unknown.ckpt":            fixture("command/tiny.ckpt"),
		"damaged.pt":              damaged,
		"short.npy":               fixture("command/grid.npy")[:150],
		"later.pkl":               written(1, "pickle") + instance("argparse", "Namespace"),
		"run/pytorch_model.bin":   fixture("pth/linear.pt"),
		"run/optimizer.pt":        damaged,
		"model/pytorch_model.bin": fixture("pth/linear.pt"),
		"model/scaler.sav":        callsSystem,
	}.folder(t))
	for path, want := range map[string]struct{ status, ifKnownOnly int }{
		"good.pt":      {0, 0},
		"unknown.ckpt": {0, 1},
		"damaged.pt":   {1, 1},
		"short.npy":    {1, 1},
		"later.pkl":    {0, 1},
		"run":          {1, 1},
		"model":        {0, 1},
	} {
		agree := func(status int, flag string, opts ...codec.Option) {
			prints(t, status, path, "verify", flag, path)
			if _, err := registry.Verify(path, opts...); (err != nil) != (status == 1) {
				t.Errorf("%s with %s: the command's status is %d, but Verify gave %v", path, flag, status, err)
			}
		}
		agree(want.status, "--known-globals-only=false")
		agree(want.ifKnownOnly, "--known-globals-only", codec.KnownGlobalsOnly())
	}
}

func TestTheCommandPrintsTheLibrarysErrorsUnchanged(t *testing.T) {
	needCommand(t)
	t.Chdir(upload{"grid.npy": fixture("command/grid.npy"), "short.pt": fixture("pth/linear.pt")[:200], "a.json": `{"name": "a"}`}.folder(t))
	errorOf := func(_ any, err error) error { return err }
	save := func(in, out string) error { return registry.Save(out, check.Must(registry.Load(in))) }
	for line, c := range map[string]struct {
		err  error
		hint string
	}{
		"ls short.pt":                  {errorOf(registry.Open("short.pt")), ""},
		"ls grid.npy --limit Rank=2":   {errorOf(registry.Open("grid.npy", codec.WithLimits(codec.Limits{Rank: 2}))), " (the flag is --limit Rank=VALUE)"},
		"convert grid.npy a.mat":       {save("grid.npy", "a.mat"), " (the flag is --under)"},
		"convert a.json a.safetensors": {save("a.json", "a.safetensors"), " (the flag is --tensors-only)"},
		"convert a.json a.unknown":     {save("a.json", "a.unknown"), " (the flag is --to)"},
	} {
		prints(t, 1, fmt.Sprintf("tensorio: %v%s\n", c.err, c.hint), strings.Fields(line)...)
	}
}
