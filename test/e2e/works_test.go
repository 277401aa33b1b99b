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
	"github.com/atoll-federation/atoll/test/e2e/framework"
)

// editWork patches a Work as an admin of the host, who may change its spec.
func editWork(e *framework.Env, member, source, patch string) {
	e.Helper()
	e.Succeeds(e.Works(member).
		Patch(e.Ctx, framework.WorkName(source), types.MergePatchType, []byte(patch), metav1.PatchOptions{}))
}

func TestWorks(t *testing.T) {
	e := framework.NewEnv(t)
	m := e.StartManagerNoElection(framework.NoDeletionDelay)
	agent := e.JoinPull(eu)
	e.Join(us)
	platform, namespace := e.NewOriginNamespace(), v1alpha1.MemberNamespace(eu.Name)

	e.Run("Secret data travels beside the Work", func(e *framework.Env) {
		value := rand.String(30)
		name := e.FederateAndWait(spec{
			Copies: []v1alpha1.Copy{e.SetSecretOrigin(platform, "regcred", secretData{"token": []byte(value)})},
		}, 2)
		e.Object(eu, name, "Secret/regcred").AwaitField("data.token", framework.Base64(value))
		beside := e.Object(host, namespace, "Secret/"+framework.WorkName(name))
		beside.AwaitField("type", "atoll.dev/copies")
		visible, err := e.Kubectl(host, "", "get", "works,announces,events", "--all-namespaces", "-o", "json",
			"--show-managed-fields")
		e.NoError(err)
		for where, text := range map[string]string{"a Work, an announce or an event": visible, "a log": m.Log() + agent.Log()} {
			if strings.Contains(text, value) || strings.Contains(text, framework.Base64(value)) {
				e.Errorf("the Secret's data is in %s", where)
			}
		}
		e.PatchSource(name, `{"spec":{"copies":null}}`)
		e.Object(eu, name, "Secret/regcred").AwaitGone()
		beside.AwaitGone()
	})

	e.Run("a bundle too large for a Work", func(e *framework.Env) {
		origin := func(value string) v1alpha1.Copy {
			return e.SetSecretOrigin(platform, "large", secretData{"token": []byte(value)})
		}
		name := e.FederateAndWait(spec{
			Manifests: e.Manifests(framework.SettingsConfigMap), Copies: []v1alpha1.Copy{origin("small")},
		}, 2)
		wantUnchanged := e.SnapshotObjects(eu, name, "Secret/large", "ConfigMap/settings")
		was := e.AwaitWork(host, eu.Name, name, framework.WorkInSync)

		large := rand.String(900 << 10)
		origin(large)
		source := e.AwaitSource(name, "ApplyFailed", 1, 2, eu.Name, "MiB")
		if !slices.ContainsFunc(source.Status.Problems, func(p v1alpha1.Problem) bool {
			return p.Cluster == eu.Name && p.Object == "Work/"+was.Name
		}) {
			e.Errorf("the problems are %+v, want one of eu's Work", source.Status.Problems)
		}
		e.Object(us, name, "Secret/large").AwaitField("data.token", framework.Base64(large))
		e.FederateAndWait(spec{}, 2)
		wantUnchanged(e)
		e.WantEqual("the last good Work", was.Spec, e.AwaitWork(host, eu.Name, name, nil).Spec)

		fits := large[:700<<10]
		origin(fits)
		e.Object(eu, name, "Secret/large").AwaitField("data.token", framework.Base64(fits))
		e.AwaitSource(name, "Synced", 2, 2)
	})

	e.Run("what is deleted on the host comes back, and deletes nothing", func(e *framework.Env) {
		agent.ExpectForbidden()
		s := e.SampleSpec(v1alpha1.DeletionPolicyDelete, v1alpha1.DeletionPolicyDelete, eu.Name)
		s.Copies = []v1alpha1.Copy{e.SetSecretOrigin(platform, "kept", secretData{"token": []byte("x")})}
		name := e.FederateAndWait(s, 1)
		tenant, a := e.AddTeamObject(eu, name), e.StartAudit()
		for _, kindAndName := range []string{
			"Work/" + framework.WorkName(name), "Secret/" + framework.WorkName(name), "Lease/heartbeat",
			"MemberClusterAnnounce/" + eu.Name, "Role/agent", "RoleBinding/agent",
		} {
			o := e.Object(host, namespace, kindAndName)
			was := o.Get().GetUID()
			e.NoError(o.API.Delete(e.Ctx, o.Name, metav1.DeleteOptions{}))
			e.Eventually(o.Description+" to come back", func() error {
				now, err := o.API.Get(e.Ctx, o.Name, metav1.GetOptions{})
				return framework.ErrorUnless(err == nil && now.GetUID() != was, "it has not (%v)", err)
			})
			e.FederateTo(eu.Name)
		}
		e.AwaitWork(host, eu.Name, name, framework.WorkInSync)
		e.AwaitSource(name, "Synced", 1, 1)
		a.WantNoDeletes(eu)
		e.WantState(framework.Intact, tenant)
	})

	// This comes last, since it ends the subtests' controller-manager.
	e.Run("the agent deletes nothing on its own", func(e *framework.Env) {
		elsewhere := e.FederateTo(eu.Name)
		ordered := e.FederateTo(eu.Name)
		pruned := e.FederateTo(eu.Name)
		tenants := []framework.TeamNamespace{
			e.AddTeamObject(eu, elsewhere), e.AddTeamObject(eu, ordered), e.AddTeamObject(eu, pruned),
		}
		m.Stop()
		a := e.StartAudit()
		const order = `{"spec":{"manifests":null,"removal":{"clusterID":%q,"scope":"NamespaceAndClaims"}}}`
		editWork(e, eu.Name, elsewhere, fmt.Sprintf(order, e.ClusterID(us)))
		editWork(e, eu.Name, ordered, fmt.Sprintf(order, e.ClusterID(eu)))
		kept := slices.DeleteFunc(e.AwaitWork(host, eu.Name, pruned, nil).Spec.Manifests, func(m runtime.RawExtension) bool {
			return strings.Contains(string(m.Raw), "NetworkPolicy")
		})
		const prunes = `[{"objects":["NetworkPolicy.networking.k8s.io/deny"],"released":true}]`
		editWork(e, eu.Name, pruned, `{"spec":{"manifests":`+e.ToJSON(kept)+`,"prunes":`+prunes+`}}`)
		for _, name := range []string{ordered, pruned} {
			e.AwaitWork(host, eu.Name, name, func(w *v1alpha1.Work) bool { return w.Status.Question != "" })
		}
		e.AwaitProbes(eu, 10)
		e.WantEqual("the confirmation request about another cluster's order", "",
			e.AwaitWork(host, eu.Name, elsewhere, nil).Status.Question)
		a.WantNoDeletes(eu)

		// No source asks for any of these deletions, so the host responds by restoring the Works.
		e.StartManagerNoElection(framework.NoDeletionDelay)
		for _, tenant := range tenants {
			e.AwaitWork(host, eu.Name, tenant.Name, func(w *v1alpha1.Work) bool {
				return w.Spec.Removal == nil && len(w.Spec.Manifests) > len(kept) && framework.WorkInSync(w)
			})
		}
		a.WantNoDeletes(eu)
		e.WantState(framework.Intact, tenants...)
	})
}
