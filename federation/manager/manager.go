// Package manager is the controller-manager program: its flags, and the wiring of its controllers.
package manager

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/golang/glog"

	"github.com/atoll-federation/atoll/federation/internal/leader"
	"github.com/atoll-federation/atoll/federation/internal/logging"
	"github.com/atoll-federation/atoll/federation/internal/managerflags"
	"github.com/atoll-federation/atoll/federation/internal/settings"
	"github.com/atoll-federation/atoll/federation/internal/version"
)

const (
	program = "controller-manager"
	// userAgent names the program in requests and events.
	userAgent = settings.Name

	usage = `Atoll's controller-manager probes the members that are registered on a host cluster, and keeps the
host's FederatedNamespaces, with their profiles and copies, in them.

Usage:
  controller-manager [flags]

Example:
  controller-manager --context host

Flags:
`
)

// Main runs the controller-manager until SIGINT or SIGTERM, and returns its exit status: 0 after a clean
// shutdown, 1 after a failure, and 2 for wrong flags. args are those after the program's name.
func Main(args []string) int {
	o, err := managerflags.Parse(args)
	switch {
	case err != nil:
		fmt.Fprintf(os.Stderr, "%s: %v\nSee %[1]s --help.\n", program, err)
		return 2
	case o.Help:
		fmt.Print(usage, managerflags.All().FlagUsagesWrapped(110))
		return 0
	case o.Version:
		fmt.Println(userAgent, version.String())
		return 0
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // so that a second signal ends the process at once
	if err := run(ctx, o); err != nil && ctx.Err() == nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", program, err)
		return 1
	}
	glog.Info("Stopped")
	return 0
}

func run(ctx context.Context, o *managerflags.Options) error {
	if err := logging.Setup(o.Verbosity); err != nil {
		return err
	}
	o.Cluster.UserAgent = userAgent + "/" + version.String()
	clients, err := newHostClients(o)
	if err != nil {
		return err
	}
	glog.Infof("Starting %s on the host %s", o.Cluster.UserAgent, clients.address)

	m := newMonitoring()
	if o.HTTPAddress != "" {
		stop, err := m.serve(o.HTTPAddress, o.Profiling)
		if err != nil {
			return err
		}
		defer stop()
	}
	if err := clients.preflight(ctx, o); err != nil {
		return err
	}
	o.Delivery.Federation = cmp.Or(o.Delivery.Federation, clients.id)

	work := func(ctx context.Context) error { return runControllers(ctx, o, clients, m) }
	election := leader.Election{Timings: o.Election, Leases: clients.leases, Namespace: o.Namespace, Name: settings.Name, Annotations: o.Settings().Annotations()}
	if o.LeaderElect {
		m.enter(standingBy)
		return election.Run(ctx, work)
	}
	annotating, cancel := context.WithTimeout(ctx, preflightTimeout)
	defer cancel()
	if err := election.Annotate(annotating); err != nil {
		glog.Warningf("atollctl will not know this controller-manager's flags, since they can't be noted on its Lease: %v", err)
	}
	return work(ctx)
}
