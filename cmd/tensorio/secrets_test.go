package main

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/registry"
)

// No command here makes a request: the URLs stand where none is taken.
func TestAURLInAnyArgumentShowsNoSecret(t *testing.T) {
	needCommand(t)
	t.Chdir(t.TempDir())
	check.OK(t, registry.Save("in.pt", map[string][]float32{"w": {1}}))
	urls := []string{
		"https://127.0.0.1/a b.pt?SECRET=SECRET&x=a SECRET",
		"https://SECRET:a SECRET@127.0.0.1/a (b.pt?sig=SECRET",
		"s3://SECRET:SECRET@127.0.0.1/\"a\" b\t.pt?SECRET,SECRET@SECRET:SECRET#SECRET",
		"https://127.0.0.1/a b?" + strings.Repeat("SECRET", 50),
	}
	lines := []string{
		"ls in.pt --format=URL", "ls in.pt --keep=URL(", "ls in.pt --limit=Depth=URL", "ls in.pt --URL", "ls in.pt -xURL",
		"ls . --member=x/URL", "ls . --variant=URL", "show in.pt w[URL]", "show in.pt w --as=URL", "show in.pt w --threshold=URL",
		"convert in.pt out.pt --top-level-key=URL", "convert in.pt out.pt --keep=URL", "convert in.pt out.pt --drop=URL",
		"convert in.pt out.pt --remap URL", "convert in.pt out.pt --remap URL=x", "convert in.pt out.pt --concat x=URL",
		"convert in.pt out.pt --split URL=a,b", "convert in.pt out.pt --split-at w=URL", "convert in.pt out.pt --stack x=URL",
		"convert in.pt out.pt --unstack URL=x*", "convert in.pt out.pt --cast=URL", "convert in.pt out.pt --to=URL",
		"convert in.pt out.gguf --metadata general.alignment=URL", "gen in.pt --type=URL", "verify ./URL --json", "help x=URL",
	}
	for _, line := range lines {
		for _, url := range urls {
			args := strings.Fields(line)
			for i := range args {
				args[i] = strings.ReplaceAll(args[i], "URL", url)
			}
			out, _ := exec.Command("tensorio", args...).CombinedOutput() // most of these fail
			if strings.Contains(strings.ToUpper(string(out)), "SECRET") {
				t.Errorf("%q prints a secret:\n%s", args, out)
			}
		}
	}
}

func TestAURLGivenForAPathShowsNoSecret(t *testing.T) {
	_, err := registry.Load("https://me:a SECRET@127.0.0.1/a b.pt?key=a SECRET")
	check.Fails(t, err, nil, "https://127.0.0.1/a b.pt: ")
}
