// Command demo tours a federation of three members on this machine, and checks each claim that it makes.
// Run it with make demo.
//
// With a terminal on standard input it then stays up until a signal. Its exit status is 0 only if the
// whole tour held and the controller-manager and the agent ran until they were stopped.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/term"
)

func main() {
	if len(os.Args) > 1 {
		fmt.Fprintln(os.Stderr, "demo: there are no arguments; run it with make demo")
		os.Exit(2)
	}

	// The signals stay caught to the end, so that a second one can't cut the clean-up short.
	ctx, _ := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	// Uncaught, a closed pipe on standard output would end the process and leave the fleet's directory.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	if !run(ctx, term.IsTerminal(int(os.Stdin.Fd()))) {
		os.Exit(1)
	}
}

// run reports whether all went well, and has said why if not.
func run(signalled context.Context, interactive bool) bool {
	ctx, abort := context.WithCancelCause(signalled)
	defer abort(nil)
	d := &demo{abort: abort}

	err := d.tour(ctx)
	if err == nil && interactive {
		d.invite()
		<-ctx.Done()
	}

	// The cause comes first, since a step that was cut short knows only that it was.
	switch cause := context.Cause(ctx); {
	case errors.Is(cause, errEnded):
		err = cause
		d.reportFailure(err)
	case err != nil && cause != nil:
		fmt.Fprintln(os.Stderr, "\nInterrupted before the tour ended.")
	case err != nil:
		d.reportFailure(err)
	}

	if err := d.close(); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		return false
	}
	return err == nil
}
