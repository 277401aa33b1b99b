package e2e

import (
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/e2e/framework"
	"github.com/atoll-federation/atoll/test/internal/testbed"
)

// TestMembersThatDiffer has eu and ap as Push members, and us as a Pull member.
func TestMembersThatDiffer(t *testing.T) {
	e := framework.NewEnv(t)
	flags := []string{framework.LargeDeletionBudget, "--federation-name", framework.UniqueName("differ")}
	m := e.StartManagerNoElection(append(flags, framework.LongDeletionDelay)...)
	e.JoinMixed()
	e.RunScenarios(map[string]framework.Scenario{
		"variables":           testVariables,
		"a workload":          testVariablesOfWorkload,
		"a profile":           testProfilePlacement,
		"an override's parts": testOmitAndSet,
	}, func() {
		m.Stop()
		m = e.StartManagerNoElection(append(flags, framework.NoDeletionDelay)...)
	})

	e.Log("A Namespace keeps its labels too if a Cluster's label is mistyped while no controller-manager runs.")
	name, key := guardedNamespace(e)
	m.Stop()
	e.SetMemberLabel(key, "prdo", "eu", "us")
	e.StartManagerNoElection(append(flags, framework.LongDeletionDelay)...)
	e.AwaitSource(name, "DeletionPending", 1, 3)
	e.Settle(eu)
	for _, c := range []*testbed.Cluster{eu, us} {
		e.WantEqual("the label in "+c.Name, "true", e.Object(c, "", "Namespace/"+name).Get().GetLabels()["guarded"])
	}
}

func unsetMemberLabel(e *framework.Env, key, member string) {
	e.Helper()
	e.PatchMember(member, fmt.Sprintf(`{"metadata":{"labels":{%q:null}}}`, key))
}

func testVariables(e *framework.Env, restart func()) {
	key := framework.UniqueName("zone")
	const awkward = "a \"quoted\"\nvalue: ${cluster.name} $${"
	e.SetMemberLabel(key, "one", "eu", "us", "ap")
	e.PatchMember("us", e.ToJSON(map[string]any{"metadata": map[string]any{"annotations": stringMap{key: awkward}}}))
	name := e.FederateAndWait(spec{
		Variables: true,
		Labels:    stringMap{"member": "${cluster.name}"},
		Manifests: e.Manifests(
			framework.ConfigMapYAML("zone", "${cluster.labels."+key+"}.${namespace.name}"),
			framework.ConfigMapYAML("text", "${cluster.annotations."+key+":-none} $${cluster.name} ${HOME}"),
			framework.ConfigMapYAML("label", "${namespace.labels.member}"),
		),
	}, 3)
	e.Object(eu, name, "ConfigMap/zone").AwaitField("data.value", "one."+name)
	e.Object(eu, name, "ConfigMap/text").AwaitField("data.value", "none ${cluster.name} ${HOME}")
	e.Object(us, name, "ConfigMap/text").AwaitField("data.value", awkward+" ${cluster.name} ${HOME}")
	e.Object(ap, name, "ConfigMap/label").AwaitField("data.value", "ap")

	e.Log("A changed label rewrites only the object that uses it.")
	a := e.StartAudit()
	e.SetMemberLabel(key, "two", "eu", "us")
	for _, c := range []*testbed.Cluster{eu, us} {
		e.Object(c, name, "ConfigMap/zone").AwaitField("data.value", "two."+name)
	}
	e.AwaitSource(name, "Synced", 3, 3)
	for c, want := range map[*testbed.Cluster]int{eu: 1, us: 1, ap: 0} {
		e.WantEqual("the writes in "+c.Name, want, len(a.WritesIn(c, name)))
	}

	e.Log("Without the label, a member keeps what it has, and the others go on.")
	unsetMemberLabel(e, key, "eu")
	unsetMemberLabel(e, key, "us")
	e.AwaitSource(name, "ApplyFailed", 1, 3, "keeps what it has", "the Cluster has no label "+key)
	for _, c := range []*testbed.Cluster{eu, us} {
		e.Object(c, name, "ConfigMap/zone").Patch(`{"data":{"value":"drift"}}`)
		e.Object(c, name, "ConfigMap/zone").AwaitField("data.value", "two."+name)
	}
	restart()
	e.PatchSource(name, `{"spec":{"labels":{"edited":"true"}}}`)
	e.Object(ap, "", "Namespace/"+name).AwaitField("metadata.labels.edited", "true")
	e.AwaitSource(name, "ApplyFailed", 1, 3)
	for _, c := range []*testbed.Cluster{eu, us} {
		e.Object(c, "", "Namespace/"+name).AwaitField("metadata.labels.edited", "<nil>")
		e.Object(c, name, "ConfigMap/zone").AwaitField("data.value", "two."+name)
	}
	e.SetMemberLabel(key, "three", "eu", "us")
	e.AwaitSource(name, "Synced", 3, 3)
}

func testVariablesOfWorkload(e *framework.Env, _ func()) {
	key := framework.UniqueName("domain")
	e.SetMemberLabel(key, "example.org", "eu", "us")
	namespace := e.NewWorkloadNamespace(spec{Labels: stringMap{"team": "blue"}}, 3)
	host := framework.ConfigMapYAML("host", "${namespace.labels.team}.${cluster.name}.${cluster.labels."+key+"}")
	w := e.CreateWorkload(namespace, "web", "variables: true, scheduling: {clusterCount: 2}, placement: {clusterNames: [ap, eu, us]}", host)
	w.AwaitState("eu=Healthy us=Healthy")
	w.Object(us, "ConfigMap/host").AwaitField("data.value", "blue.us.example.org")

	e.PatchSource(namespace, `{"spec":{"labels":{"team":"green"}}}`)
	w.Object(eu, "ConfigMap/host").AwaitField("data.value", "green.eu.example.org")
	unsetMemberLabel(e, key, "eu")
	w.AwaitProblem("ApplyFailed", "", "the Cluster has no label "+key, eu)
	w.Object(eu, "ConfigMap/host").AwaitField("data.value", "green.eu.example.org")
}

// guardedNamespace federates a namespace that has a label and a policy only in eu and us, whose label key is "prod".
func guardedNamespace(e *framework.Env) (name, key string) {
	e.Helper()
	key = framework.UniqueName("env")
	e.SetMemberLabel(key, "prod", "eu", "us")
	profile := e.NewProfile(profileSpec{
		Placement: &v1alpha1.Placement{ClusterSelector: &metav1.LabelSelector{MatchLabels: stringMap{key: "prod"}}},
		Labels:    stringMap{"guarded": "true"},
		Manifests: e.Manifests(framework.ConfigMapYAML("policy", "strict")),
	})
	return e.FederateAndWait(spec{Profiles: []string{profile}}, 3), key
}

func testProfilePlacement(e *framework.Env, restart func()) {
	name, key := guardedNamespace(e)
	w := e.Workload(name, "none")
	w.WantAbsent("ConfigMap/policy", ap)
	e.Object(ap, "", "Namespace/"+name).AwaitField("metadata.labels.guarded", "<nil>")

	e.Log("A mistyped label changes nothing while the brake holds, and correcting it cancels the prune.")
	unchanged := map[*testbed.Cluster]func(*framework.Env){}
	for _, c := range []*testbed.Cluster{eu, us} {
		unchanged[c] = e.SnapshotObjects(c, name, "ConfigMap/policy")
	}
	e.SetMemberLabel(key, "prdo", "eu", "us")
	e.AwaitSource(name, "DeletionPending", 1, 3, "ConfigMap/policy: no longer meant for this member")
	e.SetMemberLabel(key, "prod", "eu")
	prunes := e.AwaitSource(name, "DeletionPending", 2, 3, "us: ").Status.Inventory.Prunes
	e.WantEqual("the members of the prune", []string{"us"}, prunes[0].Clusters)
	for _, wantUnchanged := range unchanged {
		wantUnchanged(e)
	}

	restart()
	e.Object(us, name, "ConfigMap/policy").AwaitGone()
	e.Object(us, "", "Namespace/"+name).AwaitField("metadata.labels.guarded", "<nil>")
	e.WantEqual("the prunes", 0, len(e.AwaitSource(name, "Synced", 3, 3).Status.Inventory.Prunes))
	unchanged[eu](e)
}

func testOmitAndSet(e *framework.Env, restart func()) {
	w := e.CreateWebWorkload(`overrides: [{placement: {clusterNames: [us]}, target: {kind: Deployment, name: web},
  set: {/spec/template/spec/containers/0/image: "other:1", /spec/replicas: 3}}]`,
		framework.DeploymentYAML("web", 1, framework.GoodImage), framework.ConfigMapYAML("debug", "on"))
	w.AwaitReplicas("ap=1/1 eu=1/1 us=3/3")
	w.AwaitImage("other:1", us)

	w.Patch(`{spec: {overrides: [{placement: {clusterNames: [eu, us]}, target: {kind: ConfigMap, name: debug}, omit: true}]}}`)
	w.AwaitCondition("Synced", "DeletionPending", "1 of 3 members in sync", "ConfigMap/debug")
	restart()
	w.AwaitCondition("Synced", "Synced")
	w.WantAbsent("ConfigMap/debug", eu, us)
	w.Object(ap, "ConfigMap/debug").AwaitField("data.value", "on")
}
