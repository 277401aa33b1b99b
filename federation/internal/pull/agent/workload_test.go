package agent

import (
	"fmt"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/bundle/bundletest"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/test/expect"
)

func (f *fixture) bundle(source model.SourceRef, ref, content string) *bundle.Bundle {
	f.t.Helper()
	owner := bundle.Owner{Federation: "fed", Source: source, SourceUID: "uid", Namespace: "team"}
	b, err := bundle.New(bundle.Header{Owner: owner}, bundletest.Object(ref, content))
	f.check(err)
	return b
}

func formatResult(result model.Result) string {
	formatted := fmt.Sprintf("synced %t, %d jobs", result.Synced(), len(result.Jobs))
	if h := result.Health; h != nil {
		formatted += fmt.Sprintf(", %d/%d ready, rolled out %t", h.ReadyReplicas, h.Replicas, h.RolledOut)
	}
	return formatted
}

// awaitResult puts an order into the host's lane, and waits for the given result.
func (f *fixture) awaitResult(order bundle.Order, want string) (result model.Result) {
	f.t.Helper()
	f.await(string(order.Bundle.Source), want, func() string {
		result = f.lane.Put(order)
		return formatResult(result)
	})
	return result
}

func (f *fixture) awaitRunsWorkload(source model.SourceRef, want string) {
	f.t.Helper()
	f.await("runs and known", want, func() string { return fmt.Sprint(f.lane.RunsWorkload(source)) })
}

func TestWorkloadsOfAPullMember(t *testing.T) {
	const (
		starting = "synced true, 0 jobs, 0/1 ready, rolled out false"
		running  = "synced true, 0 jobs, 1/1 ready, rolled out true"
		hasRun   = "synced true, 1 jobs, 1/1 ready, rolled out true"
		synced   = "synced true, 0 jobs"
	)
	f, ctx := newFixture(t), t.Context()
	web, migrate := model.WorkloadRef("team", "web"), model.WorkloadRef("team", "migrate")
	team := bundle.Order{Bundle: f.bundle(model.NamespaceRef("team"), "Namespace/team", "")}
	deployment := bundle.Order{Bundle: f.bundle(web, "Deployment/web",
		"spec: {selector: {matchLabels: {a: b}}, "+
			"template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: a}]}}}")}
	job := bundle.Order{Bundle: f.bundle(migrate, "Job/migrate",
		"spec: {ttlSecondsAfterFinished: 0, template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}")}
	deployments, jobs := f.kube.AppsV1().Deployments("team"), f.kube.BatchV1().Jobs("team")

	t.Log("Health and Jobs reach the host")
	f.restartHost()
	f.restartAgent()
	f.awaitResult(team, synced)
	f.awaitRunsWorkload(web, "false true")
	f.awaitResult(deployment, starting)
	f.awaitRunsWorkload(web, "true true")
	const ready = `{"status": {"observedGeneration": 1, "replicas": 1,
		"updatedReplicas": 1, "readyReplicas": 1, "availableReplicas": 1}}`
	_, err := deployments.Patch(ctx, "web", types.MergePatchType, []byte(ready), metav1.PatchOptions{}, "status")
	f.check(err)
	f.awaitResult(deployment, running)
	f.awaitResult(job, "synced true, 1 jobs, 0/1 ready, rolled out false")

	t.Log("An agent that restarts rewrites no status, and runs no Job again")
	versions := func() string { return f.work(web).ResourceVersion + " " + f.work(team.Bundle.Source).ResourceVersion }
	before := versions()
	f.stopAgent()
	f.check(jobs.Delete(ctx, "migrate", metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}))
	f.restartAgent()
	job.Previous = new(f.awaitResult(job, hasRun))
	f.await("the agent's own result", running, func() string {
		_, result := f.agent.lane.Get(web)
		return formatResult(result)
	})
	expect.Equal(t, "the Works' versions", before, versions())

	t.Log("A host that has lost its Works learns what runs")
	f.stopAgent()
	f.stopHost()
	f.check(f.atoll.Works(memberNamespace).DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{}))
	f.restartHost()
	f.lane.Put(team)
	notified := f.memberChanges.Load()
	f.awaitRunsWorkload(web, "false false")
	f.restartAgent()
	f.await("whether the controller was notified", "true", func() string {
		return fmt.Sprint(f.memberChanges.Load() > notified)
	})
	expect.Equal(t, "runs and known", "true true", fmt.Sprint(f.lane.RunsWorkload(web)))
	f.restartAgent()
	f.awaitResult(job, hasRun)
	expect.Equal(t, "found", []string{"web"}, f.work(team.Bundle.Source).Status.Found)
	_, err = jobs.Get(ctx, "migrate", metav1.GetOptions{})
	expect.Equal(t, "whether the Job is absent", true, apierrors.IsNotFound(err))
	f.awaitResult(deployment, running)
	f.await("found", "[]", func() string { return fmt.Sprint(f.work(team.Bundle.Source).Status.Found) })

	t.Log("A removal")
	for _, order := range []bundle.Order{deployment, job} {
		header := order.Bundle.Header
		header.Removal = bundle.ScopeWorkload
		f.awaitResult(bundle.Order{Bundle: bundle.NewRemoval(header)}, synced)
		f.awaitRunsWorkload(header.Source, "false true")
	}
	_, err = deployments.Get(ctx, "web", metav1.GetOptions{})
	expect.Equal(t, "whether the Deployment is gone", true, apierrors.IsNotFound(err))
}
