package main

import (
	"context"
	"errors"
	"os/exec"
	"syscall"
	"time"

	"etlctl/internal/fault"
	"etlctl/reconcile"
)

// dial starts a source command, whose standard error is ours. hangUp ends it.
func (a *app) dial(ctx context.Context, command string) (link *reconcile.Link, hangUp func(), err error) {
	const grace = 2 * time.Second
	ctx, cancel := context.WithCancel(ctx)
	cmd := exec.CommandContext(ctx, "sh", "-c", command)
	cmd.Stderr, cmd.WaitDelay = a.errOut, grace
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	// The shell's children outlive a signal to it, and would keep the pipes open.
	cmd.Cancel = func() error { return errors.Join(in.Close(), out.Close(), cmd.Process.Signal(syscall.SIGTERM)) }
	if err = errors.Join(inErr, outErr); err == nil {
		err = cmd.Start()
	}
	if err != nil {
		cancel()
		return nil, nil, fault.Fail("check --source-command", "start the source command: %w", err)
	}
	return reconcile.NewLink(out, in), func() {
		defer cancel()
		defer time.AfterFunc(grace, cancel).Stop()
		// The end of its input ends it. Whatever went wrong before that has been reported.
		_, _ = in.Close(), cmd.Wait()
	}, nil
}
