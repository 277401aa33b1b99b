// Package agent is the agent's controller: it puts the Works of the elected host into a lane to the agent's
// own cluster, and reports the results in their statuses.
//
// It guarantees that:
//   - a Work that vanishes, or a host that is left, deletes nothing;
//   - nothing is deleted without the host's answer to a question that was asked for that very bundle;
//   - while the host is away, the Works that were last read are kept in force;
//   - a status is written only when it changes, and a restart changes none by itself.
package agent

import (
	"context"
	"slices"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/utils/clock"

	"github.com/atoll-federation/atoll/federation/internal/delivery"
	"github.com/atoll-federation/atoll/federation/internal/member"
	"github.com/atoll-federation/atoll/federation/internal/pull/heartbeat"
)

// Config is what Run works with.
type Config struct {
	// Leader returns the elected host or nil, and Member the agent's cluster. Changed says that either may
	// have a new answer. A Member with no Session is not written to.
	Leader  func() *heartbeat.Leader
	Member  func() member.Handle
	Changed <-chan struct{}

	// Delivery needs Workers and Patience. The host gives the rest.
	Delivery delivery.Options
	Clock    clock.WithDelayedExecution
	Metrics  prometheus.Registerer
}

// Run follows each elected host in turn, and never two at once. It returns once ctx has ended and nothing
// is written any more.
func Run(ctx context.Context, config Config) {
	var f *follower
	stop := func() {}
	defer func() { stop() }()
	for {
		leader, member := config.Leader(), config.Member()
		if leader != nil && leader.Terms.ClusterID != member.ClusterID {
			leader = nil // the cluster was replaced, and the election has yet to hear
		}
		if f != nil && !isSame(f.leader, leader) {
			stop()
			f, stop = nil, func() {}
		}
		if leader != nil {
			member.Paused = leader.Terms.Paused
			if f == nil {
				f = newFollower(config, leader, leader.Namespace(), member)
				stop = background(ctx, f.run)
			}
			f.dispatcher.MemberChanged(member)
		}
		select {
		case <-ctx.Done():
			return
		case <-config.Changed:
		}
	}
}

// isSame reports whether a follower of one leader can go on for the other, which may be nil.
func isSame(a, b *heartbeat.Leader) bool {
	return b != nil && a.Connection == b.Connection && a.Terms.ClusterID == b.Terms.ClusterID &&
		a.Terms.Federation == b.Terms.Federation && slices.Equal(a.Terms.Kinds, b.Terms.Kinds) &&
		slices.Equal(a.Terms.WorkloadKinds, b.Terms.WorkloadKinds)
}

func background(ctx context.Context, run func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { run(ctx) })
	return func() {
		cancel()
		running.Wait()
	}
}
