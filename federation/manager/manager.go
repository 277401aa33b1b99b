// Package manager is the controller-manager binary. It connects to the host, checks it, waits to become the leader, and
// then runs the controllers. It contains only wiring.
package manager

import (
	"cmp"
	"context"

	"github.com/golang/glog"
	"github.com/spf13/pflag"

	"github.com/atoll-federation/atoll/federation/internal/config"
	"github.com/atoll-federation/atoll/federation/internal/process"
)

const usage = `Atoll's controller-manager probes the members that are registered on a host cluster, and keeps the
host's FederatedNamespaces and FederatedWorkloads in them. It moves a workload when it or its member fails.

Usage:
  controller-manager [flags]

Example:
  controller-manager --context host

Flags:
`

// Main runs the controller-manager until SIGINT or SIGTERM. args doesn't include the binary's name. Main returns the exit
// status: 0 after a clean shutdown, 1 after a failure, and 2 for invalid flags.
func Main(args []string) int {
	binary := process.Binary{
		Command: "controller-manager",
		Name:    config.ManagerName,
		Usage:   usage,
		Flags:   Flags(),
		Parse:   config.ParseManager,
		Run:     run,
	}
	return binary.Main(args)
}

// Flags returns the controller-manager's flags with their defaults, for help and reference.
func Flags() *pflag.FlagSet {
	return config.ManagerFlags()
}

func run(ctx context.Context, cfg *config.Config, monitoring *process.Monitoring) error {
	clients, err := newHostClients(cfg)
	if err != nil {
		return err
	}
	glog.Infof("Starting %s on the host %s", cfg.UserAgent, clients.address)
	hostID, err := clients.preflight(ctx, cfg)
	if err != nil {
		return err
	}
	cfg.FederationName = cmp.Or(cfg.FederationName, hostID)
	go monitoring.RunReadinessCheck(ctx, func(ctx context.Context) error { return clients.checkReady(ctx, cfg) })

	work := func(ctx context.Context) error { return runControllers(ctx, cfg, clients, hostID, monitoring) }
	if !cfg.LeaderElect {
		publishConfig(ctx, cfg, clients.election)
		return work(ctx)
	}
	monitoring.SetPhase(process.StandingBy)
	return clients.election.Run(ctx, cfg.LeaseAnnotations(), work)
}

// publishConfig writes the Config to the Lease, for atollctl. With leader election, acquiring the Lease does that.
func publishConfig(ctx context.Context, cfg *config.Config, election *process.Election) {
	ctx, cancel := context.WithTimeout(ctx, preflightTimeout)
	defer cancel()
	if err := election.Annotate(ctx, cfg.LeaseAnnotations()); err != nil {
		glog.Warningf("atollctl will not know this controller-manager's flags, since its Lease can't be written: %v", err)
	}
}
