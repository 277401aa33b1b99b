package cluster

import (
	"cmp"
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/controller/cluster/agentaccess"
	"github.com/atoll-federation/atoll/federation/internal/pull/heartbeat"
)

// listingPoll is how often a Pull member is looked at while the namespaces are still being listed.
const listingPoll = 100 * time.Millisecond

// Terms are the settings that an agent takes from its host.
type Terms struct {
	Federation string
	// Kinds are those that may be deleted, as Kind.group.
	Kinds []string
	// WorkloadKinds are the same for workloads.
	WorkloadKinds []string
	// Paused is set if the whole fleet is.
	Paused bool
}

func (c *Controller) syncPull(ctx context.Context, cluster *v1alpha1.Cluster) error {
	namespace, keepErr := c.keeper.Keep(ctx, cluster)
	switch {
	case namespace.Listed:
	case namespace.Problem == "":
		c.queue.DeliverAfter(cluster.Name, listingPoll)
	default:
		c.queue.DeliverAfter(cluster.Name, c.options.MonitorPeriod)
	}
	r, status := c.reconcile(cluster, access{namespace: namespace})
	var answerErr error
	if namespace.Owned {
		answerErr = c.keeper.Answer(ctx, r.name, c.termsFor(r, cluster))
	}
	return errors.Join(keepErr, answerErr, c.report(ctx, r, cluster, status))
}

func (c *Controller) termsFor(r *record, cluster *v1alpha1.Cluster) v1alpha1.MemberClusterAnnounceStatus {
	c.mu.Lock()
	defer c.mu.Unlock()
	terms := v1alpha1.MemberClusterAnnounceStatus{
		HostClusterID: c.host.ID, Federation: c.options.Terms.Federation,
		Kinds: c.options.Terms.Kinds, WorkloadKinds: c.options.Terms.WorkloadKinds,
		HealthPath: c.options.HealthPath, Paused: c.options.Terms.Paused || cluster.Spec.Paused,
	}
	if r.holds {
		terms.ClusterID = r.id()
	}
	terms.ClusterID = cmp.Or(cluster.Spec.ClusterID, terms.ClusterID)
	switch {
	case !isAccepted(cluster.Spec):
		terms.Refusal = "the member is suspended with spec.accepted: false"
	case r.ready.reason == v1alpha1.ReasonDuplicateCluster:
		// Which member it is, is none of this agent's business.
		terms.Refusal = "this cluster is already registered under another name"
	}
	return terms
}

// NamespaceChanged implements agentaccess.Observer.
func (c *Controller) NamespaceChanged(member string) {
	c.queue.Deliver(member)
}

// LeaseChanged implements agentaccess.Observer. A beat wakes no worker.
func (c *Controller) LeaseChanged(member string, lease heartbeat.Lease) {
	c.mu.Lock()
	defer c.mu.Unlock()
	r := c.records[member]
	if r == nil || r.pull == nil {
		c.queue.Deliver(member) // it may keep a namespace from going
		return
	}
	if r.pull.listener != nil && r.pull.owned {
		r.pull.listener.See(lease)
	}
	if lease.Duration != r.pull.duration {
		c.queue.Deliver(member)
	}
}

// Everything below needs the controller's lock held.

// hear is connect for a Pull member: it makes r's listener match the Cluster, and reads the announce.
func (c *Controller) hear(r *record, cluster *v1alpha1.Cluster, namespace agentaccess.State) {
	p := r.pull
	if p.pin = cluster.Spec.ClusterID; namespace.Listed || namespace.Problem != "" {
		p.owned, p.problem = namespace.Owned, namespace.Problem
	}
	if !isAccepted(cluster.Spec) {
		p.listener, p.alive, p.connected, p.imports = nil, false, revoked, notImporting(revoked)
		return
	}
	if p.connected == revoked && r.id() == "" && namespace.Listed && namespace.Announce == nil {
		p.connected, r.health = neverHeard, health{verdict: unannounced}
	}
	if duration := heartbeat.DurationOf(cluster.Spec); namespace.Listed && (p.listener == nil || p.duration != duration) {
		c.listen(r, duration)
	}
	if p.listener != nil {
		p.listener.See(namespace.Lease)
	}
	if a := namespace.Announce; a != nil && !equality.Semantic.DeepEqual(a.Spec, p.announce) {
		if p.pace.TryAccept() {
			p.announce = a.Spec
		} else {
			c.queue.DeliverAfter(r.name, announcePace/10)
		}
	}
	r.believe(c.host.ID)
}

// listen starts the member's grace anew.
func (c *Controller) listen(r *record, duration time.Duration) {
	if r.stopMonitor != nil {
		r.stopMonitor()
	}
	ctx, cancel := context.WithCancel(context.Background())
	beats := c.metrics.beats.WithLabelValues(r.name)
	listener := heartbeat.NewListener(heartbeat.ListenerConfig{
		Duration: duration,
		Clock:    c.host.Clock,
		Silent:   r.pull.connected.reason == v1alpha1.ReasonNeverConnected || r.health.verdict.reason == v1alpha1.ReasonLeaseUpdateStopped && !r.pull.alive,
		Read:     func(ctx context.Context) (heartbeat.Lease, error) { return c.keeper.ReadLease(ctx, r.name) },
		Found: func(pulse heartbeat.Pulse) {
			c.update(ctx, r, func() bool {
				if pulse == heartbeat.Beating {
					beats.Inc()
					c.heard.Store(r.name, c.host.Clock.Now())
				}
				return r.feel(pulse)
			})
		},
	})
	r.stopMonitor, r.pull.listener, r.pull.duration = cancel, listener, duration
	c.monitors.Go(func() { listener.Run(ctx) })
}
