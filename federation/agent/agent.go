// Package agent is the member-agent program: its flags, and the wiring of its parts.
package agent

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/golang/glog"
	"k8s.io/utils/clock"

	"github.com/atoll-federation/atoll/federation/internal/config"
	"github.com/atoll-federation/atoll/federation/internal/controller/cluster"
	"github.com/atoll-federation/atoll/federation/internal/delivery"
	"github.com/atoll-federation/atoll/federation/internal/member"
	"github.com/atoll-federation/atoll/federation/internal/process"
	pullagent "github.com/atoll-federation/atoll/federation/internal/pull/agent"
	"github.com/atoll-federation/atoll/federation/internal/pull/heartbeat"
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
	p := process.Binary{Command: "member-agent", Name: "atoll-member-agent", Usage: usage, Flags: config.AgentFlags()}
	cfg, err := config.ParseAgent(args)
	if err != nil {
		return p.Refuse(err)
	}
	cfg.UserAgent = p.UserAgent()
	return p.Main(cfg, func(ctx context.Context, m *process.Monitoring) error { return run(ctx, cfg, m) })
}

func run(ctx context.Context, cfg *config.Config, m *process.Monitoring) error {
	restConfig, err := process.LoadConfig("member", cfg.Kubeconfig, cfg.Context, "")
	if err != nil {
		return err
	}
	restConfig.UserAgent = cfg.UserAgent
	glog.Infof("Starting %s for the member %s at %s", restConfig.UserAgent, cfg.ClusterName, restConfig.Host)

	changed := make(chan struct{}, 1)
	tellFollower := func() {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
	var hosts *heartbeat.Hosts
	self, err := cluster.NewSelf(cfg.ClusterName, restConfig, cluster.OptionsFrom(cfg), clock.RealClock{}, m.Registry, func() {
		hosts.SelfChanged()
		tellFollower()
	})
	if err != nil {
		return err
	}
	hosts, err = heartbeat.NewHosts(heartbeat.Config{
		Member: cfg.ClusterName, Kubeconfigs: cfg.HostKubeconfigs, Identity: process.NewIdentity(),
		Version: config.BuildVersion(), UserAgent: restConfig.UserAgent, QPS: cfg.MemberQPS, Burst: cfg.MemberBurst,
		Self: self, Clock: clock.RealClock{}, Metrics: m.Registry, LeaderChanged: tellFollower,
	})
	if err != nil {
		return err
	}
	clients, err := newMemberClients(restConfig, cfg)
	if err != nil {
		return err
	}
	if err := clients.preflight(ctx, cfg); err != nil {
		return err
	}

	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel()
	running.Go(func() { self.Run(ctx) })
	running.Go(func() { hosts.Run(ctx) })
	go m.RunReadinessCheck(ctx, func(ctx context.Context) error { return clients.checkReady(ctx, cfg) })

	// The follower outlasts a lost Lease, with the Works that it has read: their host may be away too.
	var leading atomic.Bool
	handle := func() member.Handle {
		member := self.Member()
		if !leading.Load() {
			member.Session = nil
		}
		return member
	}
	followed := make(chan struct{})
	running.Go(func() {
		defer close(followed)
		pullagent.Run(ctx, pullagent.Config{
			Leader: hosts.Leader, Member: handle, Changed: changed, Delivery: delivery.OptionsFrom(cfg), Clock: clock.RealClock{}, Metrics: m.Registry,
		})
	})
	lead := func(is bool, phase process.Phase) {
		leading.Store(is)
		hosts.Lead(is)
		m.Enter(phase)
		tellFollower()
	}
	work := func(term context.Context) error {
		lead(true, process.Working)
		defer lead(false, process.StandingBy)
		if <-term.Done(); ctx.Err() != nil {
			<-followed // before the Lease is given up
		}
		return nil
	}
	if !cfg.LeaderElect {
		return work(ctx)
	}
	m.Enter(process.StandingBy)
	election := process.Election{Timings: process.TimingsFrom(cfg), Leases: clients.election, Namespace: cfg.LeaderElectNamespace, Name: config.AgentName(cfg.ClusterName)}
	// The Lease is lost whenever the member's API server is down, which is just when the hosts need to hear
	// from the agent. So it stands for election again, where the controller-manager would exit.
	for {
		if err := election.Run(ctx, work); !errors.Is(err, process.ErrLeaseLost) {
			return err
		}
		glog.Warning("Lost the agents' Lease, so nothing is applied until it is won again; check the member's API server")
	}
}
