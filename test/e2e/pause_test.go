package e2e

import (
	"github.com/atoll-federation/atoll/test/internal/testbed"
)

// backlog has a source for each thing that a pause must hold back in one member.
type backlog struct {
	member                                             *testbed.Cluster
	idle, edited, drifted, pruned, deselected, deleted tenancy
	// added is created during the pause.
	added string
}

// newBacklog needs ap as a member, where the deselected source stays.
func (e *env) newBacklog(c *testbed.Cluster) *backlog {
	e.Helper()
	b := &backlog{member: c, added: unique("added")}
	for _, t := range b.all() {
		s := e.furnished("DeleteContents", "DeleteContents", c.Name)
		if t == &b.deselected {
			s.Placement.ClusterNames = []string{c.Name, "ap"}
		}
		t.name = unique("paused")
		e.federate(t.name, s)
	}
	for _, t := range b.all() {
		e.awaitVerdict(t.name, "Synced")
		*t = e.moveIn(c, t.name)
	}
	return b
}

func (b *backlog) all() []*tenancy {
	return []*tenancy{&b.idle, &b.edited, &b.drifted, &b.pruned, &b.deselected, &b.deleted}
}

func (e *env) pileUp(b *backlog, addPaused bool) {
	e.Helper()
	added := e.furnished("", "", b.member.Name)
	added.Paused = addPaused
	e.federate(b.added, added)
	e.patchSource(b.edited.name, `{"spec":{"labels":{"team":"a"}}}`)
	e.object(b.member, b.drifted.name, "ConfigMap/settings").patch(`{"data":{"level":"debug"}}`)
	e.setManifests(b.pruned.name, settings)
	e.placeOnlyIn(b.deselected.name, "ap")
	e.requestDeletion(b.deleted.name)
}

// awaitHeldBack waits for each source to say what waits. A removal says so with its own reason.
func (e *env) awaitHeldBack(b *backlog, removalReason string) {
	e.Helper()
	e.awaitSource(b.added, "Paused", 0, 1, b.member.Name+" Namespace/", "creation")
	e.awaitSource(b.edited.name, "Paused", 0, 1, b.member.Name+" Namespace/", "update")
	e.awaitSource(b.drifted.name, "Paused", 0, 1, b.member.Name+" ConfigMap/settings", "update")
	e.awaitSource(b.pruned.name, "Paused", 0, 1, b.member.Name+" NetworkPolicy/deny", "can't be deleted")
	// A removal with no time set is not on its way.
	e.awaitSource(b.deselected.name, removalReason, 1, 1, "once the pause has ended")
	e.awaitSource(b.deleted.name, removalReason, 0, 0, "once the pause has ended")
}

func (e *env) awaitCaughtUp(b *backlog) {
	e.Helper()
	e.awaitFinalized(b.deleted.name)
	for _, name := range []string{b.added, b.idle.name, b.edited.name, b.drifted.name, b.pruned.name, b.deselected.name} {
		e.awaitSource(name, "Synced", 1, 1)
	}
	e.awaitLabels(b.member, b.added, nil)
	e.awaitLabels(b.member, b.edited.name, stringMap{"team": "a"})
	e.object(b.member, b.drifted.name, "ConfigMap/settings").await("data.level", "info")
	e.object(b.member, b.pruned.name, "NetworkPolicy/deny").awaitGone()
	e.wantFate(emptied, b.deselected, b.deleted)
	e.wantFate(intact, b.idle)
}

func testPausedSourcesAndMembers(e *env) {
	e.start(noDelay, noCrowd)
	e.join(eu, us, ap)
	bySource, byMember := e.newBacklog(eu), e.newBacklog(us)
	for _, t := range bySource.all() {
		e.patchSource(t.name, `{"spec":{"paused":true}}`)
		e.awaitVerdict(t.name, "Paused")
	}
	e.patchMember("us", `{"spec":{"paused":true}}`)
	e.awaitMember("us", "Healthy")

	a := e.audit()
	e.pileUp(bySource, true)
	e.pileUp(byMember, false)
	e.awaitHeldBack(bySource, "Paused")
	e.awaitHeldBack(byMember, "DeletionPending")
	e.awaitProbes(us, 10)
	a.wantNoWrites(eu, us, ap)
	e.awaitMember("us", "Healthy")
	e.awaitSource(bySource.idle.name, "Paused", 1, 1)
	e.awaitSource(byMember.idle.name, "Synced", 1, 1)

	// Neither pause holds up another source or another member.
	both := unique("both")
	e.federate(both, e.furnished("", "", "eu", "us"))
	e.awaitSource(both, "Paused", 1, 2, "us Namespace/")
	e.awaitLabels(eu, both, nil)

	for _, t := range bySource.all() {
		e.patchSource(t.name, `{"spec":{"paused":false}}`)
	}
	e.patchSource(bySource.added, `{"spec":{"paused":false}}`)
	e.patchMember("us", `{"spec":{"paused":false}}`)
	e.awaitCaughtUp(bySource)
	e.awaitCaughtUp(byMember)
	e.awaitSource(both, "Synced", 2, 2)
}

func testPausedFleet(e *env) {
	m := e.start()
	e.join(eu, ap)
	b := e.newBacklog(eu)
	m.stop()

	a := e.audit()
	m = e.start(noDelay, "--paused")
	e.pileUp(b, false)
	e.awaitHeldBack(b, "Paused")
	e.awaitSource(b.idle.name, "Paused", 1, 1)
	e.awaitProbes(eu, 10)
	m.stop()
	a.wantNoWrites(eu, ap)

	e.start(noDelay)
	e.awaitCaughtUp(b)
}
