// Package program is the frame around the controller-manager and the agent: help, signals, exit status, the
// log, the HTTP endpoints, and finding the cluster that the program runs for.
package program

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/golang/glog"
	"github.com/spf13/pflag"

	"github.com/atoll-federation/atoll/federation/internal/logging"
	"github.com/atoll-federation/atoll/federation/internal/sharedflags"
	"github.com/atoll-federation/atoll/federation/internal/version"
)

// Program describes one of the two.
type Program struct {
	// Command is its name on a command line, and Name that in requests and events.
	Command, Name string
	// Usage is the help text before the Flags.
	Usage string
	Flags *pflag.FlagSet
}

// UserAgent returns the program's name and version.
func (p Program) UserAgent() string {
	return p.Name + "/" + version.String()
}

// Refuse reports wrong flags, and returns the exit status for them.
func (p Program) Refuse(err error) int {
	fmt.Fprintf(os.Stderr, "%s: %v\nSee %[1]s --help.\n", p.Command, err)
	return 2
}

// Main calls run with a context that SIGINT or SIGTERM ends. It returns 0 after a clean shutdown, and 1 after
// a failure.
func (p Program) Main(flags sharedflags.Process, run func(context.Context, *Monitoring) error) int {
	switch {
	case flags.Help:
		fmt.Print(p.Usage, p.Flags.FlagUsagesWrapped(110))
		return 0
	case flags.Version:
		fmt.Println(p.Name, version.String())
		return 0
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // so that a second signal ends the process at once
	if err := monitored(ctx, flags, run); err != nil && ctx.Err() == nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", p.Command, err)
		return 1
	}
	glog.Info("Stopped")
	return 0
}

func monitored(ctx context.Context, flags sharedflags.Process, run func(context.Context, *Monitoring) error) error {
	if err := logging.Setup(flags.Verbosity); err != nil {
		return err
	}
	m := newMonitoring()
	if flags.HTTPAddress != "" {
		stop, err := m.serve(flags.HTTPAddress, flags.Profiling)
		if err != nil {
			return err
		}
		defer stop()
	}
	return run(ctx, m)
}
