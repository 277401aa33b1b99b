package e2e

import (
	"fmt"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/e2e/framework"
)

// createPullCluster creates the Cluster of a Pull member, and nothing else.
func createPullCluster(e *framework.Env, name string) *v1alpha1.Cluster {
	e.Helper()
	cluster, err := e.Clusters.Create(e.Ctx, &v1alpha1.Cluster{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       v1alpha1.ClusterSpec{Mode: v1alpha1.ClusterModePull},
	}, metav1.CreateOptions{})
	e.NoError(err)
	return cluster
}

// agentAccess are the kinds of the objects that let an agent in.
var agentAccess = []string{"ServiceAccount", "Role", "RoleBinding"}

// awaitProvisioned waits until the host has a Pull member's namespace and its agent's RBAC.
func awaitProvisioned(e *framework.Env, name string) {
	e.Helper()
	namespace := v1alpha1.MemberNamespace(name)
	labels := fmt.Sprintf("map[%s:%s]", v1alpha1.LabelMember, name)
	for _, kind := range agentAccess {
		e.Object(host, namespace, kind+"/agent").AwaitField("metadata.labels", labels)
	}
	e.AwaitMemberCondition(name, "Provisioned", "absent")
	if cluster, made := e.GetMember(name), e.GetNamespace(host, namespace); len(made.OwnerReferences) != 1 ||
		made.OwnerReferences[0].UID != cluster.UID {
		e.Errorf("namespace %s has the owners %v, want the Cluster %s", namespace, made.OwnerReferences, cluster.UID)
	}
}

func TestMemberNamespaces(t *testing.T) {
	e := framework.NewEnv(t)
	m := e.StartManagerNoElection()
	e.RunConcurrently(map[string]func(*framework.Env){
		"it comes and goes with its Cluster": func(e *framework.Env) {
			name := createPullCluster(e, framework.UniqueName("brief")).Name
			awaitProvisioned(e, name)
			e.AwaitLease(name, v1alpha1.DefaultLeaseDurationSeconds)
			secrets, err := host.Client.CoreV1().Secrets(v1alpha1.MemberNamespace(name)).List(e.Ctx, metav1.ListOptions{})
			e.NoError(err)
			e.WantEqual("tokens that nobody asked for", 0, len(secrets.Items))
			e.Unjoin(name)
			e.Object(host, "", "Namespace/"+v1alpha1.MemberNamespace(name)).AwaitGone()
		},

		"a new Cluster of the name inherits nothing": func(e *framework.Env) {
			old := e.ReadyFakeAgent("reused")
			was := e.GetNamespace(host, old.Namespace)
			e.Unjoin(old.Name)
			createPullCluster(e, old.Name)
			e.Eventually("a new namespace", func() error {
				now, err := host.Client.CoreV1().Namespaces().Get(e.Ctx, old.Namespace, metav1.GetOptions{})
				return framework.ErrorUnless(err == nil && now.UID != was.UID, "the old one is there, or none (%v)", err)
			})
			awaitProvisioned(e, old.Name)
			// An API server caches a valid token for some seconds.
			e.Eventually("the old token to be refused", func() error {
				err := old.PatchLease(`{}`)
				return framework.ErrorUnless(apierrors.IsUnauthorized(err), "using it gave %v", err)
			})
			e.WantEqual("cluster ID", "", e.AwaitMemberCondition(old.Name, "Ready", "Unknown/NeverConnected").Status.ClusterID)
		},

		"a Cluster being deleted gets no Lease": func(e *framework.Env) {
			a, witness := e.ReadyFakeAgent("leaving"), e.ReadyFakeAgent("witness")
			e.PatchMember(a.Name, `{"metadata":{"finalizers":["example.com/hold"]}}`)
			e.Cleanup(func() { e.PatchMember(a.Name, `{"metadata":{"finalizers":null}}`) })
			e.Unjoin(a.Name)
			// Once it has seen a later change of a Cluster, the host has seen the deletion.
			e.PatchMember(witness.Name, `{"spec":{"leaseDurationSeconds":7200}}`)
			e.AwaitLease(witness.Name, 7200)

			leases := host.Client.CoordinationV1().Leases(a.Namespace)
			e.NoError(leases.DeleteCollection(e.Ctx, metav1.DeleteOptions{}, metav1.ListOptions{}))
			deleteLease(e, witness.Name)
			e.AwaitLease(witness.Name, 7200)
			witness.StartHeartbeats(time.Now)
			witness.AwaitHeartbeatsFor(2 * time.Second)
			if _, err := leases.Get(e.Ctx, v1alpha1.HeartbeatLease, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
				e.Errorf("reading the Lease gave %v, want it not found", err)
			}
		},

		"someone else's is left alone": func(e *framework.Env) {
			name, witness := framework.UniqueName("taken"), e.ReadyFakeAgent("witness")
			foreign := e.CreateNamespace(host,
				metav1.ObjectMeta{Name: v1alpha1.MemberNamespace(name), Labels: stringMap{v1alpha1.LabelMember: name}})
			a := e.StartAudit()
			createPullCluster(e, name)
			e.AwaitMemberCondition(name, "Provisioned", "False/ProvisioningFailed", foreign.Name)
			e.Unjoin(name)
			witness.StartHeartbeats(time.Now)
			witness.AwaitHeartbeatsFor(2 * time.Second)
			e.WantNamespaceUnchanged(host, foreign)
			e.WantEqual("writes inside it", []string(nil), a.WritesIn(host, foreign.Name))

			createPullCluster(e, name)
			e.AwaitMemberCondition(name, "Provisioned", "False/ProvisioningFailed", foreign.Name)
			e.NoError(host.Client.CoreV1().Namespaces().Delete(e.Ctx, foreign.Name, metav1.DeleteOptions{}))
			awaitProvisioned(e, name)
		},

		"a suspended member is not timed": func(e *framework.Env) {
			witness, _ := e.HeartbeatingFakeAgent("witness", time.Now)
			a, stop := e.HeartbeatingFakeAgent("suspended", time.Now)
			e.PatchMember(a.Name, `{"spec":{"accepted":false}}`)
			e.AwaitMember(a.Name, "NotAccepted")
			e.AwaitMemberCondition(a.Name, "Connected", "Unknown/NotAccepted")
			e.AwaitMemberCondition(a.Name, "ImportsResources", "False/NotAccepted")
			e.Eventually("the agent to be refused", func() error {
				err := a.Heartbeat(time.Now())
				return framework.ErrorUnless(apierrors.IsForbidden(err), "a heartbeat gave %v", err)
			})
			stop()
			wantUnchanged := e.SnapshotMembers(a.Name)
			witness.AwaitHeartbeatsFor(pastGracePeriod)
			wantUnchanged(e)

			e.PatchMember(a.Name, `{"spec":{"accepted":true}}`)
			a.StartHeartbeats(time.Now)
			e.AwaitMemberCondition(a.Name, "Connected", "True/Connected")
			e.AwaitMember(a.Name, "Healthy")
		},
	})

	e.Run("an unpinned member displaces nobody", func(e *framework.Env) {
		claimant := e.NewFakeAgent(framework.UniqueName("claimant"), framework.OneHourLease)
		claimant.ClusterID = e.ClusterID(us)
		e.Join(us)
		name := e.FederateTo(us.Name)
		wantUnchanged := e.SnapshotMembers(us.Name)
		claimant.Announce()
		e.NoError(claimant.Heartbeat(time.Now()))
		e.AwaitMember(claimant.Name, "DuplicateCluster", us.Name)

		m.Stop()
		e.StartManagerNoElection()
		e.NoError(claimant.Heartbeat(time.Now()))
		e.PatchSource(name, `{"spec":{"placement":{"clusterNames":null,"clusterSelector":{}},"labels":{"team":"a"}}}`)
		e.AwaitLabels(us, name, stringMap{"team": "a"})
		e.AwaitProbes(us, 5)
		e.AwaitMember(claimant.Name, "DuplicateCluster", us.Name)
		wantUnchanged(e)
		works, err := claimant.API.Works(claimant.Namespace).List(e.Ctx, metav1.ListOptions{})
		e.NoError(err)
		e.WantEqual("the claimant's Works", 0, len(works.Items))
	})
}
