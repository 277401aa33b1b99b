package workload

import (
	"testing"
	"time"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/expect"
)

func (w *world) foresee() Outlook {
	s := Snapshot{
		Options: Options{Kinds: testKinds, DeletionDelay: deletionDelay, MaxPendingDeletions: 10}, Federation: "fed", HostID: "host", Now: w.clock.Now(),
		Namespaces: map[string]*v1alpha1.FederatedNamespace{"team": w.fedns}, Sources: map[string]*v1alpha1.FederatedWorkload{"team/web": w.source},
	}
	for _, site := range w.sites {
		s.Members = append(s.Members, site.Member)
	}
	return Foresee(s, nil)["team/web"]
}

func TestForeseesWhatTheControllerThenDoes(t *testing.T) {
	w := newWorld(t, 3, "scheduling: {clusterCount: 3, replicaMode: Divided}")
	for _, change := range []func(){
		func() {},
		func() { w.in("a").broken = true; w.run(s).edit("scheduling: {clusterCount: 2}") },
		func() { w.run(ages).request("b", "true") },
	} {
		change()
		intents := w.foresee().Intents
		w.run(s)
		for _, site := range w.sites {
			intent, held := intents[site.Name], site.order.Bundle
			if intent.Removal == nil && (held == nil != (intent.Bundle == nil) || held != nil && !held.Equal(intent.Bundle)) {
				t.Fatalf("%s: foresaw %+v, and the lane has %+v", site.Name, intent.Bundle, held)
			}
		}
	}
}

func TestForeseeExplainsEveryMember(t *testing.T) {
	w := single(t, 5, "")
	w.edit("placement: {clusterNames: [a, b, c, d]}")
	w.in("a").broken, w.in("c").Unschedulable = true, true
	w.in("d").die()
	due := w.clock.Now().Add(31 * s)
	out := w.run(20 * s).foresee()
	expect.Equal(t, "why", map[string]string{
		"a": "picked for clusterCount, and picks are sticky; the member is in clusterNames",
		"b": "the member is not needed, since enough other members are picked",
		"c": "the member is unschedulable",
		"d": "the member is not Ready",
		"e": "the member is not in clusterNames",
	}, out.Why)
	expect.Equal(t, "due", map[string]time.Time{"a": due}, out.Due)
}
