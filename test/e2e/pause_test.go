package e2e

import (
	"github.com/atoll-federation/atoll/test/e2e/framework"
	"github.com/atoll-federation/atoll/test/internal/testbed"
)

// backlog has a source for each thing that a pause must hold back in one member.
type backlog struct {
	member                                             *testbed.Cluster
	idle, edited, drifted, pruned, deselected, deleted framework.TeamNamespace
	// added is created during the pause.
	added string
}

// newBacklog needs ap as a member, where the deselected source stays.
func newBacklog(e *framework.Env, c *testbed.Cluster) *backlog {
	e.Helper()
	b := &backlog{member: c, added: framework.UniqueName("added")}
	for _, t := range b.all() {
		s := e.SampleSpec("DeleteContents", "DeleteContents", c.Name)
		if t == &b.deselected {
			s.Placement.ClusterNames = []string{c.Name, "ap"}
		}
		t.Name = framework.UniqueName("paused")
		e.Federate(t.Name, s)
	}
	for _, t := range b.all() {
		e.AwaitSourceReason(t.Name, "Synced")
		*t = e.AddTeamObject(c, t.Name)
	}
	return b
}

func (b *backlog) all() []*framework.TeamNamespace {
	return []*framework.TeamNamespace{&b.idle, &b.edited, &b.drifted, &b.pruned, &b.deselected, &b.deleted}
}

func makeBacklogChanges(e *framework.Env, b *backlog, addPaused bool) {
	e.Helper()
	added := e.SampleSpec("", "", b.member.Name)
	added.Paused = addPaused
	e.Federate(b.added, added)
	e.PatchSource(b.edited.Name, `{"spec":{"labels":{"team":"a"}}}`)
	e.Object(b.member, b.drifted.Name, "ConfigMap/settings").Patch(`{"data":{"level":"debug"}}`)
	e.SetManifests(b.pruned.Name, framework.SettingsConfigMap)
	e.PlaceOnlyIn(b.deselected.Name, "ap")
	e.DeleteSource(b.deleted.Name)
}

// awaitHeldBack waits until each source reports what the pause holds back. Removals have the reason removalReason.
func awaitHeldBack(e *framework.Env, b *backlog, removalReason string) {
	e.Helper()
	e.AwaitSource(b.added, "Paused", 0, 1, b.member.Name+" Namespace/", "creation")
	e.AwaitSource(b.edited.Name, "Paused", 0, 1, b.member.Name+" Namespace/", "update")
	e.AwaitSource(b.drifted.Name, "Paused", 0, 1, b.member.Name+" ConfigMap/settings", "update")
	e.AwaitSource(b.pruned.Name, "Paused", 0, 1, b.member.Name, "NetworkPolicy/deny")
	// A paused removal has no deletion time.
	e.AwaitSource(b.deselected.Name, removalReason, 1, 1, "once the pause has ended")
	e.AwaitSource(b.deleted.Name, removalReason, 0, 0, "once the pause has ended")
}

func awaitCaughtUp(e *framework.Env, b *backlog) {
	e.Helper()
	e.AwaitSourceGone(b.deleted.Name)
	for _, name := range []string{b.added, b.idle.Name, b.edited.Name, b.drifted.Name, b.pruned.Name, b.deselected.Name} {
		e.AwaitSource(name, "Synced", 1, 1)
	}
	e.AwaitLabels(b.member, b.added, nil)
	e.AwaitLabels(b.member, b.edited.Name, stringMap{"team": "a"})
	e.Object(b.member, b.drifted.Name, "ConfigMap/settings").AwaitField("data.level", "info")
	e.Object(b.member, b.pruned.Name, "NetworkPolicy/deny").AwaitGone()
	e.WantState(framework.Emptied, b.deselected, b.deleted)
	e.WantState(framework.Intact, b.idle)
}

func testPausedSourcesAndMembers(e *framework.Env) {
	e.StartManager(framework.NoDeletionDelay, framework.LargeDeletionBudget)
	e.Join(eu, us, ap)
	bySource, byMember := newBacklog(e, eu), newBacklog(e, us)
	for _, t := range bySource.all() {
		e.PatchSource(t.Name, `{"spec":{"paused":true}}`)
		e.AwaitSourceReason(t.Name, "Paused")
	}
	e.PatchMember("us", `{"spec":{"paused":true}}`)
	e.AwaitMember("us", "Healthy")

	a := e.StartAudit()
	makeBacklogChanges(e, bySource, true)
	makeBacklogChanges(e, byMember, false)
	awaitHeldBack(e, bySource, "Paused")
	awaitHeldBack(e, byMember, "DeletionPending")
	e.AwaitProbes(us, 10)
	a.WantNoWrites(eu, us, ap)
	e.AwaitMember("us", "Healthy")
	e.AwaitSource(bySource.idle.Name, "Paused", 1, 1)
	e.AwaitSource(byMember.idle.Name, "Synced", 1, 1)

	// Neither pause holds up another source or another member.
	both := framework.UniqueName("both")
	e.Federate(both, e.SampleSpec("", "", "eu", "us"))
	e.AwaitSource(both, "Paused", 1, 2, "us Namespace/")
	e.AwaitLabels(eu, both, nil)

	for _, t := range bySource.all() {
		e.PatchSource(t.Name, `{"spec":{"paused":false}}`)
	}
	e.PatchSource(bySource.added, `{"spec":{"paused":false}}`)
	e.PatchMember("us", `{"spec":{"paused":false}}`)
	awaitCaughtUp(e, bySource)
	awaitCaughtUp(e, byMember)
	e.AwaitSource(both, "Synced", 2, 2)
}

func testPausedFleet(e *framework.Env) {
	m := e.StartManager()
	e.Join(eu, ap)
	b := newBacklog(e, eu)
	m.Stop()

	a := e.StartAudit()
	m = e.StartManager(framework.NoDeletionDelay, "--paused")
	makeBacklogChanges(e, b, false)
	awaitHeldBack(e, b, "Paused")
	e.AwaitSource(b.idle.Name, "Paused", 1, 1)
	e.AwaitProbes(eu, 10)
	m.Stop()
	a.WantNoWrites(eu, ap)

	e.StartManager(framework.NoDeletionDelay)
	awaitCaughtUp(e, b)
}
