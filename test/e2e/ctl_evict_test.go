package e2e

import (
	"fmt"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// asTeamOf returns the flag of an account that may do no more than some verbs to a namespace's workloads.
func (e *env) asTeamOf(namespace, verbs string) string {
	e.Helper()
	e.apply(host, fmt.Sprintf(`{apiVersion: v1, kind: List, items: [
  {apiVersion: v1, kind: ServiceAccount, metadata: {name: team, namespace: %s}},
  {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: team, namespace: %[1]s},
   rules: [{apiGroups: [federation.atoll.dev], resources: [federatedworkloads], verbs: [%s]}]},
  {apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: team, namespace: %[1]s},
   roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: team}, subjects: [{kind: ServiceAccount, name: team, namespace: %[1]s}]}]}`, namespace, verbs))
	return e.asAccount(namespace, "team")
}

func (w workload) ref() string {
	return "fedwl/" + w.namespace + "/" + w.name
}

func TestMaintenanceCommands(t *testing.T) {
	e := newEnv(t)
	e.start("--deletion-delay=1h", "--max-pending-deletions=1")
	e.runPods(eu, us)
	e.join(eu, us)
	const inEU, request = `placement: {clusterNames: [eu, us]}, scheduling: {clusterCount: 1}, `, "evict.atoll.dev/eu"
	namespace := e.teamNamespace(spec{}, 2)
	web := e.createWorkload(namespace, "web", inEU+`failover: {cooldownSeconds: 0}`, deploymentOf("web", 1, goodImage))
	kept := e.createWorkload(namespace, "kept", inEU+`failover: {purgeMode: Never}`, deploymentOf("kept", 1, goodImage))
	pinned := e.createWorkload(namespace, "pinned", `placement: {clusterNames: [eu]}, scheduling: {clusterCount: 1}`, deploymentOf("pinned", 1, goodImage))
	all := e.createWorkload(namespace, "all", ``, deploymentOf("all", 1, goodImage))
	for _, w := range []workload{web, kept, pinned} {
		w.await("eu=Healthy")
	}
	all.await("eu=Healthy us=Healthy")
	team := e.asTeamOf(namespace, "get, patch")

	e.run("a dry run, a typo and a lack of rights change nothing", func(e *env) {
		e.atollctl("drain", "eu", "--dry-run").want(0, "would be cordoned", web.ref()+" would be asked to leave eu", "it runs in every member")
		e.atollctl("drain", "eu", "uk").want(1, "nothing was changed", "no member/uk")
		e.atollctl("drain", "eu", team).want(1, "nothing was changed", "forbidden")
		e.atollctl("evict", web.ref(), "--from", "us").want(1, "has no copy in us; it is placed in eu (Healthy)")
		e.atollctl("evict", web.ref(), web.ref()+"b", "--from", "eu").want(1, "nothing was changed", "did you mean "+namespace+"/web")
		e.wantEqual("the cordon and the request", []any{false, ""}, []any{e.storedMember("eu").Spec.Unschedulable, web.in(e).get().Annotations[request]})
	})

	e.run("drain moves what can move, and uncordon withdraws only drain's requests", func(e *env) {
		e.atollctl("evict", pinned.ref(), "--from", "eu", "--wait=false").want(0, "is asked to leave eu")
		e.atollctl("drain", "eu", "--timeout=1m").want(1, "member/eu cordoned", "atollctl uncordon eu",
			web.ref()+" has left eu; it is placed in us (Healthy)", kept.ref()+" has left eu, where its old copy is kept",
			pinned.ref()+" is still in eu: the copy stays, since no member can replace it", all.ref()+" is still in eu: it runs in every member").wantNot("gave up")
		_, err := eu.Client.AppsV1().Deployments(namespace).Get(e.ctx, "web", metav1.GetOptions{})
		e.wantEqual("whether the old copy is gone", true, apierrors.IsNotFound(err))
		e.atollctl("cordon", "eu").want(0, "was cordoned already")
		e.atollctl("uncordon", "eu").want(0, "member/eu uncordoned", all.ref()+" is no longer asked").wantNot(pinned.ref())
		all.in(e).await("eu=Healthy us=Healthy")
		e.wantEqual("the request of evict", "true", pinned.in(e).get().Annotations[request])
	})

	e.run("a team evicts and pauses its own", func(e *env) {
		e.atollctl("__complete", "evict", team, web.ref(), "--from", "").want(0, "us\n")
		e.atollctl("pause", web.ref(), team).want(0, web.ref()+" paused")
		e.atollctl("evict", "web", "-n", namespace, "--from", "us", "--dry-run", team).want(0, "it is paused")
		e.atollctl("resume", "--all").want(0, "still paused", web.ref())
		e.atollctl("resume", web.ref()).want(0, web.ref()+" resumed")
		var printed struct{ Results []map[string]any }
		e.atollctl("evict", "web", "-n", namespace, "--from", "us", "--timeout=1m", "-o", "json", team).want(0).decode(&printed)
		e.wantEqual("the result", []any{namespace, "us", true}, []any{printed.Results[0]["namespace"], printed.Results[0]["from"], printed.Results[0]["changed"]})
		web.in(e).await("eu=Healthy")
	})

	e.run("force frees a move that waits for the old pods", func(e *env) {
		db := e.createWorkload(e.teamNamespace(spec{}, 2), "db", inEU+`failover: {purgeMode: Immediately}`, deploymentOf("db", 1, goodImage))
		db.await("eu=Healthy")
		db.holdPodsIn(eu)
		e.atollctl("evict", db.ref(), "--from", "eu", "--timeout=1ms").want(1, "gave up waiting")
		db.await("eu:Purging")
		e.atollctl("evict", db.ref(), "--from", "eu", "--force", "--timeout=1m").want(0, "has left eu by force")
		db.await("us=Healthy eu:Purging")
		db.releasePodsIn(eu)
		e.atollctl("evict", db.ref(), "--from", "eu", "--timeout=1m").want(0, "has left eu; it is placed in us")
	})

	e.run("approve covers workloads", func(e *env) {
		for _, w := range []workload{web, all} {
			e.check(workloads(namespace).Delete(e.ctx, w.name, metav1.DeleteOptions{}))
		}
		web.in(e).awaitCondition("Synced", "DeletionHeld")
		all.in(e).awaitCondition("Synced", "DeletionHeld")
		e.atollctl("approve", web.ref()).want(0, "in eu: the workload's objects", web.ref()+" approved")
		web.in(e).awaitGone()
		e.atollctl("approve", "--all", "--yes").want(0, all.ref()+" approved")
		all.in(e).awaitGone()
	})
}
