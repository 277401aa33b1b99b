package e2e

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/e2e/framework"
	"github.com/atoll-federation/atoll/test/internal/testbed"
)

// lastRelease is the commit from which TestUpgradeFromLastRelease upgrades.
const lastRelease = "f79d1409b751d9a891d3065b6d6583ec9d76dd26"

// TestUpgradeFromLastRelease fills the Push member eu and the Pull member us with the binaries of the last release, and
// then upgrades one component at a time. The upgrade must write nothing to what was delivered, and must neither repeat
// nor lose a failover that is in progress. The host is a spare cluster, because the test replaces its CRDs.
func TestUpgradeFromLastRelease(t *testing.T) {
	e := framework.NewEnv(t)
	h := e.SpareCluster()
	e = e.WithHost(h)
	old := e.WithRelease(lastRelease)
	flags := []string{framework.NoDeletionDelay, framework.LargeDeletionBudget, fastEvictions}

	old.InstallOn(h)
	manager := old.StartManagerNoElection(flags...)
	old.RunFakeKubelets(eu, us)
	old.JoinWithAtollctl(eu)
	e.Cleanup(func() { e.Atollctl("unjoin", eu.Name, "--member-context", eu.Name).Want(0) })
	agent := old.JoinPull(us, framework.NoLeaderElection)

	f := newUpgradeFixture(e)
	f.awaitConverged(e)
	before := f.snapshot(e)

	// One source is invalid during the upgrade, and another drops an object while no controller-manager runs.
	baseline := spec{Manifests: e.Manifests(framework.Quota, framework.DenyAllPolicy)}
	invalid, shrunk := e.FederateAndWait(baseline, 2), e.FederateAndWait(baseline, 2)
	e.SetManifests(invalid, mistypedQuota)
	e.AwaitSourceReason(invalid, "Invalid")

	audit := e.StartAudit()
	wantNothingChanged := func(step string) {
		e.Helper()
		f.awaitConverged(e)
		e.WantEqual("the state after upgrading "+step, before, f.snapshot(e))
		for _, c := range []*testbed.Cluster{eu, us} {
			for _, namespace := range append([]string{invalid, shrunk}, f.namespaces...) {
				what := fmt.Sprintf("writes to %s in %s after upgrading %s", namespace, c.Name, step)
				e.WantEqual(what, []string(nil), audit.WritesIn(c, namespace))
			}
		}
	}

	e.Atollctl("init", "--crds-only").Want(0)
	wantNothingChanged("the CRDs")

	manager.Stop()
	e.SetManifests(shrunk, framework.Quota)
	e.InstallOn(h)
	manager = e.StartManagerNoElection(flags...)
	wantNothingChanged("the controller-manager")

	agent.Stop()
	e.RestartAgent(agent)
	wantNothingChanged("the agent")

	e.AwaitSource(shrunk, "DeletionHeld", 0, 2, "NetworkPolicy/deny", "no recorded change")
	for _, name := range []string{invalid, shrunk} {
		e.ReplaceSpec(name, baseline)
		e.AwaitSource(name, "Synced", 2, 2)
		e.WantEqual("writes to "+name, []string(nil), slices.Concat(audit.WritesIn(eu, name), audit.WritesIn(us, name)))
	}

	for _, w := range f.moving {
		w.FixPods(w.to)
	}
	for _, w := range f.moving {
		w.awaitMoved()
	}
	e.Settle(eu)
	for _, w := range f.moving {
		status := w.awaitState("TO=Healthy FROM:Purged")
		e.WantEqual("the start of the eviction", before.Workloads[w.Ref()].EvictedSince[0], status.Evictions[0].Since)
		e.WantEqual("status.moves once the replacement is Healthy", int32(0), status.Moves)
		e.WantEqual("writes to the old member", []string{"delete deployments web"}, audit.WritesIn(w.from, w.Namespace))
		e.WantEqual("writes to the new member", []string(nil), audit.WritesIn(w.to, w.Namespace))
		w.AwaitEvents(1, "Evicted")
	}
	manager.AwaitMetric(`atoll_evictions_total{reason="ApplicationFailure"}`, 0, 0)
}

// upgradeFixture is what the last release has delivered when the upgrade begins.
type upgradeFixture struct {
	// namespaces are placed in both members. All are in sync but that of the steady workload, which has a Conflict.
	namespaces []string
	// steady is Healthy in both members.
	steady framework.Workload
	// moving has a workload for each direction between the members. Each is evicted, and its replacement is Unhealthy.
	moving []failoverWorkload
}

func newUpgradeFixture(e *framework.Env) *upgradeFixture {
	e.Helper()
	plain := e.FederateAndWait(spec{Labels: stringMap{"team": "a"}, Annotations: stringMap{"owner": "a"}}, 2)
	withBaseline := e.FederateAndWait(spec{
		Profiles:       []string{e.NewProfile(fullBaseline(e))},
		DeletionPolicy: v1alpha1.DeletionPolicyDelete,
		Overrides: e.Overrides(
			`{placement: {clusterNames: [eu]}, patch: {metadata: {labels: {tier: top}}}}`,
			`{placement: {clusterNames: [us]}, target: {kind: ResourceQuota, name: default}, remove: [/spec/hard/cpu]}`,
		),
	}, 2)

	// The namespace and the workload in it both list the same copy.
	shared := e.NewWorkloadNamespace(spec{}, 2)
	copies := []v1alpha1.Copy{e.SetSecretOrigin(shared, "shared", tokenData("one"))}
	e.ReplaceSpec(shared, spec{Copies: copies})
	e.AwaitSource(shared, "Synced", 2, 2)
	f := &upgradeFixture{namespaces: []string{plain, withBaseline, shared}}
	f.steady = e.CreateWorkload(shared, "web", "copies: [{kind: Secret, name: shared}]",
		framework.DeploymentYAML("web", 2, framework.GoodImage), framework.SettingsConfigMap)
	// The namespace then also lists the workload's ConfigMap. That Conflict must not block the workload.
	f.steady.AwaitState(bothHealthy)
	e.ReplaceSpec(shared, spec{Copies: copies, Manifests: e.Manifests(framework.SettingsConfigMap)})

	for _, r := range []route{{eu, us}, {us, eu}} {
		w := startFailover(e, r)
		f.moving = append(f.moving, w)
		f.namespaces = append(f.namespaces, w.Namespace)
	}
	return f
}

// startFailover creates a workload and makes it fail in both members of r. The move then waits for a Healthy
// replacement, because no timer expires during the test.
func startFailover(e *framework.Env, r route) failoverWorkload {
	e.Helper()
	fields := r.expand("placement: {clusterNames: [FROM, TO]}, scheduling: {clusterCount: 1}, " +
		"failover: {application: {tolerationSeconds: 0, startupSeconds: 3600}, gracePeriodSeconds: 3600}")
	namespace := e.NewWorkloadNamespace(spec{}, 2)
	w := failoverWorkload{e.CreateWorkload(namespace, "web", fields, framework.DeploymentYAML("web", 1, framework.GoodImage)), r}
	w.awaitState("FROM=Healthy")
	w.BreakPods(r.from, r.to)
	e.WantEqual("status.moves during the move", int32(1), w.awaitState("TO=Unhealthy FROM:Replacing").Moves)
	w.AwaitEvents(1, "Evicted")
	// The members' own controllers must have written their last status before resource versions are compared.
	for _, c := range []*testbed.Cluster{r.from, r.to} {
		w.Object(c, web).AwaitField("status.replicas", "1")
		w.Object(c, web).AwaitField("status.unavailableReplicas", "1")
	}
	return w
}

// awaitConverged waits until the running binaries have had the time to write whatever they would.
func (f *upgradeFixture) awaitConverged(e *framework.Env) {
	e.Helper()
	// The statuses below may predate a restart. A new namespace shows that the current processes deliver to both members.
	e.FederateAndWait(spec{}, 2)
	e.Settle(eu)
	for _, name := range f.namespaces {
		if name == f.steady.Namespace {
			e.AwaitSource(name, "Conflict", 0, 2)
		} else {
			e.AwaitSource(name, "Synced", 2, 2)
		}
	}
	f.steady.AwaitCondition("Synced", "Synced")
	f.steady.AwaitState(bothHealthy)
	for _, w := range f.moving {
		w.awaitState("TO=Unhealthy FROM:Replacing")
	}
}

// upgradeSnapshot is everything that an upgrade must leave unchanged.
type upgradeSnapshot struct {
	// ResourceVersions has an entry for each object that Atoll manages in a member.
	ResourceVersions map[string]string
	WorkGenerations  map[string]int64
	Workloads        map[string]workloadSnapshot
}

// workloadSnapshot has the fields of a workload's status that the controller-manager reads back after a restart.
type workloadSnapshot struct {
	// Revisions and SyncedDigests have an entry for each member that the workload is scheduled to.
	Revisions, SyncedDigests map[string]string
	EvictedSince             []metav1.Time
	Moves                    int32
}

func (f *upgradeFixture) snapshot(e *framework.Env) upgradeSnapshot {
	e.Helper()
	s := upgradeSnapshot{
		ResourceVersions: map[string]string{},
		WorkGenerations:  map[string]int64{},
		Workloads:        map[string]workloadSnapshot{f.steady.Ref(): snapshotWorkload(f.steady)},
	}
	for _, w := range f.moving {
		s.Workloads[w.Ref()] = snapshotWorkload(w.Workload)
	}

	const kinds = "namespaces,configmaps,secrets,serviceaccounts,resourcequotas,limitranges,networkpolicies," +
		"roles,rolebindings,deployments"
	for _, c := range []*testbed.Cluster{eu, us} {
		listed := e.KubectlIn(c.Name, "get", kinds, "-A", "-l", "atoll.dev/federation="+e.Federation, "-o", "yaml")
		for _, o := range e.DecodeObjects(listed) {
			// A Namespace is in no namespace, so its own name counts.
			if slices.Contains(f.namespaces, cmp.Or(o.GetNamespace(), o.GetName())) {
				s.ResourceVersions[path.Join(c.Name, o.GetNamespace(), o.GetKind(), o.GetName())] = o.GetResourceVersion()
			}
		}
	}
	// Each member has the namespaces, the baseline, the three objects of the steady workload, and the moving Deployments.
	e.WantEqual("managed objects", 2*(len(f.namespaces)+len(baselineObjects)+3+len(f.moving)), len(s.ResourceVersions))

	works, err := e.Works(us.Name).List(e.Ctx, metav1.ListOptions{})
	e.NoError(err)
	for _, work := range works.Items {
		if slices.Contains(f.namespaces, work.Spec.Namespace) {
			s.WorkGenerations[work.Name+" "+string(work.UID)] = work.Generation
		}
	}
	e.WantEqual("Works", len(f.namespaces)+len(s.Workloads), len(s.WorkGenerations))
	return s
}

func snapshotWorkload(w framework.Workload) workloadSnapshot {
	w.Env.Helper()
	status := w.Get().Status
	s := workloadSnapshot{Revisions: stringMap{}, SyncedDigests: stringMap{}, Moves: status.Moves}
	for _, c := range status.Clusters {
		if c.Revision == "" || c.SyncedDigest == "" {
			w.Env.Errorf("%s has no revision or no syncedDigest for %s: %+v", w.Ref(), c.Name, c)
		}
		s.Revisions[c.Name] = c.Revision
		s.SyncedDigests[c.Name] = c.SyncedDigest
	}
	for _, eviction := range status.Evictions {
		s.EvictedSince = append(s.EvictedSince, eviction.Since)
	}
	return s
}
