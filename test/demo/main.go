// Command demo tours a federation of three members on this machine, and checks each statement that it makes. Run it
// with make demo, or with make demo-docker for pods that run as containers.
//
// If standard input is a terminal, the federation then stays up until a signal. The exit status is 0 only if every
// check passed and none of Atoll's local processes exited early.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/term"
)

func main() {
	inDocker := flag.Bool("docker", false, "Run the API servers and the pods as Docker containers.")
	flag.Parse()
	if flag.NArg() > 0 {
		fmt.Fprintln(os.Stderr, "demo: there are no arguments; run it with make demo or make demo-docker")
		os.Exit(2)
	}

	// The signals stay caught to the end, so that a second one can't cut the clean-up short.
	ctx, _ := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	// Uncaught, a closed pipe on standard output would end the process and leave the fleet's directory.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	if !run(ctx, *inDocker, term.IsTerminal(int(os.Stdin.Fd()))) {
		os.Exit(1)
	}
}

// run reports whether the demo succeeded. If not, it has printed the reason.
func run(signalled context.Context, inDocker, interactive bool) bool {
	ctx, abort := context.WithCancelCause(signalled)
	defer abort(nil)
	d := &demo{abort: abort}
	d.platform = &processes{demo: d}
	if inDocker {
		d.platform = &containers{demo: d}
	}

	err := d.tour(ctx)
	if err == nil && interactive {
		d.invite()
		<-ctx.Done()
	}

	// The cause takes precedence, because an interrupted step only knows that its context was cancelled.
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
