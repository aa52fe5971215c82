package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"

	"github.com/tensorio/tensorio/codec"
)

var errInterrupted = errors.New("interrupted; nothing was written")

// interrupted is canceled by Ctrl-C during a save. It also stops requests to URLs.
var interrupted, interrupt = context.WithCancel(context.Background())

// interruptible runs a save to path that Ctrl-C cancels, so that it removes its temporary files.
// A second Ctrl-C waits for that too. At any other time the signal just ends the process.
func interruptible(path string, save func(codec.Option) error) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() && !info.IsDir() {
		return save(nil) // a pipe has no temporary file, and a write to it may block for ever
	}
	signals := []os.Signal{syscall.SIGTERM}
	for _, s := range []os.Signal{os.Interrupt, hangup} {
		if !signal.Ignored(s) { // as under nohup
			signals = append(signals, s)
		}
	}
	ctx, stop := signal.NotifyContext(context.Background(), signals...)
	defer stop()
	defer context.AfterFunc(ctx, interrupt)()
	err := save(codec.Context(ctx))
	if err != nil && ctx.Err() != nil {
		return errInterrupted
	}
	return err
}

// hangup is SIGHUP, which package syscall does not name on every system.
const hangup = syscall.Signal(1)
