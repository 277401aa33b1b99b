package e2e

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/e2e/framework"
	"github.com/atoll-federation/atoll/test/localfleet"
)

// maxRewrites is more than two processes that back off send for one object in several minutes, conflicts included.
const maxRewrites = 50

func TestTwoControllersThatDisagreeBackOff(t *testing.T) {
	e := framework.NewEnv(t)
	e.StartManagerNoElection()
	e.Join(eu)
	agent := e.ReadyFakeAgent("edge")
	name := framework.UniqueName("team")
	e.Federate(name, e.SampleSpec("", "", eu.Name))
	e.AwaitSource(name, "Synced", 1, 1)

	// To the second one, eu is not Ready and the source is invalid. It also gives the agent another configuration.
	a := e.StartAudit()
	second := e.StartManagerNoElection("--cluster-health-path=/livez/missing", "--namespace-kinds=LimitRange")
	second.ExpectForbidden()
	e.AwaitProbes(eu, 30)
	for resource, object := range map[string]string{
		"clusters": eu.Name, "federatednamespaces": name, "memberclusterannounces": agent.Name,
	} {
		writes := len(a.Requests(host, func(r localfleet.Request) bool {
			return r.IsWrite() && r.Resource == resource && r.Name == object
		}))
		e.Logf("%s %s got %d writes", resource, object, writes)
		if writes < 2 || writes > maxRewrites {
			e.Errorf("%s %s got %d writes, want 2 to %d", resource, object, writes, maxRewrites)
		}
	}

	second.Stop()
	e.AwaitMember(eu.Name, "Healthy")
	e.AwaitSource(name, "Synced", 1, 1)
}

func TestRewritesOfAWorkBackOff(t *testing.T) {
	e := framework.NewEnv(t)
	e.StartManagerNoElection()
	agent := e.ReadyFakeAgent("edge")
	name := framework.UniqueName("team")
	e.Federate(name, spec{Labels: stringMap{"team": "a"}})
	work := e.AwaitWork(host, agent.Name, name, func(*v1alpha1.Work) bool { return true })

	works := e.AtollClient(host.Config).Works(agent.Namespace)
	a := e.StartAudit()
	e.Eventually("the source to report the conflict", func() error {
		e.Succeeds(works.Patch(e.Ctx, work.Name, types.MergePatchType, []byte(`{"spec":{"paused":true}}`),
			metav1.PatchOptions{}))
		source := e.GetSource(name)
		return framework.CheckCondition(source.Status.Conditions, source.Generation, "Synced", "Synced", "FieldConflict",
			[]string{"another controller-manager"})
	})
	if writes := a.Count(host, "patch", "works"); writes > maxRewrites {
		e.Errorf("the Work got %d writes, want at most %d", writes, maxRewrites)
	}
	e.AwaitWork(host, agent.Name, name, func(w *v1alpha1.Work) bool { return !w.Spec.Paused })
}
