package e2e

import (
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/e2e/framework"
	"github.com/atoll-federation/atoll/test/internal/testbed"
)

func TestRestoredWorkloadRunsNoJobAgain(t *testing.T) {
	const fields = inBoth + ", deletionPolicy: Retain"
	job := framework.JobYAML("migrate", framework.GoodImage, "ttlSecondsAfterFinished: 0")
	e := framework.NewEnv(t)
	m := e.StartManagerNoElection(framework.NoDeletionDelay)
	pullAgent := e.JoinMixed()
	w := e.CreateWebWorkload(fields, job)
	w.AwaitState(bothHealthy)
	w.Object(eu, "Job/migrate").AwaitGone()
	w.Object(us, "Job/migrate").AwaitGone()

	// The workload comes back with another UID, and with neither a status nor a Work.
	m.Kill()
	pullAgent.Kill()
	w.Delete()
	w.AwaitGone()
	e.NoError(e.Works(us.Name).DeleteCollection(e.Ctx, metav1.DeleteOptions{}, metav1.ListOptions{}))
	e.CreateWorkload(w.Namespace, w.Name, fields, job)
	a := e.StartAudit()
	e.StartManagerNoElection(framework.NoDeletionDelay)
	e.RestartAgent(pullAgent)
	w.AwaitState(bothHealthy)
	w.AwaitCondition("Synced", "Synced")
	for _, c := range []*testbed.Cluster{eu, us} {
		writes := a.WritesIn(c, w.Namespace)
		if slices.ContainsFunc(writes, func(write string) bool { return strings.Contains(write, " jobs ") }) {
			t.Errorf("the Job was written again in %s: %q", c.Name, writes)
		}
	}

	w.Patch("{spec: {deletionPolicy: Delete}}")
	w.AwaitStatus("a finalizer", func(live *v1alpha1.FederatedWorkload) bool { return len(live.Finalizers) > 0 })
	w.Delete()
	w.AwaitGone()
	w.WantAbsent("ConfigMap/atoll-jobs-web", eu, us)
}
