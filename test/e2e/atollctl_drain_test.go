package e2e

import (
	"fmt"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/test/e2e/framework"
)

// asTeamOf returns the --kubeconfig flag of a ServiceAccount that may only use some verbs on a namespace's workloads.
func asTeamOf(e *framework.Env, namespace, verbs string) string {
	e.Helper()
	e.Apply(host, fmt.Sprintf(`{apiVersion: v1, kind: List, items: [
  {apiVersion: v1, kind: ServiceAccount, metadata: {name: team, namespace: %s}},
  {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: team, namespace: %[1]s},
   rules: [{apiGroups: [federation.atoll.dev], resources: [federatedworkloads], verbs: [%s]}]},
  {apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: team, namespace: %[1]s},
   roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: team}, subjects: [{kind: ServiceAccount, name: team, namespace: %[1]s}]}]}`, namespace, verbs))
	return e.AsServiceAccount(namespace, "team")
}

func TestMaintenanceCommands(t *testing.T) {
	e := framework.NewEnv(t)
	e.StartManager("--deletion-delay=1h", "--max-pending-deletions=1")
	e.RunFakeKubelets(eu, us, ap)
	e.Join(eu, us)
	const inEU, request = `placement: {clusterNames: [eu, us]}, scheduling: {clusterCount: 1}, `, "evict.atoll.dev/eu"
	namespace := e.NewWorkloadNamespace(spec{}, 2)
	web := e.CreateWorkload(namespace, "web", inEU+`failover: {cooldownSeconds: 0}`,
		framework.DeploymentYAML("web", 1, framework.GoodImage))
	kept := e.CreateWorkload(namespace, "kept", inEU+`failover: {purgeMode: Never}`,
		framework.DeploymentYAML("kept", 1, framework.GoodImage))
	pinned := e.CreateWorkload(namespace, "pinned", `placement: {clusterNames: [eu]}, scheduling: {clusterCount: 1}`,
		framework.DeploymentYAML("pinned", 1, framework.GoodImage))
	all := e.CreateWorkload(namespace, "all", ``, framework.DeploymentYAML("all", 1, framework.GoodImage))
	for _, w := range []framework.Workload{web, kept, pinned} {
		w.AwaitState("eu=Healthy")
	}
	all.AwaitState("eu=Healthy us=Healthy")
	team := asTeamOf(e, namespace, "get, patch")

	e.Run("a dry run, a typo and a lack of permissions change nothing", func(e *framework.Env) {
		e.Atollctl("drain", "eu", "--dry-run").
			Want(0, "would be cordoned", web.Ref()+" would be asked to leave eu", "it runs in every member")
		e.Atollctl("drain", "eu", "uk").Want(1, "nothing was changed", "no member/uk")
		e.Atollctl("drain", "eu", team).Want(1, "nothing was changed", "forbidden")
		e.Atollctl("evict", web.Ref(), "--from", "us").Want(1, "has no instance in us; it is placed in eu (Healthy)")
		e.Atollctl("evict", web.Ref(), web.Ref()+"b", "--from", "eu").
			Want(1, "nothing was changed", "did you mean "+namespace+"/web")
		e.WantEqual("the cordon and the request", []any{false, ""},
			[]any{e.GetMember("eu").Spec.Unschedulable, web.In(e).Get().Annotations[request]})
	})

	e.Run("drain moves what can move, and uncordon withdraws only drain's requests", func(e *framework.Env) {
		e.Atollctl("evict", pinned.Ref(), "--from", "eu", "--wait=false").Want(0, "is asked to leave eu")
		e.Atollctl("drain", "eu", "--timeout=1m").Want(1, "member/eu cordoned", "atollctl uncordon eu",
			web.Ref()+" has left eu; it is placed in us (Healthy)", kept.Ref()+" has left eu, where its old instance is kept",
			pinned.Ref()+" is still in eu: the instance stays, since no member can replace it",
			all.Ref()+" stays: it runs in every member").WantNot("gave up")
		_, err := eu.Client.AppsV1().Deployments(namespace).Get(e.Ctx, "web", metav1.GetOptions{})
		e.WantEqual("whether the old instance is gone", true, apierrors.IsNotFound(err))
		e.Atollctl("cordon", "eu").Want(0, "was cordoned already")
		e.Atollctl("uncordon", "eu").Want(0, "member/eu uncordoned").WantNot(pinned.Ref(), all.Ref())
		all.In(e).AwaitState("eu=Healthy us=Healthy")
		e.WantEqual("the request of evict", "true", pinned.In(e).Get().Annotations[request])
	})

	e.Run("drain passes over what runs everywhere, and uncordon ends its cooldown", func(e *framework.Env) {
		e.Join(ap)
		shared := e.CreateWorkload(e.NewWorkloadNamespace(spec{}, 3), "shared", `scheduling: {replicaMode: Divided}`,
			framework.DeploymentYAML("shared", 3, framework.GoodImage))
		shared.AwaitReplicas("ap=1/1 eu=1/1 us=1/1")
		all.In(e).AwaitState("ap=Healthy " + bothHealthy)
		e.Atollctl("drain", "ap", "--timeout=1m").Want(0, shared.Ref()+" has left ap", all.Ref()+" stays")
		e.Atollctl("uncordon", "ap").Want(0)
		shared.AwaitReplicas("ap=1/1 eu=1/1 us=1/1")
		e.Unjoin("ap")
	})

	e.Run("a team evicts and pauses its own", func(e *framework.Env) {
		e.Atollctl("__complete", "evict", team, web.Ref(), "--from", "").Want(0, "us\n")
		e.Atollctl("pause", web.Ref(), team).Want(0, web.Ref()+" paused")
		e.Atollctl("evict", "web", "-n", namespace, "--from", "us", "--dry-run", team).Want(0, "it is paused")
		e.Atollctl("resume", "--all").Want(0, "still paused", web.Ref())
		e.Atollctl("resume", web.Ref()).Want(0, web.Ref()+" resumed")
		var printed struct{ Results []map[string]any }
		e.Atollctl("evict", "web", "-n", namespace, "--from", "us", "--timeout=1m", "-o", "json", team).Want(0).Decode(&printed)
		e.WantEqual("the result", []any{namespace, "us", true},
			[]any{printed.Results[0]["namespace"], printed.Results[0]["from"], printed.Results[0]["changed"]})
		web.In(e).AwaitState("eu=Healthy")
	})

	e.Run("force frees a move that waits for the old pods", func(e *framework.Env) {
		db := e.CreateWorkload(e.NewWorkloadNamespace(spec{}, 2), "db", inEU+`failover: {purgeMode: Immediately}`,
			framework.DeploymentYAML("db", 1, framework.GoodImage))
		db.AwaitState("eu=Healthy")
		db.HoldPods(eu)
		e.Atollctl("evict", db.Ref(), "--from", "eu", "--timeout=1ms").Want(1, "gave up waiting")
		db.AwaitState("eu:Purging")
		e.Atollctl("evict", db.Ref(), "--from", "eu", "--force", "--timeout=1m").Want(0, "has left eu by force")
		db.AwaitState("us=Healthy eu:Purging")
		db.ReleasePods(eu)
		e.Atollctl("evict", db.Ref(), "--from", "eu", "--timeout=1m").Want(0, "has left eu; it is placed in us")
	})

	e.Run("approve covers workloads", func(e *framework.Env) {
		for _, w := range []framework.Workload{web, all} {
			e.NoError(e.Workloads(namespace).Delete(e.Ctx, w.Name, metav1.DeleteOptions{}))
		}
		web.In(e).AwaitCondition("Synced", "DeletionHeld")
		all.In(e).AwaitCondition("Synced", "DeletionHeld")
		e.Atollctl("approve", web.Ref()).Want(0, "in eu: the workload's objects", web.Ref()+" approved")
		web.In(e).AwaitGone()
		e.Atollctl("approve", "--all", "--yes").Want(0, all.Ref()+" approved")
		all.In(e).AwaitGone()
	})
}
