package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/e2e/framework"
)

func testDuplicateGetsNothing(e *framework.Env) {
	m := e.StartManager()
	e.Join(eu)
	everywhere := e.FederateAndWait(spec{}, 1)
	before := e.GetNamespace(eu, everywhere)

	// Its name sorts first, and it is likely made in the same second.
	a := e.StartAudit()
	e.AddMember("again", eu)
	e.AwaitMember("again", "DuplicateCluster", "registered as eu")
	only := framework.UniqueName("only")
	e.Federate(only, spec{Placement: &v1alpha1.Placement{ClusterNames: []string{"again"}}})
	e.AwaitSource(only, "NoClusters", 0, 0, "duplicate")
	e.AwaitSource(everywhere, "Synced", 1, 1)

	m.Stop()
	restarted := e.StartAudit()
	e.StartManager()
	e.Settle(eu)
	restarted.WantNoWrites()

	e.Unjoin("again")
	e.AwaitSource(only, "NoClusters", 0, 0, "not registered: again")
	e.AwaitMember("eu", "Healthy")
	e.AwaitSource(everywhere, "Synced", 1, 1)
	a.WantNoWrites(eu)
	e.WantNamespaceUnchanged(eu, before)

	e.Run("it takes over when the first is deleted", func(e *framework.Env) {
		e.AddMember("again", eu)
		e.AwaitMember("again", "DuplicateCluster")
		e.Unjoin("eu")
		e.AwaitSource(only, "Synced", 1, 1)
		e.WantNamespaceUnchanged(eu, before)
	})
}

func TestAnOlderClusterDisplacesNoMember(t *testing.T) {
	e := framework.NewEnv(t)
	e.RegisterPush("older", eu.Endpoint, secretData{})
	e.StartManager()
	created := e.AwaitMember("older", "InvalidCredentials").CreationTimestamp
	e.Eventually("the next second", func() error {
		return framework.ErrorUnless(time.Since(created.Time) > time.Second, "not yet")
	})
	e.Join(eu)

	e.SetSecret("older", framework.TokenCredential(eu))
	e.AwaitMember("older", "DuplicateCluster", "registered as eu")
	e.AwaitMember("eu", "Healthy")
}

func testWrongKubeconfig(e *framework.Env) {
	m := e.StartManager()
	e.AddMember("first", eu, func(*server, *user) {})
	e.ShortenLease("first")
	e.AwaitMember("first", "Healthy")
	e.Join(us)
	name := e.FederateAndWait(spec{
		Placement: &v1alpha1.Placement{ClusterNames: []string{"first"}},
		Copies:    []v1alpha1.Copy{e.SetSecretOrigin(e.NewOriginNamespace(), "token", tokenData("one"))},
	}, 1)
	wantUntouched := e.SnapshotMembers(us.Name)
	a := e.StartAudit()

	// The older, unpinned Cluster gets the kubeconfig of another member.
	e.RepointMember("first", us)
	e.AwaitMember("first", "IdentityMismatch", "registered as us")
	m.Stop()
	e.StartManager()
	e.Settle(us)
	e.WantEqual("cluster ID", e.ClusterID(eu), e.AwaitMember("first", "IdentityMismatch").Status.ClusterID)
	wantUntouched(e)

	// Then it gets that of a cluster which is no member.
	e.RepointMember("first", ap)
	e.AwaitMember("first", "IdentityMismatch", "set spec.clusterID to "+e.ClusterID(ap))
	e.Settle(us)
	e.WantEqual("writes to us", []string(nil), a.WritesIn(us, name))
	e.WantEqual("writes to ap", []string(nil), a.WritesIn(ap, name))

	e.PatchMember("first", fmt.Sprintf(`{"spec":{"clusterID":%q}}`, e.ClusterID(ap)))
	e.Object(ap, name, "Secret/token").AwaitField("metadata.name", "token")
}

func testRebuiltMember(e *framework.Env) {
	spare := e.SpareCluster()
	e.AddNode(spare, stringMap{"topology.kubernetes.io/region": "old"})
	m := e.StartManager()
	if !e.IsPull() {
		e.RegisterPush(spare.Name, spare.Endpoint, e.CertificateCredential(spare))
	} else {
		e.AddMember(spare.Name, spare)
		e.ShortenLease(spare.Name)
	}
	e.Join(eu)
	e.AwaitMember(spare.Name, "Healthy")
	name := e.FederateAndWait(spec{Labels: stringMap{"team": "a"}}, 2)
	clusterID := func() string { return string(e.GetNamespace(spare, "kube-system").UID) }

	e.Run("unpinned, it is filled anew", func(e *framework.Env) {
		e.Rebuild(spare)
		e.AwaitLabels(spare, name, stringMap{"team": "a"})
		e.AwaitTopology(spare, `0 nodes in "" []`)
		member := e.AwaitMember(spare.Name, "Healthy")
		e.WantEqual("cluster ID", clusterID(), member.Status.ClusterID)
		e.AwaitEvent(member, "Warning", "Rebuilt")
		e.AwaitSource(name, "Synced", 2, 2)
	})

	pinned := clusterID()
	e.PatchMember(spare.Name, fmt.Sprintf(`{"spec":{"clusterID":%q}}`, pinned))
	e.AwaitMember(spare.Name, "Healthy")
	m.Stop()

	if e.IsPull() {
		e.Rebuild(spare) // an agent dies with its cluster, so the case below has no Pull equivalent
	} else {
		e.Run("pinned, it gets nothing even before a probe notices", func(e *framework.Env) {
			m := e.StartManager("--cluster-monitor-period=1h")
			e.FederateAndWait(spec{}, 2)
			e.Rebuild(spare)
			a := e.StartAudit(spare)
			late := framework.UniqueName("late")
			e.Federate(late, spec{})
			e.AwaitSource(late, "Progressing", 1, 2, "the server is now cluster "+clusterID())
			a.WantNoWrites(spare)
			m.Stop()
		})
	}

	e.Run("pinned, it is refused at the first probe, until the pin is changed", func(e *framework.Env) {
		a := e.StartAudit(spare)
		e.StartManager("--cluster-failure-threshold=100000")
		member := e.AwaitMember(spare.Name, "IdentityMismatch", pinned, clusterID())
		e.WantEqual("cluster ID", pinned, member.Status.ClusterID)
		e.AwaitProbes(spare, 5)
		a.WantNoWrites(spare)

		e.PatchMember(spare.Name, fmt.Sprintf(`{"spec":{"clusterID":%q}}`, clusterID()))
		e.AwaitLabels(spare, name, stringMap{"team": "a"})
	})
}

func testSuspensionActsAtOnce(e *framework.Env) {
	g := e.NewGateway(us)
	m := e.StartManager("--cluster-failure-threshold=100000")
	e.Join(eu)
	e.JoinThrough(g)
	name := e.FederateAndWait(spec{}, 2)
	before := e.GetNamespace(us, name)

	e.ShortenLease("us")
	if e.IsPull() {
		e.Applier(m, "us").ExpectForbidden()
	}
	e.PatchMember("us", `{"spec":{"accepted":false}}`)
	e.AwaitMember("us", "NotAccepted")
	if !e.IsPull() {
		e.Eventually("its connections to close", func() error {
			return framework.ErrorUnless(g.Connections.Load() == 0, "some are open")
		})
	} else {
		e.Applier(m, "us").AwaitMetric(`atoll_agent_host_elected{host="1"}`, 0, 0)
	}
	e.PatchSource(name, `{"spec":{"labels":{"team":"a"}}}`)
	e.AwaitSource(name, "ClusterNotReady", 1, 2, "us", "NotAccepted")
	e.WantNamespaceUnchanged(us, before)

	e.PatchMember("us", `{"spec":{"accepted":true}}`)
	e.AwaitLabels(us, name, stringMap{"team": "a"})
}
