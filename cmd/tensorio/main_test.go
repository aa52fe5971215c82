package main

import (
	"bytes"
	"errors"
	"fmt"
	"image/png"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// fixtures is the folder of the files that Python made.
const fixtures = "../../testdata"

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"tensorio": main}) }

func needCommand(t *testing.T) {
	if err := exec.Command("tensorio", "--version").Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		t.Skip("the test binary cannot start itself, as under an emulator:", err)
	}
}

func TestScripts(t *testing.T) {
	needCommand(t)
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata/script",
		RequireExplicitExec: true,
		UpdateScripts:       os.Getenv("UPDATE_SCRIPTS") != "",
		Setup: func(env *testscript.Env) error {
			all, err := filepath.Abs(fixtures)
			env.Setenv("DATA", all)
			return errors.Join(err, os.CopyFS(env.WorkDir, os.DirFS(fixtures+"/command")))
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits, "spoil": spoil, "pixel": pixel},
	})
}

// exits STATUS ARG... runs the command, and wants that exit status.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	err := ts.Exec("tensorio", args[1:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || strconv.Itoa(exit.ExitCode()) != args[0] {
		ts.Fatalf("got %v, want exit status %s", err, args[0])
	}
}

// spoil FILE TEXT flips a bit where the file has that text.
func spoil(ts *testscript.TestScript, _ bool, args []string) {
	data := []byte(ts.ReadFile(args[0]))
	data[bytes.Index(data, []byte(args[1]))] ^= 1
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), data, 0o666))
}

// pixel FILE X Y prints a picture's size, and its colour there.
func pixel(ts *testscript.TestScript, _ bool, args []string) {
	picture, err := png.Decode(bytes.NewReader([]byte(ts.ReadFile(args[0]))))
	ts.Check(err)
	var x, y int
	_, err = fmt.Sscan(args[1]+" "+args[2], &x, &y)
	ts.Check(err)
	fmt.Fprintln(ts.Stdout(), picture.Bounds().Max, picture.At(x, y))
}
