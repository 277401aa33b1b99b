// Package process is the frame around the controller-manager and the agent: help, signals, exit status, the
// log, the HTTP endpoints, and finding the cluster that the program runs for.
package process

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/golang/glog"
	"github.com/spf13/pflag"

	"github.com/atoll-federation/atoll/federation/internal/config"
)

// Binary describes one of the two.
type Binary struct {
	// Command is its name on a command line, and Name that in requests and events.
	Command, Name string
	// Usage is the help text before the Flags.
	Usage string
	Flags *pflag.FlagSet
}

// UserAgent returns the program's name and version.
func (p Binary) UserAgent() string {
	return p.Name + "/" + config.BuildVersion()
}

// Refuse reports wrong flags, and returns the exit status for them.
func (p Binary) Refuse(err error) int {
	fmt.Fprintf(os.Stderr, "%s: %v\nSee %[1]s --help.\n", p.Command, err)
	return 2
}

// Main calls run with a context that SIGINT or SIGTERM ends. It returns 0 after a clean shutdown, and 1 after
// a failure.
func (p Binary) Main(cfg *config.Config, run func(context.Context, *Monitoring) error) int {
	switch {
	case cfg.PrintHelp:
		fmt.Print(p.Usage, p.Flags.FlagUsagesWrapped(110))
		return 0
	case cfg.PrintVersion:
		fmt.Println(p.Name, config.BuildVersion())
		return 0
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // so that a second signal ends the process at once
	if err := monitored(ctx, cfg, run); err != nil && ctx.Err() == nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", p.Command, err)
		return 1
	}
	glog.Info("Stopped")
	return 0
}

func monitored(ctx context.Context, cfg *config.Config, run func(context.Context, *Monitoring) error) error {
	if err := SetupLogging(cfg.Verbosity); err != nil {
		return err
	}
	m := newMonitoring()
	if cfg.HTTPAddress != "" {
		stop, err := m.serve(cfg.HTTPAddress, cfg.Profiling)
		if err != nil {
			return err
		}
		defer stop()
	}
	return run(ctx, m)
}
