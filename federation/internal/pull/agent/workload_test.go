package agent

import (
	"fmt"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/test/expect"
)

func (r *rig) desired(source model.SourceRef, kind, name, content string) *bundle.Bundle {
	r.t.Helper()
	o := manifest.Object{Ref: manifest.Ref{GroupKind: schema.ParseGroupKind(kind), Name: name}, Version: "v1"}
	r.check(yaml.Unmarshal([]byte(content), &o.Content))
	b, err := bundle.New(bundle.Header{Owner: bundle.Owner{Federation: "fed", Source: source, SourceUID: "uid", Namespace: "team"}}, o)
	r.check(err)
	return b
}

func word(result model.Result) string {
	words := fmt.Sprintf("synced %t, %d jobs", result.Synced(), len(result.Jobs))
	if h := result.Health; h != nil {
		words += fmt.Sprintf(", %d/%d ready, rolled out %t", h.ReadyReplicas, h.Replicas, h.RolledOut)
	}
	return words
}

// awaitResult puts an order into the host's lane.
func (r *rig) awaitResult(order bundle.Order, want string) (result model.Result) {
	r.t.Helper()
	r.await(string(order.Bundle.Source), want, func() string {
		result = r.lane.Put(order)
		return word(result)
	})
	return result
}

func (r *rig) awaitHolds(source model.SourceRef, want string) {
	r.t.Helper()
	r.await("holds and known", want, func() string { return fmt.Sprint(r.lane.RunsWorkload(source)) })
}

func TestWorkloadsOfAPullMember(t *testing.T) {
	const (
		starting, running = "synced true, 0 jobs, 0/1 ready, rolled out false", "synced true, 0 jobs, 1/1 ready, rolled out true"
		hasRun, synced    = "synced true, 1 jobs, 1/1 ready, rolled out true", "synced true, 0 jobs"
	)
	r, ctx := newRig(t), t.Context()
	web, migrate := model.WorkloadRef("team", "web"), model.WorkloadRef("team", "migrate")
	team := bundle.Order{Bundle: r.bundle(web.NamespaceSource(), "Namespace", "team", "")}
	deployment := bundle.Order{Bundle: r.bundle(web, "Deployment.apps", "web",
		"spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: a}]}}}")}
	job := bundle.Order{Bundle: r.bundle(migrate, "Job.batch", "migrate",
		"spec: {ttlSecondsAfterFinished: 0, template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}")}
	deployments, jobs := r.kube.AppsV1().Deployments("team"), r.kube.BatchV1().Jobs("team")

	t.Log("Health and Jobs reach the host")
	r.restartHost()
	r.restartAgent()
	r.awaitResult(team, synced)
	r.awaitHolds(web, "false true")
	r.awaitResult(deployment, starting)
	r.awaitHolds(web, "true true")
	_, err := deployments.Patch(ctx, "web", types.MergePatchType, []byte(
		`{"status": {"observedGeneration": 1, "replicas": 1, "updatedReplicas": 1, "readyReplicas": 1, "availableReplicas": 1}}`), metav1.PatchOptions{}, "status")
	r.check(err)
	r.awaitResult(deployment, running)
	r.awaitResult(job, "synced true, 1 jobs, 0/1 ready, rolled out false")

	t.Log("An agent that restarts rewrites no status, and runs no Job again")
	versions := func() string { return r.work(web).ResourceVersion + " " + r.work(team.Bundle.Source).ResourceVersion }
	before := versions()
	r.stopAgent()
	r.check(jobs.Delete(ctx, "migrate", metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}))
	r.restartAgent()
	job.Previous = new(r.awaitResult(job, hasRun))
	r.await("the agent's own result", running, func() string {
		_, result := r.agent.lane.Get(web)
		return word(result)
	})
	expect.Equal(t, "the Works' versions", before, versions())

	t.Log("A host that has lost its Works learns what runs")
	r.stopAgent()
	r.stopHost()
	r.check(r.atoll.Works(memberNamespace).DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{}))
	r.restartHost()
	r.lane.Put(team)
	told := r.targets.Load()
	r.awaitHolds(web, "false false")
	r.restartAgent()
	r.await("whether the controller was told", "true", func() string { return fmt.Sprint(r.targets.Load() > told) })
	expect.Equal(t, "holds and known", "true true", fmt.Sprint(r.lane.RunsWorkload(web)))
	r.restartAgent()
	r.awaitResult(job, hasRun)
	expect.Equal(t, "found", []string{"web"}, r.work(team.Bundle.Source).Status.Found)
	_, err = jobs.Get(ctx, "migrate", metav1.GetOptions{})
	expect.Equal(t, "whether the Job is absent", true, apierrors.IsNotFound(err))
	r.awaitResult(deployment, running)
	r.await("found", "[]", func() string { return fmt.Sprint(r.work(team.Bundle.Source).Status.Found) })

	t.Log("A removal")
	for _, order := range []bundle.Order{deployment, job} {
		header := order.Bundle.Header
		header.Removal = bundle.ScopeWorkload
		r.awaitResult(bundle.Order{Bundle: bundle.NewRemoval(header)}, synced)
		r.awaitHolds(header.Source, "false true")
	}
	_, err = deployments.Get(ctx, "web", metav1.GetOptions{})
	expect.Equal(t, "whether the Deployment is gone", true, apierrors.IsNotFound(err))
}
