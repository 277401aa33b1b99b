// Package process is what the controller-manager and the agent have in common as processes: flags, logging, signals and
// exit statuses (Binary), finding their own cluster (LoadKubeconfig), leader election (Election), and the endpoints
// /healthz, /readyz and /metrics (Monitoring).
//
// It guarantees that:
//   - a replica releases its Lease only after its work has ended;
//   - a request to an endpoint never reaches an API server;
//   - no log level makes client-go log the body of a request or response.
package process

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"strconv"
	"syscall"

	"github.com/golang/glog"
	"github.com/spf13/pflag"
	"k8s.io/klog/v2"

	"github.com/atoll-federation/atoll/federation/internal/config"
)

// The exit statuses of both binaries.
const (
	exitOK      = 0
	exitFailure = 1
	exitUsage   = 2
)

// maxClientVerbosity is the highest level at which client-go logs no bodies, which may contain Secrets.
const maxClientVerbosity = 7

// Binary describes the controller-manager or the agent.
type Binary struct {
	// Command is the name on a command line.
	Command string
	// Name is the name in the user agent and in --version.
	Name string
	// Usage is the help text that precedes the flags.
	Usage string
	Flags *pflag.FlagSet
	// Parse parses and validates the arguments.
	Parse func(args []string) (*config.Config, error)
	// Run does the work, until its context ends or it fails.
	Run func(context.Context, *config.Config, *Monitoring) error
}

// Main runs the binary until SIGINT or SIGTERM. args doesn't include the binary's name. Main returns the exit status: 0
// after a clean shutdown, 1 after a failure, and 2 for invalid flags.
func (b Binary) Main(args []string) int {
	cfg, err := b.Parse(args)
	switch {
	case err != nil:
		fmt.Fprintf(os.Stderr, "%s: %v\nSee %[1]s --help.\n", b.Command, err)
		return exitUsage
	case cfg.PrintHelp:
		fmt.Print(b.Usage, b.Flags.FlagUsagesWrapped(110))
		return exitOK
	case cfg.PrintVersion:
		fmt.Println(b.Name, config.BuildVersion())
		return exitOK
	}
	cfg.UserAgent = b.Name + "/" + config.BuildVersion()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // so that a second signal ends the process at once
	if err := b.run(ctx, cfg); err != nil && ctx.Err() == nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", b.Command, err)
		return exitFailure
	}
	glog.Info("Stopped")
	return exitOK
}

func (b Binary) run(ctx context.Context, cfg *config.Config) error {
	if err := SetupLogging(cfg.Verbosity); err != nil {
		return err
	}
	monitoring := newMonitoring()
	if cfg.HTTPAddress != "" {
		stop, err := monitoring.serve(cfg.HTTPAddress, cfg.Profiling)
		if err != nil {
			return err
		}
		defer stop()
	}
	return b.Run(ctx, cfg, monitoring)
}

// SetupLogging sends the log to stderr, and sets its level for Atoll and for client-go. Call it before logging anything.
func SetupLogging(verbosity int) error {
	// glog registers its flags globally. klog's flags have the same names, so they need their own set.
	klogFlags := flag.NewFlagSet("klog", flag.ContinueOnError)
	klog.InitFlags(klogFlags)
	return errors.Join(
		flag.Set("logtostderr", "true"),
		flag.Set("v", strconv.Itoa(verbosity)),
		klogFlags.Set("v", strconv.Itoa(min(verbosity, maxClientVerbosity))),
	)
}
