package cluster

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

var later = epoch.Add(time.Hour)

func condition(kind string, v verdict, since time.Time) metav1.Condition {
	return metav1.Condition{Type: kind, Status: v.status, Reason: v.reason, Message: v.message, ObservedGeneration: 1, LastTransitionTime: metav1.NewTime(since)}
}

// statusOfA is the status of cluster "a" with the given conditions.
func statusOfA(conditions ...metav1.Condition) v1alpha1.ClusterStatus {
	return v1alpha1.ClusterStatus{
		Conditions: conditions, ClusterID: "a", KubernetesVersion: "v1.34.3", Region: "eu", Zones: []string{"eu-a"}, NodeCount: new(int32(1)),
	}
}

func TestRecord(t *testing.T) {
	type status = v1alpha1.ClusterStatus
	var (
		unhealthy = verdict{"False", "Unhealthy", "etcd failed"}
		mismatch  = verdict{"False", "IdentityMismatch", "the server is cluster b, but spec.clusterID pins a; if the member was rebuilt, update the pin"}
		wasUp     = condition("Ready", up, epoch)
		wasDown   = condition("Ready", down, epoch)
		foreign   = condition("Backup", verdict{"True", "Done", "set by another controller"}, epoch)
		forbidden = verdict{"False", "ListFailed", "nodes is forbidden"}
		pinned    = v1alpha1.ClusterSpec{ClusterID: "a"}
		inUS      = topologyOf(current("us", "us-a"), nil)
	)
	// Each case restarts from the old status, and sees its probe often enough to pass any threshold.
	for name, test := range map[string]struct {
		old     status
		spec    v1alpha1.ClusterSpec
		probe   outcome
		survey  survey
		want    status
		session bool
	}{
		"a new Cluster has never connected": {
			want: status{Conditions: []metav1.Condition{condition("Ready", unknown, later)}},
		},
		"a restart leaves a Ready member Ready, but unwritten until it is probed": {
			old: statusOfA(wasUp), want: statusOfA(wasUp),
		},
		"a restart leaves a down member down, and its nodes forbidden": {
			old:  statusOfA(condition("NodesListed", forbidden, epoch), wasDown),
			want: statusOfA(condition("NodesListed", forbidden, epoch), wasDown),
		},
		"a restart leaves a mismatch": {
			old: statusOfA(condition("Ready", mismatch, epoch)), spec: pinned, probe: outcome{up, "b"},
			want: statusOfA(condition("Ready", mismatch, epoch)),
		},
		"the same news changes nothing": {
			old: statusOfA(wasUp), spec: pinned, probe: outcome{up, "a"}, survey: survey{id: "a", version: "v1.34.3", nodes: topologyOf(current("eu", "eu-a"))},
			want: statusOfA(wasUp), session: true,
		},
		"the old status has other conditions than the new": {
			old: statusOfA(foreign, condition("NodesListed", forbidden, epoch)), probe: outcome{up, "a"}, survey: survey{id: "a", nodes: topologyOf(current("eu", "eu-a"))},
			want: statusOfA(foreign, condition("Ready", up, later)), session: true,
		},
		"a new status moves the transition time, and keeps the facts": {
			old: statusOfA(foreign, wasUp), probe: outcome{verdict: down}, want: statusOfA(foreign, condition("Ready", down, later)),
		},
		"a new reason doesn't move the transition time": {
			old: statusOfA(wasDown), probe: outcome{verdict: unhealthy}, want: statusOfA(condition("Ready", unhealthy, epoch)),
		},
		"a failed survey keeps the last values": {
			old: statusOfA(wasUp), probe: outcome{up, "a"}, survey: survey{id: "a", failure: "timed out"}, want: statusOfA(wasUp), session: true,
		},
		"a failed first listing is reported": {
			probe: outcome{up, "a"}, survey: survey{id: "a", failure: "timed out"},
			want: status{ClusterID: "a", Conditions: []metav1.Condition{
				condition("Ready", up, later), condition("NodesListed", verdict{"False", "ListFailed", "timed out"}, later),
			}},
			session: true,
		},
		"forbidden nodes are reported beside Ready": {
			old: statusOfA(wasUp), probe: outcome{up, "a"}, survey: survey{id: "a", refusal: "nodes is forbidden"},
			want: statusOfA(wasUp, condition("NodesListed", forbidden, later)), session: true,
		},
		"with no nodes, only the region stays": {
			old: statusOfA(wasUp), probe: outcome{up, "a"}, survey: survey{id: "a", version: "v1.35.0", nodes: topologyOf()},
			want: status{Conditions: []metav1.Condition{wasUp}, ClusterID: "a", KubernetesVersion: "v1.35.0", Region: "eu", NodeCount: new(int32(0))}, session: true,
		},
		"a rebuilt member loses the old one's facts": {
			old: statusOfA(wasUp, condition("NodesListed", forbidden, epoch)), probe: outcome{up, "b"}, survey: survey{id: "a", version: "v1.34.3", nodes: inUS},
			want: status{Conditions: []metav1.Condition{wasUp}, ClusterID: "b"}, session: true,
		},
		"another cluster than the pinned one teaches nothing": {
			old: statusOfA(wasUp), spec: pinned, probe: outcome{up, "b"}, survey: survey{id: "b", version: "v1.35.0", nodes: inUS},
			want: statusOfA(condition("Ready", mismatch, later)),
		},
		"a new Cluster doesn't take an ID that its pin refuses": {
			spec: pinned, probe: outcome{up, "b"}, want: status{Conditions: []metav1.Condition{condition("Ready", mismatch, later)}},
		},
		"an updated pin accepts the rebuilt member": {
			old: statusOfA(condition("Ready", mismatch, epoch)), spec: v1alpha1.ClusterSpec{ClusterID: "b"}, probe: outcome{up, "b"}, survey: survey{id: "b", nodes: inUS},
			want:    status{Conditions: []metav1.Condition{condition("Ready", up, later)}, ClusterID: "b", Region: "us", Zones: []string{"us-a"}, NodeCount: new(int32(2))},
			session: true,
		},
		"a suspension outweighs a passed probe": {
			old: statusOfA(wasUp), spec: v1alpha1.ClusterSpec{Accepted: new(false)}, probe: outcome{up, "a"},
			want: statusOfA(condition("Ready", verdict{"False", "NotAccepted", "the member was suspended with spec.accepted: false, and has not passed its probes since"}, later)),
		},
	} {
		t.Run(name, func(t *testing.T) {
			cluster := &v1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{Generation: 1}, Spec: test.spec, Status: test.old}
			cached := cluster.DeepCopy()
			r := newRecord(cluster, later)
			for i := 0; i < 3 && test.probe != (outcome{}); i++ {
				r.health, r.seenID = r.health.observe(test.probe.verdict, Thresholds{3, 3}), test.probe.id
			}
			r.survey = test.survey
			r.learn(test.spec.ClusterID)
			r.ready = r.judge(test.spec, r)

			check(t, "status", test.want, r.status(cluster, later))
			check(t, "has a session", test.session, r.member(&v1alpha1.Cluster{}).Session != nil)
			check(t, "the cached Cluster", cached, cluster)
		})
	}
}

func TestOutranks(t *testing.T) {
	for name, test := range map[string]struct{ first, second record }{
		"the older, even against the holder": {record{name: "z", created: epoch}, record{name: "a", created: epoch.Add(time.Second), holds: true}},
		"in one second, the holder":          {record{name: "z", created: epoch, holds: true}, record{name: "a", created: epoch}},
		"in one second with no holder, name": {record{name: "a", created: epoch}, record{name: "z", created: epoch.In(time.FixedZone("", 3600))}},
		"in one second with two holders":     {record{name: "a", created: epoch, holds: true}, record{name: "z", created: epoch, holds: true}},
	} {
		t.Run(name, func(t *testing.T) {
			check(t, "each outranks the other", []bool{true, false}, []bool{test.first.outranks(&test.second), test.second.outranks(&test.first)})
		})
	}
}

func TestASessionLastsAsLongAsItsConnectionAndIdentity(t *testing.T) {
	for name, test := range map[string]struct {
		change func(*record)
		same   bool
	}{
		"a new region":    {func(r *record) { r.facts.Region = "us" }, true},
		"new credentials": {func(r *record) { r.conn = &connection{} }, false},
		"a new identity":  {func(r *record) { r.seenID, r.facts.ClusterID = "b", "b" }, false},
		"an outage": {func(r *record) {
			r.ready = down
			r.published, r.ready = r.member(&v1alpha1.Cluster{}), up
		}, false},
	} {
		t.Run(name, func(t *testing.T) {
			r := &record{ready: up, conn: &connection{}, seenID: "a", facts: statusOfA()}
			r.published = r.member(&v1alpha1.Cluster{})
			before := r.published.Session
			test.change(r)
			after := r.member(&v1alpha1.Cluster{}).Session
			if before == nil || after == nil {
				t.Fatalf("the sessions are %v and %v, want two", before, after)
			}
			check(t, "the same session", test.same, before == after)
		})
	}
}
