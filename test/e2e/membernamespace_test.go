package e2e

import (
	"fmt"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

// createPullCluster creates the Cluster of a Pull member, and nothing else.
func (e *env) createPullCluster(name string) *v1alpha1.Cluster {
	e.Helper()
	cluster, err := clusters.Create(e.ctx, &v1alpha1.Cluster{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       v1alpha1.ClusterSpec{Mode: v1alpha1.ClusterModePull},
	}, metav1.CreateOptions{})
	e.check(err)
	return cluster
}

// agentAccess are the kinds of the objects that let an agent in.
var agentAccess = []string{"ServiceAccount", "Role", "RoleBinding"}

// awaitProvisioned waits for all that the host keeps for a member.
func (e *env) awaitProvisioned(name string) {
	e.Helper()
	namespace, labels := v1alpha1.MemberNamespace(name), fmt.Sprintf("map[%s:%s]", v1alpha1.LabelMember, name)
	for _, kind := range agentAccess {
		e.object(host, namespace, kind+"/agent").await("metadata.labels", labels)
	}
	e.awaitCondition(name, "Provisioned", "absent")
	if cluster, made := e.storedMember(name), e.namespace(host, namespace); len(made.OwnerReferences) != 1 || made.OwnerReferences[0].UID != cluster.UID {
		e.Errorf("namespace %s has the owners %v, want the Cluster %s", namespace, made.OwnerReferences, cluster.UID)
	}
}

func TestMemberNamespaces(t *testing.T) {
	e := newEnv(t)
	m := e.startAlone()
	e.together(map[string]func(*env){
		"it comes and goes with its Cluster": func(e *env) {
			name := e.createPullCluster(unique("brief")).Name
			e.awaitProvisioned(name)
			e.awaitLease(name, v1alpha1.DefaultLeaseDurationSeconds)
			secrets, err := host.Client.CoreV1().Secrets(v1alpha1.MemberNamespace(name)).List(e.ctx, metav1.ListOptions{})
			e.check(err)
			e.wantEqual("tokens that nobody asked for", 0, len(secrets.Items))
			e.unjoin(name)
			e.object(host, "", "Namespace/"+v1alpha1.MemberNamespace(name)).awaitGone()
		},

		"a new Cluster of the name inherits nothing": func(e *env) {
			old := e.readyActor("reused")
			was := e.namespace(host, old.namespace)
			e.unjoin(old.name)
			e.createPullCluster(old.name)
			e.eventually("a new namespace", func() error {
				now, err := host.Client.CoreV1().Namespaces().Get(e.ctx, old.namespace, metav1.GetOptions{})
				return unless(err == nil && now.UID != was.UID, "the old one is there, or none (%v)", err)
			})
			e.awaitProvisioned(old.name)
			// An API server remembers a good token for some seconds.
			e.eventually("the old token to be refused", func() error {
				err := old.patchLease(`{}`)
				return unless(apierrors.IsUnauthorized(err), "using it gave %v", err)
			})
			e.wantEqual("cluster ID", "", e.awaitCondition(old.name, "Ready", "Unknown/NeverConnected").Status.ClusterID)
		},

		"a Cluster being deleted gets no Lease": func(e *env) {
			a, witness := e.readyActor("leaving"), e.readyActor("witness")
			e.patchMember(a.name, `{"metadata":{"finalizers":["example.com/hold"]}}`)
			e.Cleanup(func() { e.patchMember(a.name, `{"metadata":{"finalizers":null}}`) })
			e.unjoin(a.name)
			// Once it has seen a later change of a Cluster, the host has seen the deletion.
			e.patchMember(witness.name, `{"spec":{"leaseDurationSeconds":7200}}`)
			e.awaitLease(witness.name, 7200)

			leases := host.Client.CoordinationV1().Leases(a.namespace)
			e.check(leases.DeleteCollection(e.ctx, metav1.DeleteOptions{}, metav1.ListOptions{}))
			e.deleteLease(witness.name)
			e.awaitLease(witness.name, 7200)
			witness.keepBeating(time.Now)
			witness.beatFor(2 * time.Second)
			if _, err := leases.Get(e.ctx, v1alpha1.HeartbeatLease, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
				e.Errorf("reading the Lease gave %v, want it not found", err)
			}
		},

		"someone else's is left alone": func(e *env) {
			name, witness := unique("taken"), e.readyActor("witness")
			foreign := e.createNamespace(host, metav1.ObjectMeta{Name: v1alpha1.MemberNamespace(name), Labels: stringMap{v1alpha1.LabelMember: name}})
			a := e.audit()
			e.createPullCluster(name)
			e.awaitCondition(name, "Provisioned", "False/ProvisioningFailed", foreign.Name)
			e.unjoin(name)
			witness.keepBeating(time.Now)
			witness.beatFor(2 * time.Second)
			e.wantUntouched(host, foreign)
			e.wantEqual("writes inside it", []string(nil), a.writesInside(host, foreign.Name))

			e.createPullCluster(name)
			e.awaitCondition(name, "Provisioned", "False/ProvisioningFailed", foreign.Name)
			e.check(host.Client.CoreV1().Namespaces().Delete(e.ctx, foreign.Name, metav1.DeleteOptions{}))
			e.awaitProvisioned(name)
		},

		"a suspended member is not timed": func(e *env) {
			witness, _ := e.beatingActor("witness", time.Now)
			a, stop := e.beatingActor("suspended", time.Now)
			e.patchMember(a.name, `{"spec":{"accepted":false}}`)
			e.awaitMember(a.name, "NotAccepted")
			e.awaitCondition(a.name, "Connected", "Unknown/NotAccepted")
			e.awaitCondition(a.name, "ImportsResources", "False/NotAccepted")
			e.eventually("the agent to be refused", func() error {
				err := a.beat(time.Now())
				return unless(apierrors.IsForbidden(err), "a beat gave %v", err)
			})
			stop()
			wantUntouched := e.rememberMembers(a.name)
			witness.beatFor(pastTheGrace)
			wantUntouched(e)

			e.patchMember(a.name, `{"spec":{"accepted":true}}`)
			a.keepBeating(time.Now)
			e.awaitCondition(a.name, "Connected", "True/Connected")
			e.awaitMember(a.name, "Healthy")
		},
	})

	e.run("an unpinned member displaces nobody", func(e *env) {
		// Among Push members the older Cluster would win.
		claimant := e.newActor(unique("claimant"), hourLease)
		claimant.id = e.idOf(us)
		e.join(us)
		name := e.createdIn(us.Name)
		wantUntouched := e.rememberMembers(us.Name)
		claimant.announce()
		e.check(claimant.beat(time.Now()))
		e.awaitMember(claimant.name, "DuplicateCluster", us.Name)

		m.stop()
		e.startAlone()
		e.check(claimant.beat(time.Now()))
		e.patchSource(name, `{"spec":{"placement":null,"labels":{"team":"a"}}}`)
		e.awaitLabels(us, name, stringMap{"team": "a"})
		e.awaitProbes(us, 5)
		e.awaitMember(claimant.name, "DuplicateCluster", us.Name)
		wantUntouched(e)
		works, err := claimant.api.Works(claimant.namespace).List(e.ctx, metav1.ListOptions{})
		e.check(err)
		e.wantEqual("the claimant's Works", 0, len(works.Items))
	})
}

// createdIn federates a new furnished namespace to one member alone, and waits for it.
func (e *env) createdIn(member string) string {
	e.Helper()
	return e.federated(e.furnished(v1alpha1.DeletionPolicyDelete, v1alpha1.DeletionPolicyDelete, member), 1)
}
