// Package python runs scripts under the interpreter that TENSORIO_PYTHON names,
// which must have NumPy, PyTorch, SciPy, safetensors and PyYAML.
package python

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
)

// Command returns the command that runs the interpreter with args.
func Command(ctx context.Context, args ...string) (*exec.Cmd, error) {
	return CommandOf(ctx, "TENSORIO_PYTHON", args...)
}

// CommandOf is Command for the interpreter that another variable names.
func CommandOf(ctx context.Context, variable string, args ...string) (*exec.Cmd, error) {
	interpreter := os.Getenv(variable)
	if interpreter == "" {
		return nil, errors.New(variable + " is not set: name a Python that has the reference tools, or run make crosscheck")
	}
	cmd := exec.CommandContext(ctx, interpreter, args...)
	cmd.Env = append(os.Environ(), "PYTHONDONTWRITEBYTECODE=1", "PYTHONUTF8=1")
	return cmd, nil
}

// Run runs a script and returns its standard output. The error of a script that
// fails holds its standard error.
func Run(ctx context.Context, script string, args ...string) ([]byte, error) {
	cmd, err := Command(ctx, append([]string{script}, args...)...)
	if err != nil {
		return nil, err
	}
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return out, fmt.Errorf("%s: %w\n%s", script, err, stderr.Bytes())
	}
	return out, nil
}
