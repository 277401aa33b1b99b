package cluster

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/util/flowcontrol"
	"k8s.io/utils/clock"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/federation/internal/pull/heartbeat"
	"github.com/atoll-federation/atoll/util/text"
)

// An announce can have every source placed anew and its status rewritten, so after announceBurst of them in a row, an agent gets one
// read every announcePace.
const (
	announceBurst = 20
	announcePace  = 10 * time.Second
)

var (
	connected   = verdict{metav1.ConditionTrue, v1alpha1.ReasonConnected, "the agent's heartbeats arrive"}
	neverHeard  = verdict{metav1.ConditionUnknown, v1alpha1.ReasonNeverConnected, "the agent has sent no heartbeat yet; check that it runs, and can reach the host"}
	unannounced = verdict{metav1.ConditionUnknown, v1alpha1.ReasonNeverConnected, "the agent has not reported yet; check that it runs, and can reach the host"}
	revoked     = verdict{metav1.ConditionUnknown, v1alpha1.ReasonNotAccepted, "the agent's rights were revoked with spec.accepted: false, and it has sent no heartbeat since"}
)

func silentFor(durations int, duration time.Duration) string {
	return fmt.Sprintf("the agent has sent no heartbeat for %s; check that it runs, and can reach the host", time.Duration(durations)*duration)
}

// pull is the part of a record that only a Pull member has.
type pull struct {
	pin string
	// listener is nil while the Lease is not checked, and duration is what it times.
	listener *heartbeat.Listener
	duration time.Duration
	// owned is whether the member's namespace is its own, and problem is why that can't be set up.
	owned   bool
	problem string

	// announce is the last one that was read. Its ClusterID is empty if none was.
	announce v1alpha1.MemberClusterAnnounceSpec
	pace     flowcontrol.PassiveRateLimiter
	// alive is whether Ready is what the announce says: from a beat until the beats have stopped.
	alive              bool
	connected, imports verdict
	election           model.Election
}

// newPull takes over from the Cluster's status.
func newPull(cluster *v1alpha1.Cluster, c clock.PassiveClock) *pull {
	p := &pull{
		pin:       cluster.Spec.ClusterID,
		problem:   verdictOf(cluster.Status, v1alpha1.ConditionProvisioned, verdict{}).message,
		pace:      flowcontrol.NewTokenBucketPassiveRateLimiterWithClock(float32(1/announcePace.Seconds()), announceBurst, c),
		connected: verdictOf(cluster.Status, v1alpha1.ConditionConnected, neverHeard),
		election:  model.ElectionOf(cluster.Status),
	}
	p.imports = verdictOf(cluster.Status, v1alpha1.ConditionImportsResources, notImporting(p.connected))
	p.alive = p.connected.ready()
	return p
}

// notImporting returns the ImportsResources of a member that is not connected.
func notImporting(connected verdict) verdict {
	return verdict{metav1.ConditionFalse, connected.reason, connected.message}
}

// feel takes in what the listener has found, and reports whether that changes anything.
func (r *record) feel(pulse heartbeat.Pulse) bool {
	p := r.pull
	before, wasAlive := p.connected, p.alive
	switch pulse {
	case heartbeat.Beating:
		p.connected, p.alive = connected, true
	case heartbeat.Late:
		p.connected = verdict{metav1.ConditionFalse, v1alpha1.ReasonDisconnected, silentFor(heartbeat.LateAfter, p.duration)}
	case heartbeat.Stopped:
		p.alive = false
		r.health = health{verdict: verdict{metav1.ConditionUnknown, v1alpha1.ReasonLeaseUpdateStopped, silentFor(heartbeat.StoppedAfter, p.duration)}}
		return true
	}
	return p.connected != before || p.alive != wasAlive
}

// believe lets the announce stand in for a probe.
func (r *record) believe(hostID string) {
	p := r.pull
	r.seenID = p.announce.ClusterID
	if r.seenID != "" {
		p.election, p.imports = electionIn(p.announce, hostID)
	} else if p.imports.status == metav1.ConditionFalse && p.imports.reason != v1alpha1.ReasonNotElectedLeader {
		_, p.imports = electionIn(p.announce, hostID)
	}
	if !p.connected.ready() {
		p.imports = notImporting(p.connected)
	}
	switch failure := p.announce.Failure; {
	case !p.alive || r.seenID == "":
	case failure != nil:
		v := notReady(failure.Reason, "the agent reports: %s", failure.Message)
		r.health = health{verdict: v, last: v}
	default:
		r.health = health{verdict: healthy, last: healthy}
	}
}

// learnAnnounce copies the member's facts, unless they are another cluster's. They are an agent's words.
func (r *record) learnAnnounce() {
	a := r.pull.announce
	if r.seenID == "" || r.seenID != r.id() {
		return
	}
	r.facts.AgentVersion, r.facts.MultipleHosts = text.Line(a.AgentVersion, maxFact), a.MultipleHosts
	r.facts.KubernetesVersion = cmp.Or(text.Line(a.KubernetesVersion, maxFact), r.facts.KubernetesVersion)
	r.facts.Region = cmp.Or(text.Line(a.Region, validation.LabelValueMaxLength), r.facts.Region)
	r.nodesProblem = text.Message(a.NodesProblem)
	if a.NodeCount == nil && len(a.Zones) == 0 {
		return
	}
	var zones []string
	for _, zone := range a.Zones {
		zones = append(zones, text.Line(zone, validation.LabelValueMaxLength))
	}
	slices.Sort(zones)
	r.facts.Zones, r.facts.NodeCount = slices.Compact(zones), a.NodeCount
}

// isServed reports whether the name is known to stand for the cluster that was announced.
func (r *record) isServed() bool {
	p := r.pull
	return p.owned && r.holds && r.seenID == r.id() && (p.pin == "" || p.pin == r.seenID)
}
