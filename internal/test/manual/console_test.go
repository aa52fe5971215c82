package manual_test

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tensorio/tensorio/internal/test/check"
)

// A console block is one command, run at the repository's root, and all that it prints.
func TestCommandsPrintWhatIsShown(t *testing.T) {
	if testing.Short() {
		t.Skip("builds the command")
	}
	command := filepath.Join(t.TempDir(), "tensorio.exe")
	if output, err := exec.Command("go", "build", "-o", command, root+"cmd/tensorio").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	blocks := 0
	for _, page := range pages() {
		for _, block := range regexp.MustCompile("(?s)```console\n\\$ tensorio (.*?)\n(.*?)```").FindAllStringSubmatch(read(page), -1) {
			blocks++
			run := exec.Command(command, arguments(block[1])...)
			run.Dir = root
			output, err := run.CombinedOutput()
			check.OK(t, err)
			if string(output) != block[2] {
				t.Errorf("%s: tensorio %s prints\n%s\nbut the page shows\n%s", page, block[1], output, block[2])
			}
		}
	}
	if blocks == 0 {
		t.Error("no console block was found")
	}
}

// arguments splits a command line at the spaces outside single quotes.
func arguments(line string) []string {
	args := regexp.MustCompile(`'[^']*'|\S+`).FindAllString(line, -1)
	for i, arg := range args {
		args[i] = strings.Trim(arg, "'")
	}
	return args
}
