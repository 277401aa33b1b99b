package e2e

import (
	"fmt"
	"testing"

	"github.com/atoll-federation/atoll/test/internal/testbed"
)

// TestInstalledDeployment has the chart's own flags, and so its patience.
func TestInstalledDeployment(t *testing.T) {
	e := newEnv(t)
	deployed := e.deploy()
	for _, c := range fleet.Members {
		e.joinByAtollctl(c)
	}

	e.run("a hung member holds up no other, and catches up", func(e *env) {
		name := e.federated(spec{}, 3)
		e.hang(us)
		e.patchSource(name, `{"spec":{"labels":{"team":"a"}}}`)
		e.awaitLabels(eu, name, stringMap{"team": "a"})
		e.awaitLabels(ap, name, stringMap{"team": "a"})
		e.awaitSource(name, "ClusterNotReady", 2, 3, "us", "Unreachable")
		e.check(us.Resume())
		e.awaitLabels(us, name, stringMap{"team": "a"})
		e.awaitSource(name, "Synced", 3, 3)
	})

	e.run("killing the leader loses no change and deletes nothing", func(e *env) {
		e.killLeaderAmidChanges(func() { deployed.killLeader(e) })
	})
}

func (e *env) killLeaderAmidChanges(kill func()) {
	e.Helper()
	e.amidChanges(func(change func()) {
		killed := e.leader()
		kill()
		// Had the Lease been released, the next changes would have a leader from the start.
		e.wantEqual("the Lease's holder", killed, e.leader())
		change()
		e.eventually("a new leader", func() error { return unless(e.leader() != killed, "there is none") })
	})
}

// amidChanges changes sources before and after disrupt, and whenever that calls change. It then checks that every
// change has reached all three members, and that nothing was deleted.
func (e *env) amidChanges(disrupt func(change func())) {
	e.Helper()
	a := e.audit()
	idle := e.moveIn(eu, e.federated(e.furnished("Delete", "Delete"), 3))
	profile := e.newProfile(profileSpec{Manifests: e.manifests(quotaOfPods(0))})
	edited := e.federated(spec{Profiles: []string{profile}, DeletionPolicy: "Delete"}, 3)
	uid := e.namespace(eu, edited).UID

	// No change hides an earlier one's loss, but for the profile's.
	labels, added := stringMap{}, []string(nil)
	change := func() {
		for range 8 {
			name := unique("added")
			labels[name], added = "yes", append(added, name)
			e.federate(name, e.furnished("Delete", "Delete"))
			e.patchSource(edited, fmt.Sprintf(`{"spec":{"labels":{%q:"yes"}}}`, name))
			e.setProfile(profile, profileSpec{Manifests: e.manifests(quotaOfPods(len(added)))})
		}
	}
	change()
	disrupt(change)
	change()

	for _, name := range append(added, edited, idle.name) {
		e.awaitSource(name, "Synced", 3, 3)
	}
	for _, c := range fleet.Members {
		e.awaitLabels(c, edited, labels)
		e.object(c, edited, "ResourceQuota/default").await("spec.hard.pods", fmt.Sprint(len(added)))
		for _, name := range added {
			e.object(c, name, "ConfigMap/settings").get()
			e.object(c, name, "NetworkPolicy/deny").get()
		}
	}
	a.wantNoDeletes(append([]*testbed.Cluster{host}, fleet.Members...)...)
	e.wantFate(intact, idle)
	e.wantEqual("UID", uid, e.namespace(eu, edited).UID)
}
