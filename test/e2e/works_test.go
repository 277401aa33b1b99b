package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

// inSync is whether the agent has applied a Work as it is now.
func inSync(w *v1alpha1.Work) bool {
	return w.Status.ObservedGeneration == w.Generation && w.Status.Settled && len(w.Status.Problems) == 0
}

// editWork writes as an admin of the host, whom nothing keeps from a Work's spec.
func (e *env) editWork(member, source, patch string) {
	e.Helper()
	works := e.atollAPI(host.Config).Works(v1alpha1.MemberNamespace(member))
	e.succeeds(works.Patch(e.ctx, workOf(source), types.MergePatchType, []byte(patch), metav1.PatchOptions{}))
}

func TestWorks(t *testing.T) {
	e := newEnv(t)
	m := e.startAlone(noDelay)
	agent := e.joinPull(eu)
	e.join(us)
	platform, namespace := e.originNamespace(), v1alpha1.MemberNamespace(eu.Name)

	e.run("Secret data travels beside the Work", func(e *env) {
		value := rand.String(30)
		name := e.federated(spec{Copies: []v1alpha1.Copy{e.setOrigin(platform, "regcred", secretData{"token": []byte(value)})}}, 2)
		e.object(eu, name, "Secret/regcred").await("data.token", inBase64(value))
		beside := e.object(host, namespace, "Secret/"+workOf(name))
		beside.await("type", "atoll.dev/copies")
		visible, err := e.kubectl(host, "", "get", "works,announces,events", "--all-namespaces", "-o", "json", "--show-managed-fields")
		e.check(err)
		for where, text := range map[string]string{"a Work, an announce or an event": visible, "a log": m.Log() + agent.Log()} {
			if strings.Contains(text, value) || strings.Contains(text, inBase64(value)) {
				e.Errorf("the Secret's data is in %s", where)
			}
		}
		e.patchSource(name, `{"spec":{"copies":null}}`)
		e.object(eu, name, "Secret/regcred").awaitGone()
		beside.awaitGone()
	})

	e.run("a bundle too large for a Work", func(e *env) {
		origin := func(value string) v1alpha1.Copy {
			return e.setOrigin(platform, "large", secretData{"token": []byte(value)})
		}
		name := e.federated(spec{Manifests: e.manifests(settings), Copies: []v1alpha1.Copy{origin("small")}}, 2)
		wantUntouched, was := e.remember(eu, name, "Secret/large", "ConfigMap/settings"), e.awaitWork(host, eu.Name, name, inSync)

		large := rand.String(900 << 10)
		origin(large)
		source := e.awaitSource(name, "ApplyFailed", 1, 2, eu.Name, "MiB")
		if !slices.ContainsFunc(source.Status.Problems, func(p v1alpha1.Problem) bool { return p.Cluster == eu.Name && p.Object == "Work/"+was.Name }) {
			e.Errorf("the problems are %+v, want one of eu's Work", source.Status.Problems)
		}
		e.object(us, name, "Secret/large").await("data.token", inBase64(large))
		e.federated(spec{}, 2)
		wantUntouched(e)
		e.wantEqual("the last good Work", was.Spec, e.awaitWork(host, eu.Name, name, nil).Spec)

		fits := large[:700<<10]
		origin(fits)
		e.object(eu, name, "Secret/large").await("data.token", inBase64(fits))
		e.awaitSource(name, "Synced", 2, 2)
	})

	e.run("what is deleted on the host comes back, and deletes nothing", func(e *env) {
		agent.expectRefusals()
		s := e.furnished(v1alpha1.DeletionPolicyDelete, v1alpha1.DeletionPolicyDelete, eu.Name)
		s.Copies = []v1alpha1.Copy{e.setOrigin(platform, "kept", secretData{"token": []byte("x")})}
		name := e.federated(s, 1)
		tenant, a := e.moveIn(eu, name), e.audit()
		for _, kindAndName := range []string{
			"Work/" + workOf(name), "Secret/" + workOf(name), "Lease/heartbeat", "MemberClusterAnnounce/" + eu.Name, "Role/agent", "RoleBinding/agent",
		} {
			o := e.object(host, namespace, kindAndName)
			was := o.get().GetUID()
			e.check(o.api.Delete(e.ctx, o.name, metav1.DeleteOptions{}))
			e.eventually(o.what+" to come back", func() error {
				now, err := o.api.Get(e.ctx, o.name, metav1.GetOptions{})
				return unless(err == nil && now.GetUID() != was, "it has not (%v)", err)
			})
			e.createdIn(eu.Name)
		}
		e.awaitWork(host, eu.Name, name, inSync)
		e.awaitSource(name, "Synced", 1, 1)
		a.wantNoDeletes(eu)
		e.wantFate(intact, tenant)
	})

	// This comes last, since it ends the subtests' controller-manager.
	e.run("the agent deletes nothing on its own", func(e *env) {
		elsewhere, ordered, pruned := e.createdIn(eu.Name), e.createdIn(eu.Name), e.createdIn(eu.Name)
		tenants := []tenancy{e.moveIn(eu, elsewhere), e.moveIn(eu, ordered), e.moveIn(eu, pruned)}
		m.stop()
		a := e.audit()
		const order = `{"spec":{"manifests":null,"removal":{"clusterID":%q,"scope":"NamespaceAndClaims"}}}`
		e.editWork(eu.Name, elsewhere, fmt.Sprintf(order, e.idOf(us)))
		e.editWork(eu.Name, ordered, fmt.Sprintf(order, e.idOf(eu)))
		kept := slices.DeleteFunc(e.awaitWork(host, eu.Name, pruned, nil).Spec.Manifests, func(m runtime.RawExtension) bool {
			return strings.Contains(string(m.Raw), "NetworkPolicy")
		})
		e.editWork(eu.Name, pruned, `{"spec":{"manifests":`+e.inJSON(kept)+`}}`)
		for _, name := range []string{ordered, pruned} {
			e.awaitWork(host, eu.Name, name, func(w *v1alpha1.Work) bool { return w.Status.Question != "" })
		}
		e.awaitProbes(eu, 10)
		e.wantEqual("the question about another cluster's order", "", e.awaitWork(host, eu.Name, elsewhere, nil).Status.Question)
		a.wantNoDeletes(eu)

		// The sources never wished any of it, so the host's answer is to put the Works right.
		e.startAlone(noDelay)
		for _, tenant := range tenants {
			e.awaitWork(host, eu.Name, tenant.name, func(w *v1alpha1.Work) bool {
				return w.Spec.Removal == nil && len(w.Spec.Manifests) > len(kept) && inSync(w)
			})
		}
		a.wantNoDeletes(eu)
		e.wantFate(intact, tenants...)
	})
}
