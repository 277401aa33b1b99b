// Package manager is the controller-manager program: its flags, and the wiring of its controllers.
package manager

import (
	"cmp"
	"context"

	"github.com/golang/glog"

	"github.com/atoll-federation/atoll/federation/internal/leader"
	"github.com/atoll-federation/atoll/federation/internal/managerflags"
	"github.com/atoll-federation/atoll/federation/internal/program"
	"github.com/atoll-federation/atoll/federation/internal/settings"
)

const (
	// userAgent names the program in requests and events.
	userAgent = settings.Name

	usage = `Atoll's controller-manager probes the members that are registered on a host cluster, and keeps the
host's FederatedNamespaces and FederatedWorkloads in them. It moves a workload when it or its member fails.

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
	p := program.Program{Command: "controller-manager", Name: userAgent, Usage: usage, Flags: managerflags.All()}
	o, err := managerflags.Parse(args)
	if err != nil {
		return p.Refuse(err)
	}
	o.Cluster.UserAgent = p.UserAgent()
	return p.Main(o.Process, func(ctx context.Context, m *program.Monitoring) error { return run(ctx, o, m) })
}

func run(ctx context.Context, o *managerflags.Options, m *program.Monitoring) error {
	clients, err := newHostClients(o)
	if err != nil {
		return err
	}
	glog.Infof("Starting %s on the host %s", o.Cluster.UserAgent, clients.address)
	if err := clients.preflight(ctx, o); err != nil {
		return err
	}
	o.Delivery.Federation = cmp.Or(o.Delivery.Federation, clients.id)
	go m.RunReadinessCheck(ctx, func(ctx context.Context) error { return clients.checkReady(ctx, o) })

	work := func(ctx context.Context) error { return runControllers(ctx, o, clients, m) }
	election := leader.Election{Timings: o.Election, Leases: clients.leases, Namespace: o.Namespace, Name: settings.Name, Annotations: o.Settings().Annotations()}
	if o.LeaderElect {
		m.Enter(program.StandingBy)
		return election.Run(ctx, work)
	}
	annotating, cancel := context.WithTimeout(ctx, preflightTimeout)
	defer cancel()
	if err := election.Annotate(annotating); err != nil {
		glog.Warningf("atollctl will not know this controller-manager's flags, since they can't be noted on its Lease: %v", err)
	}
	return work(ctx)
}
