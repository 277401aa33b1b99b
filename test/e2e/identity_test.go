package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

func testDuplicateGetsNothing(e *env) {
	m := e.start()
	e.join(eu)
	everywhere := e.federated(spec{}, 1)
	before := e.namespace(eu, everywhere)

	// Its name sorts first, and it is likely made in the same second.
	a := e.audit()
	e.enlist("again", eu)
	e.awaitMember("again", "DuplicateCluster", "registered as eu")
	only := unique("only")
	e.federate(only, spec{Placement: &v1alpha1.Placement{ClusterNames: []string{"again"}}})
	e.awaitSource(only, "NoClusters", 0, 0, "duplicate")
	e.awaitSource(everywhere, "Synced", 1, 1)

	m.stop()
	restarted := e.audit()
	e.start()
	e.settle(eu)
	restarted.wantNoWrites()

	e.unjoin("again")
	e.awaitSource(only, "NoClusters", 0, 0, "not registered: again")
	e.awaitMember("eu", "Healthy")
	e.awaitSource(everywhere, "Synced", 1, 1)
	a.wantNoWrites(eu)
	e.wantUntouched(eu, before)

	e.run("it takes over when the first is deleted", func(e *env) {
		e.enlist("again", eu)
		e.awaitMember("again", "DuplicateCluster")
		e.unjoin("eu")
		e.awaitSource(only, "Synced", 1, 1)
		e.wantUntouched(eu, before)
	})
}

func TestOlderClusterWinsThoughProbedLater(t *testing.T) {
	e := newEnv(t)
	e.register("older", eu.Endpoint, secretData{})
	e.start()
	created := e.awaitMember("older", "InvalidCredentials").CreationTimestamp
	e.eventually("the next second", func() error { return unless(time.Since(created.Time) > time.Second, "not yet") })
	e.join(eu)

	e.setSecret("older", tokenOf(eu))
	e.awaitMember("older", "Healthy")
	e.awaitMember("eu", "DuplicateCluster", "registered as older")
}

func testRebuiltMember(e *env) {
	spare := e.spareMember()
	e.addNode(spare, stringMap{"topology.kubernetes.io/region": "old"})
	m := e.start()
	if e.pull == nil {
		e.register(spare.Name, spare.Endpoint, e.certificateOf(spare))
	} else {
		e.enlist(spare.Name, spare)
		e.shortenLease(spare.Name)
	}
	e.join(eu)
	e.awaitMember(spare.Name, "Healthy")
	name := e.federated(spec{Labels: stringMap{"team": "a"}}, 2)
	clusterID := func() string { return string(e.namespace(spare, "kube-system").UID) }

	e.run("unpinned, it is filled anew", func(e *env) {
		e.rebuild(spare)
		e.awaitLabels(spare, name, stringMap{"team": "a"})
		e.awaitTopology(spare, `0 nodes in "" []`)
		member := e.awaitMember(spare.Name, "Healthy")
		e.wantEqual("cluster ID", clusterID(), member.Status.ClusterID)
		e.awaitEvent(member, "Warning", "Rebuilt")
		e.awaitSource(name, "Synced", 2, 2)
	})

	pinned := clusterID()
	e.patchMember(spare.Name, fmt.Sprintf(`{"spec":{"clusterID":%q}}`, pinned))
	e.awaitMember(spare.Name, "Healthy")
	m.stop()

	if e.pull != nil {
		e.rebuild(spare) // no agent outlasts its cluster, so none can be caught unawares
	} else {
		e.run("pinned, it gets nothing even before a probe notices", func(e *env) {
			m := e.start("--cluster-monitor-period=1h")
			e.federated(spec{}, 2)
			e.rebuild(spare)
			a := e.audit(spare)
			late := unique("late")
			e.federate(late, spec{})
			e.awaitSource(late, "Progressing", 1, 2, "the server is now cluster "+clusterID())
			a.wantNoWrites(spare)
			m.stop()
		})
	}

	e.run("pinned, it is refused at the first probe, until the pin is changed", func(e *env) {
		a := e.audit(spare)
		e.start("--cluster-failure-threshold=100000")
		member := e.awaitMember(spare.Name, "IdentityMismatch", pinned, clusterID())
		e.wantEqual("cluster ID", pinned, member.Status.ClusterID)
		e.awaitProbes(spare, 5)
		a.wantNoWrites(spare)

		e.patchMember(spare.Name, fmt.Sprintf(`{"spec":{"clusterID":%q}}`, clusterID()))
		e.awaitLabels(spare, name, stringMap{"team": "a"})
	})
}

func testSuspensionActsAtOnce(e *env) {
	g := e.gateway(us)
	m := e.start("--cluster-failure-threshold=100000")
	e.join(eu)
	e.joinThrough(g)
	name := e.federated(spec{}, 2)
	before := e.namespace(us, name)

	e.shortenLease("us")
	e.applier(m, "us").refusalsExpected = e.pull != nil
	e.patchMember("us", `{"spec":{"accepted":false}}`)
	e.awaitMember("us", "NotAccepted")
	if e.pull == nil {
		e.eventually("its connections to close", func() error { return unless(g.connections.Load() == 0, "some are open") })
	} else {
		e.applier(m, "us").awaitMetric(`atoll_agent_host_elected{host="1"}`, 0, 0)
	}
	e.patchSource(name, `{"spec":{"labels":{"team":"a"}}}`)
	e.awaitSource(name, "ClusterNotReady", 1, 2, "us", "NotAccepted")
	e.wantUntouched(us, before)

	e.patchMember("us", `{"spec":{"accepted":true}}`)
	e.awaitLabels(us, name, stringMap{"team": "a"})
}
