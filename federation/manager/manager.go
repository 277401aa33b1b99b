// Package manager is the controller-manager program: its flags, and the wiring of its controllers.
package manager

import (
	"cmp"
	"context"

	"github.com/golang/glog"

	"github.com/atoll-federation/atoll/federation/internal/config"
	"github.com/atoll-federation/atoll/federation/internal/process"
)

const (
	// userAgent names the program in requests and events.
	userAgent = config.ManagerName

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
	p := process.Binary{Command: "controller-manager", Name: userAgent, Usage: usage, Flags: config.ManagerFlags()}
	cfg, err := config.ParseManager(args)
	if err != nil {
		return p.Refuse(err)
	}
	cfg.UserAgent = p.UserAgent()
	return p.Main(cfg, func(ctx context.Context, m *process.Monitoring) error { return run(ctx, cfg, m) })
}

func run(ctx context.Context, cfg *config.Config, m *process.Monitoring) error {
	clients, err := newHostClients(cfg)
	if err != nil {
		return err
	}
	glog.Infof("Starting %s on the host %s", cfg.UserAgent, clients.address)
	if err := clients.preflight(ctx, cfg); err != nil {
		return err
	}
	cfg.FederationName = cmp.Or(cfg.FederationName, clients.id)
	go m.RunReadinessCheck(ctx, func(ctx context.Context) error { return clients.checkReady(ctx, cfg) })

	work := func(ctx context.Context) error { return runControllers(ctx, cfg, clients, m) }
	election := process.Election{Timings: process.TimingsFrom(cfg), Leases: clients.leases, Namespace: cfg.Namespace, Name: config.ManagerName, Annotations: cfg.LeaseAnnotations()}
	if cfg.LeaderElect {
		m.Enter(process.StandingBy)
		return election.Run(ctx, work)
	}
	annotating, cancel := context.WithTimeout(ctx, preflightTimeout)
	defer cancel()
	if err := election.Annotate(annotating); err != nil {
		glog.Warningf("atollctl will not know this controller-manager's flags, since they can't be noted on its Lease: %v", err)
	}
	return work(ctx)
}
