package cluster

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/controller"
	"github.com/atoll-federation/atoll/federation/internal/controller/cluster/agentaccess"
	"github.com/atoll-federation/atoll/federation/internal/member"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/federation/internal/pull/heartbeat"
)

// edge reconciles one Pull member by hand. The listener's clock stands still, so pulses are the test's.
type edge struct {
	t        *testing.T
	c        *Controller
	cluster  v1alpha1.Cluster
	announce *v1alpha1.MemberClusterAnnounce
	member   member.Handle
}

func newEdge(t *testing.T) *edge {
	e := &edge{t: t, cluster: v1alpha1.Cluster{
		ObjectMeta: metav1.ObjectMeta{Name: "edge", CreationTimestamp: metav1.NewTime(epoch)},
		Spec:       v1alpha1.ClusterSpec{Mode: v1alpha1.ClusterModePull},
	}}
	e.restart()
	return e
}

func (e *edge) MemberChanged(m member.Handle) { e.member = m }
func (*edge) MemberRemoved(string)            {}

func (e *edge) restart() {
	host := controller.Host{ID: "host", Clock: clocktesting.NewFakeClock(epoch), Metrics: prometheus.NewRegistry()}
	c := &Controller{host: host, observer: e, records: map[string]*record{}, queue: controller.NewQueue(host, "Cluster"), metrics: newMetrics(host.Metrics)}
	r := c.recordFor(&e.cluster)
	r.firstSeen, e.c = epoch.Add(-time.Hour), c
	e.t.Cleanup(func() {
		r.disconnect()
		c.monitors.Wait()
	})
}

func (e *edge) says(spec v1alpha1.MemberClusterAnnounceSpec) {
	e.announce = &v1alpha1.MemberClusterAnnounce{Spec: spec}
}

// expect checks, after some pulses, the reasons of Ready, Connected and ImportsResources, and whether the
// member is served.
func (e *edge) expect(want string, pulses ...heartbeat.Pulse) {
	e.t.Helper()
	for _, pulse := range pulses {
		e.c.records["edge"].feel(pulse)
	}
	_, e.cluster.Status = e.c.reconcile(&e.cluster, access{namespace: agentaccess.State{Listed: true, Owned: true, Announce: e.announce}})
	var got []string
	for _, c := range e.cluster.Status.Conditions {
		got = append(got, c.Reason)
	}
	if e.member.WorksAllowed {
		got = append(got, "served")
	}
	check(e.t, "the member", want, strings.Join(got, " "))
}

func (e *edge) expectTerms(clusterID string, refused bool) {
	e.t.Helper()
	terms := e.c.termsFor(e.c.records["edge"], &e.cluster)
	check(e.t, "the terms' cluster and refusal", []any{clusterID, refused}, []any{terms.ClusterID, terms.Refusal != ""})
}

// rival registers a younger Push member that holds an ID.
func (e *edge) rival(id string) {
	e.c.records["push"] = &record{name: "push", created: epoch.Add(time.Hour), holds: true, facts: v1alpha1.ClusterStatus{ClusterID: id}}
}

func TestPullMember(t *testing.T) {
	type spec = v1alpha1.MemberClusterAnnounceSpec
	const well = "Healthy Connected ElectedLeader served"
	for name, test := range map[string]func(*edge){
		"silence ends Connected and then Ready, and its Works stay": func(e *edge) {
			e.expect("Healthy Disconnected Disconnected served", heartbeat.Late)
			e.expect("LeaseUpdateStopped Disconnected Disconnected served", heartbeat.Stopped)
			e.expect(well, heartbeat.Beating)
		},
		"a restart changes nothing, in any state": func(e *edge) {
			for _, pulse := range []heartbeat.Pulse{heartbeat.Beating, heartbeat.Late, heartbeat.Stopped} {
				e.c.records["edge"].feel(pulse)
				state := access{namespace: agentaccess.State{Listed: true, Owned: true, Announce: e.announce}}
				_, e.cluster.Status = e.c.reconcile(&e.cluster, state)
				e.restart()
				for _, a := range []access{{}, state} {
					_, status := e.c.reconcile(&e.cluster, a)
					check(e.t, "the status", e.cluster.Status, status)
				}
			}
		},
		"the agent's probe decides Ready": func(e *edge) {
			e.says(spec{ClusterID: "a", LeaderClusterID: "host", Failure: &v1alpha1.ProbeFailure{Reason: "Unhealthy", Message: "etcd\x1b\nfailed"}})
			e.expect("Unhealthy Connected ElectedLeader served")
			check(e.t, "the message", "the agent reports: etcd failed", e.cluster.Status.Conditions[0].Message)
		},
		"a suspension holds until the next beat": func(e *edge) {
			e.cluster.Spec.Accepted = new(false)
			e.expect("NotAccepted NotAccepted NotAccepted")
			e.expectTerms("a", true)
			e.cluster.Spec.Accepted = nil
			e.expect("NotAccepted NotAccepted NotAccepted served")
			e.expect(well, heartbeat.Beating)
		},
		"a standby knows that it is one": func(e *edge) {
			e.says(spec{ClusterID: "a", LeaderClusterID: "other", Standby: true})
			e.expect("Healthy Connected NotElectedLeader served")
			e.expect("Healthy Disconnected Disconnected served", heartbeat.Late)
			check(e.t, "elections", []model.Election{model.Standby, model.Standby}, []model.Election{e.member.Election, model.ElectionOf(e.cluster.Status)})
			e.says(spec{ClusterID: "a", LeaderClusterID: "other"})
			e.expect("Healthy Connected NotElectedLeader served", heartbeat.Beating)
			check(e.t, "elections", []model.Election{model.Returning, model.Returning}, []model.Election{e.member.Election, model.ElectionOf(e.cluster.Status)})
		},
		"other hosts and a cordon show, and outlast a restart": func(e *edge) {
			e.cluster.Spec.Unschedulable = true
			e.says(spec{ClusterID: "a", LeaderClusterID: "host", MultipleHosts: true})
			e.expect(well)
			e.restart()
			_, status := e.c.reconcile(&e.cluster, access{})
			check(e.t, "the flags", []bool{true, true, true}, []bool{status.MultipleHosts, e.member.MultipleHosts, e.member.Unschedulable})
			e.says(spec{ClusterID: "a", LeaderClusterID: "host"})
			e.expect(well)
			check(e.t, "the flags with one host", []bool{false, false}, []bool{e.cluster.Status.MultipleHosts, e.member.MultipleHosts})
		},
		"a beat is heard by the host's clock, whatever the agent's says": func(e *edge) {
			renew := func(at time.Time) {
				e.c.LeaseChanged("edge", heartbeat.LeaseOf(&coordinationv1.Lease{
					ObjectMeta: metav1.ObjectMeta{UID: "lease"}, Spec: coordinationv1.LeaseSpec{RenewTime: &metav1.MicroTime{Time: at}},
				}))
			}
			renew(epoch.Add(time.Hour))
			check(e.t, "heard before a renewal", time.Time{}, e.c.Heard("edge"))
			e.c.host.Clock.(*clocktesting.FakeClock).Step(time.Second)
			renew(epoch.Add(2 * time.Hour))
			eventually(e.t, "the beat to be heard", func() bool { return e.c.Heard("edge").Equal(epoch.Add(time.Second)) })
		},
		"another cluster is refused by the pin": func(e *edge) {
			e.cluster.Spec.ClusterID = "a"
			e.says(spec{ClusterID: "b", Region: "elsewhere"})
			e.expect("IdentityMismatch Connected NoLeaderElected")
			e.expectTerms("a", false)
			check(e.t, "the region", "eu", e.cluster.Status.Region)
		},
		"without a pin, it is the member rebuilt": func(e *edge) {
			e.says(spec{ClusterID: "b"})
			e.expect("Healthy Connected NoLeaderElected served")
			e.expectTerms("b", false)
			check(e.t, "the region", "", e.cluster.Status.Region)
		},
		"an agent's word displaces no younger member": func(e *edge) {
			e.rival("b")
			e.says(spec{ClusterID: "b"})
			e.expect("DuplicateCluster Connected NoLeaderElected")
			e.expectTerms("", true)
		},
		"an operator's pin does": func(e *edge) {
			e.rival("b")
			e.cluster.Spec.ClusterID = "b"
			e.says(spec{ClusterID: "b"})
			e.expect("Healthy Connected NoLeaderElected served")
		},
		"a flood of announces is paced": func(e *edge) {
			for region := range 31 {
				e.says(spec{ClusterID: "a", LeaderClusterID: "host", Region: strconv.Itoa(region)})
				e.expect(well)
			}
			check(e.t, "the region", "18", e.cluster.Status.Region)
			e.c.host.Clock.(*clocktesting.FakeClock).Step(announcePace)
			e.expect(well)
			check(e.t, "the region 10 s later", "30", e.cluster.Status.Region)
		},
	} {
		t.Run(name, func(t *testing.T) {
			e := newEdge(t)
			e.expect("NeverConnected NeverConnected NeverConnected")
			e.says(spec{ClusterID: "a", LeaderClusterID: "host", Region: "eu"})
			e.expect("NeverConnected NeverConnected NeverConnected served")
			e.expect(well, heartbeat.Beating)
			test(e)
		})
	}
}
