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

// interruptible runs a save that Ctrl-C cancels, so that it removes its temporary files.
// At any other time, and the second time, the signal just ends the process.
func interruptible(save func(codec.Option) error) error {
	signals := []os.Signal{syscall.SIGTERM}
	for _, s := range []os.Signal{os.Interrupt, hangup} {
		if !signal.Ignored(s) { // as under nohup
			signals = append(signals, s)
		}
	}
	ctx, stop := signal.NotifyContext(context.Background(), signals...)
	defer stop()
	context.AfterFunc(ctx, stop)
	err := save(codec.Context(ctx))
	if err != nil && ctx.Err() != nil {
		return errInterrupted
	}
	return err
}

// hangup is SIGHUP, which package syscall does not name on every system.
const hangup = syscall.Signal(1)
