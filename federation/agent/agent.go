// Package agent is the member-agent program: its flags, and the wiring of its parts.
package agent

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/golang/glog"
	"k8s.io/utils/clock"

	"github.com/atoll-federation/atoll/federation/internal/agentflags"
	"github.com/atoll-federation/atoll/federation/internal/controller/cluster"
	"github.com/atoll-federation/atoll/federation/internal/delivery"
	"github.com/atoll-federation/atoll/federation/internal/follow"
	"github.com/atoll-federation/atoll/federation/internal/leader"
	"github.com/atoll-federation/atoll/federation/internal/program"
	"github.com/atoll-federation/atoll/federation/internal/pull/heartbeat"
	"github.com/atoll-federation/atoll/federation/internal/version"
)

const usage = `Atoll's member-agent runs in a member that the host can't dial. It sends heartbeats to its hosts, elects one,
and keeps that host's Works applied in its own cluster.

Usage:
  member-agent --cluster-name NAME --host-kubeconfig FILE [flags]

Example:
  member-agent --context edge-1 --cluster-name edge-1 --host-kubeconfig host.kubeconfig

Flags:
`

// Main runs the agent until SIGINT or SIGTERM, and returns its exit status: 0 after a clean shutdown, 1 after
// a failure, and 2 for wrong flags. args are those after the program's name.
func Main(args []string) int {
	p := program.Program{Command: "member-agent", Name: "atoll-member-agent", Usage: usage, Flags: agentflags.All()}
	o, err := agentflags.Parse(args)
	if err != nil {
		return p.Refuse(err)
	}
	o.Cluster.UserAgent = p.UserAgent()
	return p.Main(o.Process, func(ctx context.Context, m *program.Monitoring) error { return run(ctx, o, m) })
}

func run(ctx context.Context, o *agentflags.Options, m *program.Monitoring) error {
	config, err := program.LoadConfig("member", o.Kubeconfig, o.Context, "")
	if err != nil {
		return err
	}
	config.UserAgent = o.Cluster.UserAgent
	glog.Infof("Starting %s for the member %s at %s", config.UserAgent, o.ClusterName, config.Host)

	changed := make(chan struct{}, 1)
	tellFollower := func() {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
	var hosts *heartbeat.Hosts
	self, err := cluster.NewSelf(o.ClusterName, config, o.Cluster, clock.RealClock{}, m.Registry, func() {
		hosts.SelfChanged()
		tellFollower()
	})
	if err != nil {
		return err
	}
	hosts, err = heartbeat.NewHosts(heartbeat.Config{
		Member: o.ClusterName, Kubeconfigs: o.HostKubeconfigs, Identity: leader.NewIdentity(),
		Version: version.String(), UserAgent: config.UserAgent, QPS: o.Cluster.QPS, Burst: o.Cluster.Burst,
		Self: self, Clock: clock.RealClock{}, Metrics: m.Registry, LeaderChanged: tellFollower,
	})
	if err != nil {
		return err
	}
	clients, err := newMemberClients(config, o)
	if err != nil {
		return err
	}
	if err := clients.preflight(ctx, o); err != nil {
		return err
	}

	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel()
	running.Go(func() { self.Run(ctx) })
	running.Go(func() { hosts.Run(ctx) })
	go m.RunReadinessCheck(ctx, func(ctx context.Context) error { return clients.checkReady(ctx, o) })

	o.Delivery.Patience = delivery.PatienceFor(o.Cluster)
	// The follower outlasts a lost Lease, with the Works that it has read: their host may be away too.
	var leading atomic.Bool
	member := func() cluster.Member {
		member := self.Member()
		if !leading.Load() {
			member.Session = nil
		}
		return member
	}
	followed := make(chan struct{})
	running.Go(func() {
		defer close(followed)
		follow.Run(ctx, follow.Config{
			Leader: hosts.Leader, Member: member, Changed: changed, Delivery: o.Delivery, Clock: clock.RealClock{}, Metrics: m.Registry,
		})
	})
	lead := func(is bool, phase program.Phase) {
		leading.Store(is)
		hosts.Lead(is)
		m.Enter(phase)
		tellFollower()
	}
	work := func(term context.Context) error {
		lead(true, program.Working)
		defer lead(false, program.StandingBy)
		if <-term.Done(); ctx.Err() != nil {
			<-followed // before the Lease is given up
		}
		return nil
	}
	if !o.LeaderElect {
		return work(ctx)
	}
	m.Enter(program.StandingBy)
	election := leader.Election{Timings: o.Election, Leases: clients.election, Namespace: o.ElectionNamespace, Name: agentflags.Name(o.ClusterName)}
	// The Lease is lost whenever the member's API server is down, which is just when the hosts need to hear
	// from the agent. So it stands for election again, where the controller-manager would exit.
	for {
		if err := election.Run(ctx, work); !errors.Is(err, leader.ErrLost) {
			return err
		}
		glog.Warning("Lost the agents' Lease, so nothing is applied until it is won again; check the member's API server")
	}
}
